//! What a snapshot keeps: manifests, the rules that they compile to, and the accepted keys of settings files.
//! Nothing here does I/O.
//!
//! A manifest file (`document.rs`) or a built-in profile (`profile.rs`) gives [`Rules`], which every snapshot stores.
//! [`CompiledRules`] answers questions about paths. `settings/` reads and edits the files that have accepted keys.

mod built_in;
mod compiled;
mod document;
mod exclude;
mod guard;
mod input;
mod keys;
mod left_out;
mod marks;
mod matcher;
mod path_set;
mod pattern;
mod precedence;
pub(crate) mod profile;
mod relocate;
mod requirements;
mod rules;
mod settings;
mod stored;
#[cfg(test)]
mod tests;
mod to_text;

pub(crate) use compiled::{Class, CompiledRules};
pub(crate) use document::Manifest;
pub(crate) use exclude::Excludes;
pub(crate) use guard::{Guard, GuardTest, Verb};
pub(crate) use input::{BOM, MAX_TEXT, parse_toml, toml_position};
pub(crate) use keys::{Accepted, KeyRules};
pub(crate) use left_out::{LeftOut, Reason};
pub(crate) use marks::Secrecy;
pub(crate) use path_set::{Membership, PathSet};
pub(crate) use pattern::WILDCARDS;
pub(crate) use relocate::{JsonRule, NameRule, Relocate, SqliteRule};
pub(crate) use rules::{Elsewhere, Rules};
pub(crate) use settings::{
    JsonText, KeyChange, Merge, NO_KEYS, decode_element, is_blank, json_key, paths_in_setting, replace_in_json, unmerge,
};
