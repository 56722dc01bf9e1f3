//! Listing the objects that snapshots need. What several of them share is read and listed once.

use std::collections::HashSet;

use super::tree::check_list_depth;
use super::{Content, Entry, Extent, Origin, Record, Tree, Trees};
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};
use crate::format::{ObjectId, ObjectKind};
use crate::store::{PendingCommit, unless_damaged};

pub(crate) type Visitor<'a> = dyn FnMut(ObjectId, ObjectKind) -> Result<()> + 'a;

pub(crate) struct Reach<'a> {
    trees: &'a Trees,
    /// With its kind, since a file may hold the very bytes of a tree, which still has to be entered.
    seen: HashSet<(ObjectId, ObjectKind)>,
    past_damage: bool,
    /// The records, trees and lists that were visited but could not be entered.
    pub unreadable: Vec<ObjectId>,
}

impl<'a> Reach<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        Self { trees, seen: HashSet::new(), past_damage: false, unreadable: Vec::new() }
    }

    /// As [`Self::new`], but notes what damage hides and carries on.
    pub fn past_damage(trees: &'a Trees) -> Self {
        Self { past_damage: true, ..Self::new(trees) }
    }

    fn enter<T>(&mut self, id: ObjectId, read: Result<T>) -> Result<Option<T>> {
        let read = if self.past_damage { unless_damaged(read)? } else { Some(read?) };
        self.unreadable.extend(read.is_none().then_some(id));
        Ok(read)
    }

    /// Visits each object of the snapshot with this record that no earlier call has visited.
    /// Delta bases are the store's affair, and are not listed.
    pub fn snapshot(&mut self, id: ObjectId, visit: &mut Visitor<'_>) -> Result<()> {
        if self.first_sight(id, ObjectKind::Record, visit)? {
            let Some(record) = self.enter(id, Record::load(self.trees, &id))? else { return Ok(()) };
            if let Origin::Safety(scope) = &record.origin {
                self.content(scope, 0, visit)?;
            }
            self.entry(&RelPath::root(), &record.root, visit)?;
        }
        Ok(())
    }

    fn first_sight(&mut self, id: ObjectId, kind: ObjectKind, visit: &mut Visitor<'_>) -> Result<bool> {
        if self.seen.insert((id, kind)) { visit(id, kind).map(|()| true) } else { Ok(false) }
    }

    fn entry(&mut self, path: &RelPath, entry: &Entry, visit: &mut Visitor<'_>) -> Result<()> {
        entry.content().map_or(Ok(()), |content| self.content(content, 0, visit))?;
        entry.tree().map_or(Ok(()), |id| self.tree(path, id, false, visit))
    }

    fn tree(&mut self, path: &RelPath, id: ObjectId, is_shard: bool, visit: &mut Visitor<'_>) -> Result<()> {
        if !self.first_sight(id, ObjectKind::Tree, visit)? {
            return Ok(());
        }
        check_depth(path)?;
        self.trees.system().check_interrupt()?;
        let Some(tree) = self.enter(id, self.trees.tree(&id))? else { return Ok(()) };
        match tree {
            Tree::Leaf(entries) => {
                entries.iter().try_for_each(|(name, entry)| self.entry(&path.join(name), entry, visit))
            }
            Tree::Split(_) if is_shard => Err(Error::damaged(format!("tree {id:?} is split twice over"))),
            Tree::Split(shards) => shards.iter().try_for_each(|shard| self.tree(path, shard.leaf, true, visit)),
        }
    }

    fn content(&mut self, content: &Content, depth: usize, visit: &mut Visitor<'_>) -> Result<()> {
        for extent in &content.0 {
            match *extent {
                Extent::Chunk(id, _) => drop(self.first_sight(id, ObjectKind::Chunk, visit)?),
                Extent::List(id, size) if self.first_sight(id, ObjectKind::List, visit)? => {
                    check_list_depth(depth)?;
                    let list = self.enter(id, self.trees.list(&id, size))?;
                    self.content(&list.unwrap_or_default(), depth + 1, visit)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Fails as overtaken unless all that the snapshots with these records need would be present after the commit.
pub(crate) fn check_present(prospect: &PendingCommit<'_>, records: &[ObjectId]) -> Result<()> {
    let trees = Trees::new(prospect.reader_after(&[])?.into());
    let index = trees.reader().index();
    let mut reach = Reach::new(&trees);
    let mut check = |id, _| if index.has(&id)? { Ok(()) } else { Err(Error::overtaken()) };
    let reached = records.iter().try_for_each(|record| reach.snapshot(*record, &mut check));
    unless_damaged(reached)?.ok_or_else(Error::overtaken)
}
