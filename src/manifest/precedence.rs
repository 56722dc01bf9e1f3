//! Laying out all rules as one list in rising precedence, so that of two that match a path, the later one wins.
//!
//! The extended profile comes first, then the manifest's own paths, then the user's excludes. Within a layer, skip
//! beats keys, and keys beat every form of keep.

use super::exclude::Exclude;
use super::keys::{Dialect, KeyRules};
use super::pattern::{Literal, Part, Pattern};
use super::rules::{Layer, Rules};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;

/// What a rule does with the paths that it matches. All but the last are named after a manifest's fields.
pub(super) enum Effect {
    Keep,
    Required,
    Secret,
    HostOnly,
    Optional,
    Keys(KeyRules),
    /// The lock directory of a file with accepted keys.
    Lock,
    /// With the reason to show.
    Skip(String),
    Exclude {
        /// The pattern starts with `!`, so it takes back an earlier exclude.
        includes: bool,
        only_dirs: bool,
    },
}

impl Effect {
    pub fn keeps(&self) -> bool {
        !matches!(self, Self::Lock | Self::Skip(_) | Self::Exclude { .. })
    }
}

pub(super) struct RankedRule {
    pub effect: Effect,
    /// The pattern or the path, as it is written.
    pub text: String,
    /// Whether it comes from the profile that the manifest extends.
    pub inherited: bool,
}

#[derive(Default)]
pub(super) struct Ranking {
    pub rules: Vec<RankedRule>,
    /// The pattern of each of those rules.
    pub patterns: Vec<Vec<Part>>,
}

impl Ranking {
    pub fn of(rules: &Rules) -> Result<Self> {
        let mut ranking = Self::default();
        ranking.add_layer(&rules.base, &rules.marks.strict_json);
        for rule in &mut ranking.rules {
            rule.inherited = true;
        }
        ranking.add_layer(&rules.paths, &rules.marks.strict_json);
        for text in &rules.excludes.patterns {
            let Exclude { parts, includes, only_dirs } =
                Exclude::new(text).map_err(|cause| Error::new(ErrorKind::Invalid, escape(cause)))?;
            ranking.add(Effect::Exclude { includes, only_dirs }, text, parts);
        }
        Ok(ranking)
    }

    fn add_layer(&mut self, layer: &Layer, strict_json: &[Literal]) {
        for pattern in &layer.keep {
            self.add_pattern(Effect::Keep, pattern);
        }
        for literal in &layer.required {
            self.add_path(Effect::Required, &literal.text, &literal.path);
        }
        for pattern in &layer.secret {
            self.add_pattern(Effect::Secret, pattern);
        }
        for pattern in &layer.host_only {
            self.add_pattern(Effect::HostOnly, pattern);
        }
        for pattern in &layer.optional {
            self.add_pattern(Effect::Optional, pattern);
        }
        for (file, keys) in &layer.keys {
            let dialect = if strict_json.contains(file) { Dialect::Json } else { Dialect::Json5 };
            self.add_path(Effect::Keys(KeyRules { dialect, ..keys.clone() }), &file.text, &file.path);
            if let Some(lock_dir) = &keys.lock_dir {
                self.add_path(Effect::Lock, &lock_dir.to_string(), lock_dir);
            }
        }
        for (reason, patterns) in &layer.skip {
            for pattern in patterns {
                self.add_pattern(Effect::Skip(reason.clone()), pattern);
            }
        }
    }

    fn add_pattern(&mut self, effect: Effect, pattern: &Pattern) {
        self.add(effect, &pattern.text, pattern.parts.clone());
    }

    fn add_path(&mut self, effect: Effect, text: &str, path: &RelPath) {
        self.add(effect, text, path.names().map(Part::Name).collect());
    }

    fn add(&mut self, effect: Effect, text: &str, parts: Vec<Part>) {
        self.rules.push(RankedRule { effect, text: text.to_owned(), inherited: false });
        self.patterns.push(parts);
    }
}
