//! Everything that decides what is kept, in the form that a snapshot stores.
//!
//! Rules stand alone: they spell out what a profile said when the snapshot was made. They never hold a
//! root, a guard or a command, so a store cannot make a restore write elsewhere or run anything.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::exclude::Excludes;
use super::input::is_default;
use super::keys::KeyRules;
use super::marks::Marks;
use super::pattern::{KeyName, Literal, Pattern};
use crate::base::path::RelPath;

/// What a manifest and the user's excludes keep. The default keeps everything.
///
/// **Its serialised form is frozen.** Every snapshot's record holds it as JSON, so it is a part of the store's format,
/// and so is every type in it: those of this file, [`Excludes`], [`KeyRules`] with its constraints, and the spelling of
/// patterns, paths and key names. No field or variant may be renamed or removed. An older release refuses rules with a
/// field that it does not know, so a new field must not be written while it has its default value.
///
/// It is not declared in `format/`, because reading it checks every pattern, which takes the code of this folder.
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
    pub(super) links: LinkPolicy,
    /// The manifest's own paths.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) paths: Layer,
    /// The paths of the profile that the manifest extends.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) base: Layer,
    #[serde(skip_serializing_if = "is_default")]
    pub excludes: Excludes,
    /// Stored only if they are not a built-in profile's; see `stored.rs`.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) marks: Marks,
}

/// What becomes of a path that no rule matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Undeclared {
    #[default]
    Keep,
    /// It is left out, and the user is told.
    Report,
}

/// What becomes of a symbolic link or a special file among the kept paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum LinkPolicy {
    #[default]
    Keep,
    /// It fails the create.
    Refuse,
}

/// What one manifest says about paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Layer {
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Vec<Pattern>,
    /// Kept, and a snapshot without one of them fails.
    #[serde(skip_serializing_if = "is_default")]
    pub required: Vec<Literal>,
    /// Kept. They may be absent, but not unreadable.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: Vec<Pattern>,
    /// Kept, but never sent to a remote store that is not encrypted.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: Vec<Pattern>,
    /// Kept, but restored only on the host that saved them.
    #[serde(skip_serializing_if = "is_default")]
    pub host_only: Vec<Pattern>,
    /// Groups of paths that are restored together or not at all.
    #[serde(skip_serializing_if = "is_default")]
    pub together: Vec<Vec<Literal>>,
    /// Each path that is of no use without another, and that other.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: BTreeMap<Literal, Literal>,
    #[serde(skip_serializing_if = "is_default")]
    pub elsewhere: Vec<Elsewhere>,
    /// The paths that are left out, under the reason that is shown for them.
    #[serde(skip_serializing_if = "is_default")]
    pub skip: BTreeMap<String, Vec<Pattern>>,
    /// The settings files, of which only the accepted keys are kept.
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
        struct ElsewhereFields {
            file: Literal,
            key: KeyName,
        }
        let fields = ElsewhereFields::deserialize(from)?;
        Ok(Self { file: fields.file.path, key: fields.key.text })
    }
}

impl Rules {
    pub fn without_excludes(&self) -> Self {
        Self { excludes: Excludes::default(), ..self.clone() }
    }

    /// Whether a link or a special file among the kept paths fails a create.
    pub fn refuses_links(&self) -> bool {
        self.links == LinkPolicy::Refuse
    }

    /// Whether a path that no rule matches is left out.
    pub fn leaves_out_undeclared(&self) -> bool {
        self.undeclared == Undeclared::Report
    }

    pub fn is_strict_json(&self, file: &RelPath) -> bool {
        self.marks.strict_json.iter().any(|strict| strict.path == *file)
    }

    /// Whether they can make a path secret that `secret` does not name.
    pub fn marks_secrets(&self) -> bool {
        self.marks.public.is_some() || !self.marks.credentials.is_empty()
    }

    /// The patterns of the credentials that are not skipped.
    pub fn kept_credentials(&self) -> Vec<String> {
        let skipped: Vec<&Pattern> =
            self.layers().into_iter().flat_map(|layer| layer.skip.values()).flatten().collect();
        let kept = self.marks.credentials.iter().filter(|pattern| !skipped.contains(pattern));
        kept.map(|pattern| pattern.text.clone()).collect()
    }

    pub fn things_that_run(&self) -> Vec<String> {
        self.marks.runs.iter().map(|pattern| pattern.text.clone()).collect()
    }

    /// Keeps these names in the root, and leaves out all that no other rule names.
    pub fn keep_only(&mut self, names: &[String]) -> Result<(), String> {
        self.profile = None;
        self.undeclared = Undeclared::Report;
        for name in names {
            self.paths.keep.push(Pattern::of_name(name)?);
        }
        Ok(())
    }

    /// The extended profile's paths, then the manifest's own.
    pub(super) fn layers(&self) -> [&Layer; 2] {
        [&self.base, &self.paths]
    }
}
