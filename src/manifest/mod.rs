//! Rules, accepted keys and profiles. Nothing here does I/O.

mod compiled;
mod document;
mod exclude;
mod guard;
mod input;
mod json;
mod keys;
mod left_out;
mod lexer;
mod matcher;
mod merge;
mod pattern;
pub(crate) mod profile;
mod rules;
mod splice;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use compiled::{Class, CompiledRules};
pub(crate) use document::Manifest;
pub(crate) use exclude::Excludes;
pub(crate) use guard::{Guard, GuardTest, Verb};
pub(crate) use input::{BOM, MAX_TEXT, parse_toml, toml_position};
pub(crate) use json::{is_blank, json_key, json_setting};
pub(crate) use keys::{Accepted, KeyRules};
pub(crate) use left_out::{LeftOut, Reason};
pub(crate) use merge::{Edit, KeyChange, Merge, unmerge};
pub(crate) use rules::{Elsewhere, Rules};
