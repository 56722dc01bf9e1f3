//! Turning a plan into the renames and attribute changes of a swap, against the root as it was last walked.

use std::collections::BTreeMap;

use super::plan::{Action, Item, Plan, Restore};
use super::safety::Saved;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::os::{Attributes, Stat};
use crate::root::{Step, Swap, Touch};
use crate::snapshot::Entry;

/// The swap for a plan, but for the status of the files that are yet to be staged.
pub(super) fn lay_out(restore: &Restore<'_>, plan: &Plan, saved: &Saved) -> Result<Swap> {
    let layout = Layout { restore, plan, saved };
    let steps = layout.steps()?;
    Ok(Swap { touches: layout.touches(&steps)?, steps })
}

struct Layout<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    saved: &'a Saved,
}

impl Layout<'_> {
    fn stat(&self, path: &RelPath) -> Option<Stat> {
        self.saved.scan.find(path).map(|found| found.stat)
    }

    /// The directory at `path`, if there is one, and its attributes.
    fn directory(&self, path: &RelPath) -> Option<(Stat, Attributes)> {
        let scan = &self.saved.scan;
        let (stat, folder) = match scan.find(path) {
            Some(found) => (found.stat, found.directory()?),
            None if path.is_root() => (scan.stat, &scan.root),
            None => return None,
        };
        Some((stat, Attributes::of(&stat, folder.xattrs.clone().unwrap_or_default())))
    }

    fn steps(&self) -> Result<Vec<Step>> {
        let empty = |path: &RelPath, old| Step { path: path.clone(), old, new: None, make_dir: false, keep_old: false };
        let mut steps = Vec::new();
        for Item { path, action, live, wanted, .. } in &self.plan.items {
            if action.keeps_the_file() {
                continue;
            }
            let old = self.stat(path);
            if old.is_some_and(|old| old.is_dir() != live.as_ref().is_some_and(Entry::is_dir)) {
                return Err(self.restore.outdated(path));
            }
            let make_dir = wanted.as_ref().is_some_and(Entry::is_dir);
            steps.push(Step { make_dir, keep_old: action.sets_aside(), ..empty(path, old) });
        }
        // A journal that is absent is a step too, so that the swap stops if it has appeared by then.
        let journals = self.plan.stale_journals.iter().map(|path| empty(path, self.stat(path)));
        steps.extend(journals.filter(|step| step.old.is_none_or(|old| !old.is_dir())));
        let reinstated = self.saved.rewrites.values().filter_map(|rewrite| rewrite.taken_from.as_ref());
        steps.extend(reinstated.map(|(path, stat)| empty(path, Some(*stat))));
        steps.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(steps)
    }

    fn touches(&self, steps: &[Step]) -> Result<Vec<Touch>> {
        let mut touches = BTreeMap::new();
        for Item { path, action, live, wanted, .. } in &self.plan.items {
            let old = if action.keeps_the_file() {
                Some(self.as_planned(path, live.as_ref()).ok_or_else(|| self.restore.outdated(path))?)
            } else {
                self.directory(path)
            };
            let new = wanted.as_ref().filter(|wanted| action.keeps_the_file() || wanted.is_dir());
            let new = new.map(|wanted| self.plan.owners.attributes(wanted));
            if old.is_some() || new.is_some() {
                let incidental = matches!(action, Action::SetMtime);
                touches.insert(path.clone(), Touch { path: path.clone(), old, new, incidental });
            }
        }
        // The other directories that a step disturbs get back the attributes that they have now.
        for path in steps.iter().filter_map(|step| step.path.parent()).chain([self.plan.base.clone()]) {
            if !touches.contains_key(&path)
                && let Some(old) = self.directory(&path)
            {
                let touch = Touch { path: path.clone(), new: Some(old.1.clone()), old: Some(old), incidental: true };
                touches.insert(path, touch);
            }
        }
        Ok(touches.into_values().collect())
    }

    /// What is only to get new attributes, provided that it is still what the plan saw.
    fn as_planned(&self, path: &RelPath, live: Option<&Entry>) -> Option<(Stat, Attributes)> {
        let Some(live) = live.filter(|live| !live.is_dir()) else { return self.directory(path) };
        let stat = self.stat(path).filter(|stat| stat.is_file() && !stat.linked && stat.mtime == live.meta.mtime)?;
        Some((stat, Attributes::of(&stat, live.meta.xattrs.clone())))
    }
}
