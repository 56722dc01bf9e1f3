//! Hard links in a plan. When one name of a file changes, all of its names are written, so that
//! they stay one file and an undo can make them one again.

use std::collections::BTreeMap;

use super::permission::Permission;
use super::plan::{Action, Item};
use super::planner::Planner;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::snapshot::{Entry, Next, walk};

/// The hard-linked files of one tree that the restore may change.
#[derive(Default)]
struct Links {
    entries: BTreeMap<RelPath, Entry>,
    /// The names of each file, by the first of them.
    groups: BTreeMap<RelPath, Vec<RelPath>>,
}

impl Planner<'_> {
    pub fn keep_hard_links_together(&mut self) -> Result<()> {
        let is_linked = |item: &&Item| item.live.iter().chain(&item.wanted).any(|entry| entry.link.is_some());
        let mut changed: Vec<RelPath> = self.items.values().filter(is_linked).map(|item| item.path.clone()).collect();
        let Some(live) = self.live.filter(|_| !changed.is_empty()) else { return Ok(()) };
        let roots = [&live.root, &self.restore.snapshot.record.root];
        let mut sides = [self.links_in(roots[0])?, self.links_in(roots[1])?];
        while let Some(path) = changed.pop() {
            let names = sides.iter_mut().filter_map(|side| side.groups.remove(side.entries.get(&path)?.link.as_ref()?));
            for name in names.flatten().collect::<Vec<_>>() {
                let entry = |side: usize| match sides[side].entries.get(&name) {
                    Some(entry) => Ok(Some(entry.clone())),
                    None => self.restore.trees.find(roots[side], &name),
                };
                if self.items.get(&name).is_none_or(|item| item.action.keeps_the_file())
                    && let (Some(live), Some(wanted)) = (entry(0)?, entry(1)?)
                    && live.holds_the_same(&wanted)
                {
                    self.push(&name, Action::Replace, Some(&live), Some(&wanted));
                    changed.push(name);
                }
            }
        }
        Ok(())
    }

    fn links_in(&self, root: &Entry) -> Result<Links> {
        let mut links = Links::default();
        walk(self.restore.trees, &RelPath::root(), root, &mut |path, entry| {
            if !self.selection.reaches(path) || self.passed_over.contains(path) {
                return Ok(Next::Skip);
            }
            if let Some(first) = entry.link.as_ref().filter(|_| !entry.is_dir() && !entry.is_gap())
                && self.permission(path, false) == Permission::Granted
            {
                links.groups.entry(first.clone()).or_default().push(path.clone());
                links.entries.insert(path.clone(), entry.clone());
            }
            Ok(Next::Descend)
        })?;
        Ok(links)
    }
}
