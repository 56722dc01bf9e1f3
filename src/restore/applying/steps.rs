//! Turning a plan into the renames and attribute changes of a swap.
//!
//! Each records what the last walk found at its path, so that the swap can tell if the root has changed since.

use std::collections::BTreeMap;

use super::safety::BeforeRestore;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::Entry;
use crate::os::{Attributes, Stat};
use crate::restore::plan::{Action, Item, Plan};
use crate::restore::request::Restore;
use crate::root::{Swap, SwapStep, Touch};

/// The swap for a plan. It still lacks the status of the new files, which are yet to be staged.
pub(super) fn lay_out(restore: &Restore<'_>, plan: &Plan, saved: &BeforeRestore) -> Result<Swap> {
    let layout = SwapLayout { restore, plan, saved };
    let steps = layout.steps()?;
    let touches = layout.touches(&steps)?;
    Ok(Swap { steps, touches })
}

struct SwapLayout<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    saved: &'a BeforeRestore,
}

/// A step that only takes away what is at `path`.
fn removal(path: &RelPath, old: Option<Stat>) -> SwapStep {
    SwapStep { path: path.clone(), old, new: None, make_dir: false, keep_old: false }
}

impl SwapLayout<'_> {
    fn steps(&self) -> Result<Vec<SwapStep>> {
        let mut steps = Vec::with_capacity(self.plan.items.len() + self.plan.stale_journals.len());
        for item @ Item { path, action, .. } in &self.plan.items {
            if action.keeps_the_file() {
                continue;
            }
            let (live, wanted) = item.entries();
            let old = self.stat(path);
            let was_dir = live.as_ref().is_some_and(Entry::is_dir);
            if old.is_some_and(|old| old.is_dir() != was_dir) {
                return Err(self.restore.outdated(path));
            }
            let make_dir = wanted.as_ref().is_some_and(Entry::is_dir);
            steps.push(SwapStep { make_dir, keep_old: action.sets_aside(), ..removal(path, old) });
        }
        // A database's journal that is absent gets a step too, so that the swap stops if it has appeared by then.
        for path in &self.plan.stale_journals {
            let old = self.stat(path);
            if !old.is_some_and(|old| old.is_dir()) {
                steps.push(removal(path, old));
            }
        }
        for rewrite in self.saved.rewrites.values() {
            if let Some((path, stat)) = &rewrite.taken_from {
                steps.push(removal(path, Some(*stat)));
            }
        }
        // The sort takes as much memory again, so it is left out if it can be.
        if !steps.is_sorted_by_key(|step| &step.path) {
            steps.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(steps)
    }

    fn touches(&self, steps: &[SwapStep]) -> Result<Vec<Touch>> {
        let mut touches = BTreeMap::new();
        for item in &self.plan.items {
            if let Some(touch) = self.touch(item)? {
                touches.insert(item.path.clone(), touch);
            }
        }
        // The other directories that a step disturbs get back the attributes that they have now.
        let parents = steps.iter().filter_map(|step| step.path.parent());
        for path in parents.chain([self.plan.base.clone()]) {
            if !touches.contains_key(&path)
                && let Some((stat, attributes)) = self.directory(&path)
            {
                let old = Some((stat, attributes.clone()));
                touches.insert(path.clone(), Touch { path, old, new: Some(attributes), incidental: true });
            }
        }
        Ok(touches.into_values().collect())
    }

    /// An item's attribute change. A file that comes or goes needs none, as a rename carries its attributes along.
    fn touch(&self, item: &Item) -> Result<Option<Touch>> {
        let Item { path, action, .. } = item;
        let (live, wanted) = &item.entries();
        let old = if action.keeps_the_file() {
            Some(self.as_planned(path, live.as_ref()).ok_or_else(|| self.restore.outdated(path))?)
        } else {
            self.directory(path)
        };
        let new = match wanted {
            Some(wanted) if action.keeps_the_file() || wanted.is_dir() => Some(self.plan.owners.attributes(wanted)),
            _ => None,
        };
        if old.is_none() && new.is_none() {
            return Ok(None);
        }
        Ok(Some(Touch { path: path.clone(), old, new, incidental: matches!(action, Action::SetMtime) }))
    }

    fn stat(&self, path: &RelPath) -> Option<Stat> {
        self.saved.scan.find(path).map(|found| found.stat)
    }

    /// The directory at `path`, if there is one, and its attributes.
    fn directory(&self, path: &RelPath) -> Option<(Stat, Attributes)> {
        let scan = &self.saved.scan;
        let directory = scan.directory(path)?;
        let stat = if path.is_root() { scan.stat } else { self.stat(path)? };
        Some((stat, Attributes::of(&stat, directory.xattrs.clone().unwrap_or_default())))
    }

    /// What is only to get new attributes, provided that it is still what the plan saw.
    fn as_planned(&self, path: &RelPath, live: Option<&Entry>) -> Option<(Stat, Attributes)> {
        let live = match live {
            Some(live) if !live.is_dir() => live,
            _ => return self.directory(path),
        };
        let stat = self.stat(path)?;
        if !stat.is_file() || stat.linked || stat.mtime != live.meta.mtime {
            return None;
        }
        Some((stat, Attributes::of(&stat, live.meta.xattrs.clone())))
    }
}
