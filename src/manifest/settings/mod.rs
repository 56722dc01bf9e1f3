//! Reading and editing a program's JSON settings files, which may have comments and trailing commas.
//!
//! A file is never turned into a tree and written out again. So an edit leaves every other byte as it is, and memory
//! does not grow with the number of values in a file.
//!
//! From the bottom up: `lexer.rs` finds tokens, `syntax.rs` checks a file, `json.rs` finds keys in it, and `splice.rs`
//! edits one key. `extract.rs` takes out the accepted keys for a snapshot, `merge.rs` puts them back, and
//! `lookup.rs` reads one value for a guard. `elements.rs` edits arrays, for hooks.

mod elements;
mod extract;
pub(super) mod json;
mod lexer;
mod lookup;
mod merge;
pub(super) mod splice;
mod syntax;

pub(crate) use elements::{JsonText, decode_element};
pub(crate) use json::{NO_KEYS, is_blank};
pub(crate) use lookup::{json_key, json_setting};
pub(crate) use merge::{KeyChange, Merge, unmerge};
