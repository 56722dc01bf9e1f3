//! Whether a restore may change a path: only if both the snapshot's rules and the target's allow it.

use super::planner::Planner;
use crate::base::path::RelPath;
use crate::manifest::{Class, CompiledRules, LeftOut, Reason};
use crate::root::{database_of, reserved};

/// What both sets of rules together say about a path.
#[derive(PartialEq)]
pub(super) enum Permission {
    Granted,
    /// Only its accepted keys may change.
    KeysOnly,
    /// A directory that is not restored itself, but on the way to something that is.
    Ancestor,
    Denied(String),
}

impl Planner<'_> {
    pub fn permission(&self, path: &RelPath, is_dir: bool) -> Permission {
        self.permission_under(&self.rule_sets(), path, is_dir)
    }

    /// Says why a path of the snapshot does not come back. In a recovery that is a gap, unless the lost machine's own
    /// rules keep it away.
    pub fn note_not_restored(&mut self, path: &RelPath, is_dir: bool, reason: &str) {
        match self.permission_of_lost_machine(path, is_dir) {
            None | Some(Permission::Denied(_)) => self.plan.not_restored.push(LeftOut::new(path.clone(), reason)),
            Some(_) => self.plan.gaps.push(LeftOut::new(path.clone(), format!("not restored: {reason}"))),
        }
    }

    /// In a recovery, what the lost machine's own rules say about bringing a path to this host.
    pub fn permission_of_lost_machine(&self, path: &RelPath, is_dir: bool) -> Option<Permission> {
        let options = self.restore.options;
        if !options.is_recovery {
            return None;
        }
        if options.has_lost_rules || self.restore.compiled.traits(path, is_dir).host_only {
            return Some(self.permission(path, is_dir));
        }
        Some(self.permission_under(&[&self.plan.made_under], path, is_dir))
    }

    fn permission_under(&self, rule_sets: &[&CompiledRules], path: &RelPath, is_dir: bool) -> Permission {
        if let Some(reason) = reserved(path) {
            return Permission::Denied(reason.to_owned());
        }
        // The snapshot left these out for what it found there, such as a cache, and does not say that they were absent.
        let found = &self.plan.made_under.rules().excludes.found;
        if !found.is_empty() && found.contains(&path.to_string()) {
            return Permission::Denied("left out of the snapshot".to_owned());
        }
        // A restore removes a database's journals whatever the rules say of them, so an undo puts them back.
        if self.plan.is_undo
            && !is_dir
            && self.selection.covers(path)
            && database_of(path).is_some_and(|database| self.permission(&database, false) == Permission::Granted)
        {
            return Permission::Granted;
        }
        let mut permission = if self.selection.covers(path) { Permission::Granted } else { Permission::Ancestor };
        for compiled in rule_sets {
            if compiled.traits(path, is_dir).host_only && !self.restore.same_host() && !self.plan.is_undo {
                return Permission::Denied("belongs to the host that it came from".to_owned());
            }
            let reason = match compiled.classify(path, is_dir) {
                Class::Keep(_) => continue,
                Class::Keys(_) if permission == Permission::Ancestor => continue,
                Class::Keys(_) => {
                    permission = Permission::KeysOnly;
                    continue;
                }
                Class::Skip(reason) => reason,
                Class::Excluded => Reason::Excluded.as_str(),
                Class::Undeclared => Reason::Undeclared.as_str(),
            };
            if !(is_dir && compiled.may_keep_beneath(path)) {
                return Permission::Denied(reason.to_owned());
            }
            // The rules leave out the directory itself but may keep something in it. An undo may still change it,
            // because it has to remove the ancestors that its restore made.
            if !self.plan.is_undo {
                permission = Permission::Ancestor;
            }
        }
        permission
    }
}
