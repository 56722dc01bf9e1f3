//! Rules as a snapshot stores them.
//!
//! The marks of a built-in profile are not stored, but looked up. So release 0.1, which would refuse them, can read the
//! snapshot, and a credential that a profile learns of later is one in its old snapshots too.

use super::built_in;
use super::document::load_profile;
use super::input::is_default;
use super::marks::Marks;
use super::rules::{Layer, Rules};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

impl Rules {
    /// The bytes that a snapshot stores. Equal rules give equal text.
    pub fn to_json(&self) -> String {
        let mut stored = self.clone();
        if !is_default(&self.marks) && self.marks == self.marks_of_profile() {
            stored.marks = Marks::default();
        }
        serde_json::to_string(&stored).expect("rules hold only strings, finite numbers, lists and string-keyed maps")
    }

    /// The text comes from a store and is not trusted, so this checks as much as parsing a manifest does.
    pub fn from_json(json: &str) -> Result<Self> {
        let mut rules: Self = serde_json::from_str(json).map_err(|cause| {
            Error::new(ErrorKind::Invalid, format!("a snapshot's rules are not valid: {}", escape(cause.to_string())))
                .with_hint("if a newer release of snapkeep made the snapshot, use that release")
        })?;
        if is_default(&rules.marks) {
            rules.marks = rules.marks_of_profile();
        }
        Ok(rules)
    }

    /// Those of the profile that the rules name or, if they name none, whose paths they build on.
    fn marks_of_profile(&self) -> Marks {
        let profile = match &self.profile {
            Some(name) => load_profile(name).ok().map(|manifest| manifest.rules),
            None => profile_with_paths(self.lowest_layer()),
        };
        profile.map(|rules| rules.marks).unwrap_or_default()
    }

    pub(super) fn lowest_layer(&self) -> &Layer {
        if is_default(&self.base) { &self.paths } else { &self.base }
    }
}

/// The rules of the first built-in profile that says exactly this about paths.
pub(super) fn profile_with_paths(paths: &Layer) -> Option<Rules> {
    if is_default(paths) {
        return None;
    }
    for name in built_in::names() {
        if let Ok(profile) = load_profile(name)
            && profile.rules.paths == *paths
        {
            return Some(profile.rules);
        }
    }
    None
}
