//! Exclude patterns that are about a whole source, as they count in each of its roots.

use std::path::{Path, PathBuf};

use super::anchor::{Anchor, Anchored, without_escapes};
use super::places::HOME_SPELLINGS;
use crate::base::path::RelPath;
use crate::format::Label;
use crate::manifest::{Class, Excludes, Rules};
use crate::snapshot::{OTHER_ROOTS, patterns_within};

/// One of a source's roots, or of a snapshot's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RootPlace {
    /// The first root has none.
    pub name: Option<Label>,
    pub root: PathBuf,
}

impl RootPlace {
    /// The patterns for this root, each after its spelling from there. `home` is that of the root's machine.
    pub fn patterns_inside(&self, patterns: &[String], home: Option<&Path>) -> Vec<String> {
        let anchor = Anchor::new(&self.root, home);
        let mut anchored = Vec::new();
        for pattern in patterns {
            let (negation, path) = Excludes::split_negation(pattern);
            if let Anchored::Also(inside) = anchor.anchor(path) {
                anchored.push(format!("{negation}{inside}"));
            }
            anchored.extend(self.after_last_name(path).map(|inside| format!("{negation}{inside}")));
            anchored.extend(patterns_within(self.name.as_ref(), std::slice::from_ref(pattern)));
        }
        if self.is_other_root_among(patterns, home) {
            anchored.push("/*".to_owned());
        }
        anchored
    }

    /// Why a pattern would not leave out of this root what it seems to name.
    pub fn obstacle_to(&self, pattern: &str, home: Option<&Path>) -> Option<String> {
        let alone = [pattern.to_owned()];
        match Anchor::new(&self.root, home).anchor(pattern.trim_start_matches('!')) {
            _ if self.is_other_root_among(&alone, home) => None,
            Anchored::Ineffective(why) => Some(why),
            Anchored::AsWritten if self.lies_in_any(&alone, home) => Some("it names the root itself".to_owned()),
            _ => None,
        }
    }

    fn is_other_root_among(&self, patterns: &[String], home: Option<&Path>) -> bool {
        let is_home = Some(self.root.as_path()) == home;
        self.name.is_some() && !is_home && (self.has_name_among(patterns) || self.lies_in_any(patterns, home))
    }

    /// What follows this root's last name in a pattern such as `**/NAME/cache`, if it is one of the other roots.
    fn after_last_name<'p>(&self, pattern: &'p str) -> Option<&'p str> {
        let rest = pattern.strip_prefix("**/")?.strip_prefix(self.root.file_name()?.to_str()?)?;
        Some(rest).filter(|rest| self.name.is_some() && rest.starts_with('/') && rest.len() > 1)
    }

    /// For one of the other roots: what the patterns say of places in it, spelled from the top of a snapshot.
    pub fn patterns_from_top(&self, patterns: &[String], home: Option<&Path>) -> Vec<String> {
        let Some(name) = &self.name else { return Vec::new() };
        let mut from_top = Vec::new();
        for pattern in self.patterns_inside(patterns, home) {
            let (negation, path) = Excludes::split_negation(&pattern);
            if path.starts_with('/') {
                from_top.push(format!("{negation}/{OTHER_ROOTS}/{name}{path}"));
            }
        }
        from_top
    }

    /// A lone name matches at any depth, and so matches a root that is called that.
    fn has_name_among(&self, patterns: &[String]) -> bool {
        let mut rules = Rules::default();
        for pattern in patterns {
            if !pattern.trim_start_matches("**/").trim_end_matches('/').contains('/') {
                rules.excludes.patterns.push(pattern.clone());
            }
        }
        let last_name = RelPath::new(self.root.file_name().unwrap_or_default().as_encoded_bytes());
        !rules.excludes.patterns.is_empty()
            && last_name
                .is_ok_and(|name| rules.compile().is_ok_and(|rules| rules.classify(&name, true) == Class::Excluded))
    }

    /// A pattern such as `/tmp` usually starts at the first root, so one above this root counts only inside the home.
    fn lies_in_any(&self, patterns: &[String], home: Option<&Path>) -> bool {
        let Some(home) = home else { return false };
        for pattern in patterns {
            let path = PathBuf::from(without_escapes(pattern));
            let path = HOME_SPELLINGS
                .iter()
                .find_map(|spelling| Some(home.join(path.strip_prefix(spelling).ok()?)))
                .unwrap_or(path);
            if path == self.root || (self.root.starts_with(&path) && path.starts_with(home) && path != home) {
                return true;
            }
        }
        false
    }
}
