//! Reading and editing a program's settings files: JSON that may have comments and trailing commas, JSON5, and TOML.
//!
//! A JSON file is never turned into a tree and written out again. So an edit leaves every other byte as it is, and memory
//! does not grow with the number of values in a file.
//!
//! From the bottom up: `lexer.rs` finds tokens, `syntax.rs` checks a file, `json.rs` finds keys in it, and `splice.rs`
//! edits one key. `extract.rs` takes out the accepted keys for a snapshot, `merge.rs` puts them back, and
//! `lookup.rs` reads one value for a guard. `elements.rs` edits arrays, for hooks, and `replace.rs` paths, for a
//! relocation. `toml_file.rs` has all that is particular to TOML.

mod elements;
mod extract;
pub(super) mod json;
mod json_merge;
mod lexer;
mod lookup;
mod merge;
mod replace;
pub(super) mod splice;
mod syntax;
mod toml_file;

pub(crate) use elements::{JsonText, decode_element};
pub(crate) use json::{NO_KEYS, is_blank};
pub(crate) use json_merge::{KeyChange, unmerge};
pub(crate) use lookup::{json_key, paths_in_setting};
pub(crate) use merge::Merge;
pub(crate) use replace::replace_in_json;
