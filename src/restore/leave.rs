//! Whether a restore may change a path: only if both the snapshot's rules and the target's allow it.

use super::planner::Planner;
use crate::live::{JOURNAL_SUFFIXES, LeftOut, reserved};
use crate::manifest::{Class, Policy};
use crate::path::RelPath;

/// What both sets of rules together say about a path.
#[derive(PartialEq)]
pub(super) enum Leave {
    Granted,
    /// Only its accepted keys may change.
    KeysOnly,
    /// A directory that is not restored itself, but on the way to something that is.
    Passage,
    Denied(String),
}

impl Planner<'_> {
    pub fn policies(&self) -> [&Policy; 2] {
        [self.restore.policy, &self.plan.made_under]
    }

    pub fn leave(&self, path: &RelPath, is_dir: bool) -> Leave {
        if let Some(reason) = reserved(path) {
            return Leave::Denied(reason.to_owned());
        }
        let found = &self.plan.made_under.rules().excludes.found;
        if !found.is_empty() && found.contains(&path.to_string()) {
            return Leave::Denied("left out of the snapshot".to_owned());
        }
        // A restore removes a database's journals whatever the rules say of them, so an undo puts them back.
        let database = JOURNAL_SUFFIXES
            .iter()
            .find_map(|suffix| RelPath::new(path.as_bytes().strip_suffix(suffix.as_bytes())?).ok());
        if self.plan.is_undo
            && !is_dir
            && self.selection.covers(path)
            && database.is_some_and(|database| self.leave(&database, false) == Leave::Granted)
        {
            return Leave::Granted;
        }
        let mut leave = if self.selection.covers(path) { Leave::Granted } else { Leave::Passage };
        for policy in self.policies() {
            let reason = match policy.classify(path, is_dir) {
                _ if policy.traits(path, is_dir).host_only && !self.restore.same_host() && !self.plan.is_undo => {
                    return Leave::Denied("belongs to the host that it came from".to_owned());
                }
                Class::Keep(_) => continue,
                Class::Keys(_) if leave == Leave::Passage => continue,
                Class::Keys(_) => {
                    leave = Leave::KeysOnly;
                    continue;
                }
                Class::Skip(reason) => reason,
                Class::Undeclared => LeftOut::UNDECLARED,
            };
            if !(is_dir && policy.may_keep_beneath(path)) {
                return Leave::Denied(reason.to_owned());
            }
            // An undo takes back the passages that its restore made.
            if !self.plan.is_undo {
                leave = Leave::Passage;
            }
        }
        leave
    }
}
