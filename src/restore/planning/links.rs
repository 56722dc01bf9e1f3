//! Hard links in a plan. When one name of a file changes, all of its names are written, so that
//! they stay one file and an undo can make them one again.

use std::collections::BTreeMap;

use super::permission::Permission;
use super::planner::Planner;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::Entry;
use crate::restore::plan::{Action, Item};
use crate::snapshot::{Next, Trees, walk};

/// The hard-linked files of one tree that the restore may change.
struct LinkGroups<'a> {
    root: &'a Entry,
    entries: BTreeMap<RelPath, Entry>,
    /// The names of each file, by the first of them.
    groups: BTreeMap<RelPath, Vec<RelPath>>,
}

impl LinkGroups<'_> {
    /// All names of the file at `path`. Each group is handed out only once.
    fn take_group_of(&mut self, path: &RelPath) -> Vec<RelPath> {
        match self.entries.get(path) {
            Some(Entry { link: Some(first), .. }) => self.groups.remove(first).unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// The tree's entry at `path`, whether or not it is linked.
    fn entry(&self, trees: &Trees, path: &RelPath) -> Result<Option<Entry>> {
        match self.entries.get(path) {
            Some(entry) => Ok(Some(entry.clone())),
            None => trees.find(self.root, path),
        }
    }
}

impl Planner<'_> {
    pub fn keep_hard_links_together(&mut self) -> Result<()> {
        let Some(captured) = self.live.filter(|_| !self.restore.options.missing_only) else { return Ok(()) };
        let is_linked = |item: &&Item| item.has_entry(|entry| entry.link.is_some());
        let mut changed: Vec<RelPath> = self.items.values().filter(is_linked).map(|item| item.path.clone()).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let restore = self.restore;
        let mut live_groups = self.link_groups(&captured.root)?;
        let mut wanted_groups = self.link_groups(restore.wanted_root())?;
        // A name that is added here may belong to a further group on the other side, so it is looked at in turn.
        while let Some(path) = changed.pop() {
            let mut names = live_groups.take_group_of(&path);
            names.extend(wanted_groups.take_group_of(&path));
            for name in names {
                if self.items.get(&name).is_some_and(|item| !item.action.keeps_the_file()) {
                    continue;
                }
                let live = live_groups.entry(restore.trees, &name)?;
                let wanted = wanted_groups.entry(restore.trees, &name)?;
                if let (Some(live), Some(wanted)) = (live, wanted)
                    && live.holds_the_same(&wanted)
                {
                    self.push(&name, Action::Change, Some(&live), Some(&wanted));
                    changed.push(name);
                }
            }
        }
        Ok(())
    }

    fn link_groups<'e>(&self, root: &'e Entry) -> Result<LinkGroups<'e>> {
        let mut links = LinkGroups { root, entries: BTreeMap::new(), groups: BTreeMap::new() };
        walk(self.restore.trees, &RelPath::root(), root, &mut |path, entry| {
            if !self.selection.reaches(path) || self.left_alone.contains(path) {
                return Ok(Next::Skip);
            }
            if let Some(first) = &entry.link
                && !entry.is_dir()
                && !entry.is_gap()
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
