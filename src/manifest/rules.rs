//! Everything that decides what is kept, in the form that a snapshot stores.
//!
//! Rules stand alone: they spell out what a profile said when the snapshot was made. They never hold a
//! root, a guard or a command, so a store cannot make a restore write elsewhere or run anything.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::compiled::CompiledRules;
use super::exclude::Excludes;
use super::input::is_default;
use super::keys::KeyRules;
use super::pattern::{KeyName, Literal, Pattern};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;

/// What a manifest and the exclude flags keep. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rules {
    /// Set when, excludes aside, these are exactly a built-in profile's rules.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: Option<String>,
    /// Shown with a restore, and when a required path is missing.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Option<String>,
    /// Shown when a create leaves undeclared paths out.
    #[serde(skip_serializing_if = "is_default")]
    pub hint: Option<String>,
    /// Shown with every create.
    #[serde(skip_serializing_if = "is_default")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) undeclared: Undeclared,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) links: Links,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) paths: Layer,
    /// The paths of the profile that the manifest extends.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) base: Layer,
    #[serde(skip_serializing_if = "is_default")]
    pub excludes: Excludes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Undeclared {
    #[default]
    Keep,
    Report,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Links {
    #[default]
    Keep,
    Refuse,
}

/// What one manifest says about paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Layer {
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Vec<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub required: Vec<Literal>,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: Vec<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub secret: Vec<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub host_only: Vec<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub together: Vec<Vec<Literal>>,
    #[serde(skip_serializing_if = "is_default")]
    pub needs: BTreeMap<Literal, Literal>,
    #[serde(skip_serializing_if = "is_default")]
    pub elsewhere: Vec<Elsewhere>,
    #[serde(skip_serializing_if = "is_default")]
    pub skip: BTreeMap<String, Vec<Pattern>>,
    #[serde(skip_serializing_if = "is_default")]
    pub keys: BTreeMap<Literal, KeyRules>,
}

/// A setting that can move state out of the root.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Elsewhere {
    pub file: RelPath,
    pub key: String,
}

impl<'de> Deserialize<'de> for Elsewhere {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a table with `file` and `key`")]
        struct Fields {
            file: Literal,
            key: KeyName,
        }
        Fields::deserialize(from).map(|fields| Self { file: fields.file.path, key: fields.key.text })
    }
}

impl Rules {
    /// The bytes that a snapshot stores. Equal rules give equal text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("rules hold only strings, finite numbers, lists and string-keyed maps")
    }

    /// Checks as much as parsing a manifest does, since the text comes from a store.
    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|cause| {
            Error::new(ErrorKind::Invalid, format!("a snapshot's rules are not valid: {}", escape(cause.to_string())))
                .with_hint("if a newer release of snapkeep made the snapshot, use that release")
        })
    }

    pub fn without_excludes(&self) -> Self {
        Self { excludes: Excludes::default(), ..self.clone() }
    }

    /// Whether a link or a special file among the kept paths fails a create.
    pub fn refuses_links(&self) -> bool {
        self.links == Links::Refuse
    }

    pub fn compile(&self) -> Result<CompiledRules> {
        self.compile_for(&[])
    }

    /// Beneath the directories that ignore case, a rule matches every spelling of its names.
    pub fn compile_for(&self, ignores_case_in: &[RelPath]) -> Result<CompiledRules> {
        CompiledRules::new(self.clone(), ignores_case_in)
    }

    /// The base, then the manifest's own paths.
    pub(super) fn layers(&self) -> [&Layer; 2] {
        [&self.base, &self.paths]
    }
}
