//! Listing the objects that snapshots need. What several of them share is read and listed once.

use std::collections::HashSet;

use super::trees::Trees;
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};
use crate::format::snapshot::{Content, Entry, Extent, Origin, Tree, check_list_depth};
use crate::format::{ObjectId, ObjectKind};
use crate::store::{PendingCommit, unless_damaged};

pub(crate) type ObjectVisitor<'a> = dyn FnMut(ObjectId, ObjectKind) -> Result<()> + 'a;

/// The objects that a walk has visited. The kind is part of the key, because a file may hold the very bytes of a tree,
/// which still has to be entered.
pub(crate) type Seen = HashSet<(ObjectId, ObjectKind)>;

/// A walk over the objects that can be reached from snapshots' records.
pub(crate) struct Reach<'a> {
    trees: &'a Trees,
    pub seen: Seen,
    past_damage: bool,
    /// The records, trees and lists that were visited but could not be entered.
    pub unreadable: Vec<ObjectId>,
}

impl<'a> Reach<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        Self { trees, seen: HashSet::new(), past_damage: false, unreadable: Vec::new() }
    }

    /// As [`Self::new`], but a damaged object is noted as unreadable, and the walk goes on. It passes over `seen`.
    pub fn past_damage(trees: &'a Trees, seen: Seen) -> Self {
        Self { past_damage: true, seen, ..Self::new(trees) }
    }

    /// Visits each object of the snapshot with this record that no earlier call has visited.
    /// The bases of deltas are not listed, since only the store knows of them.
    pub fn snapshot(&mut self, id: ObjectId, visit: &mut ObjectVisitor<'_>) -> Result<()> {
        if !self.visit_if_new(id, ObjectKind::Record, visit)? {
            return Ok(());
        }
        let Some(record) = self.if_readable(id, self.trees.record(&id))? else { return Ok(()) };
        if let Origin::Safety(scope) = &record.origin {
            self.content(scope, 0, visit)?;
        }
        self.entry(&RelPath::root(), &record.root, visit)
    }

    /// Returns whether the object was new.
    fn visit_if_new(&mut self, id: ObjectId, kind: ObjectKind, visit: &mut ObjectVisitor<'_>) -> Result<bool> {
        let is_new = self.seen.insert((id, kind));
        if is_new {
            visit(id, kind)?;
        }
        Ok(is_new)
    }

    /// What was read, or `None` if the object is damaged and the walk goes on past damage.
    fn if_readable<T>(&mut self, id: ObjectId, read: Result<T>) -> Result<Option<T>> {
        if !self.past_damage {
            return read.map(Some);
        }
        let read = unless_damaged(read)?;
        if read.is_none() {
            self.unreadable.push(id);
        }
        Ok(read)
    }

    /// The same for what one entry needs.
    pub fn entry(&mut self, path: &RelPath, entry: &Entry, visit: &mut ObjectVisitor<'_>) -> Result<()> {
        if let Some(content) = entry.content() {
            self.content(content, 0, visit)?;
        }
        if let Some(id) = entry.tree() {
            self.tree(path, id, false, visit)?;
        }
        Ok(())
    }

    fn tree(&mut self, path: &RelPath, id: ObjectId, is_shard: bool, visit: &mut ObjectVisitor<'_>) -> Result<()> {
        if !self.visit_if_new(id, ObjectKind::Tree, visit)? {
            return Ok(());
        }
        check_depth(path)?;
        self.trees.system().check_interrupt()?;
        let Some(tree) = self.if_readable(id, self.trees.tree(&id))? else { return Ok(()) };
        match tree {
            Tree::Leaf(entries) => {
                for (name, entry) in &entries {
                    self.entry(&path.join(name), entry, visit)?;
                }
            }
            Tree::Split(_) if is_shard => return Err(Error::damaged(format!("tree {id:?} is split twice over"))),
            Tree::Split(shards) => {
                for shard in &shards {
                    self.tree(path, shard.leaf, true, visit)?;
                }
            }
        }
        Ok(())
    }

    fn content(&mut self, content: &Content, depth: usize, visit: &mut ObjectVisitor<'_>) -> Result<()> {
        for extent in &content.0 {
            match *extent {
                Extent::Chunk(id, _) => {
                    self.visit_if_new(id, ObjectKind::Chunk, visit)?;
                }
                Extent::List(id, size) => self.list(id, size, depth, visit)?,
                Extent::Hole(_) | Extent::Inline(_) => {}
            }
        }
        Ok(())
    }

    fn list(&mut self, id: ObjectId, size: u64, depth: usize, visit: &mut ObjectVisitor<'_>) -> Result<()> {
        if !self.visit_if_new(id, ObjectKind::List, visit)? {
            return Ok(());
        }
        check_list_depth(depth)?;
        let Some(list) = self.if_readable(id, self.trees.list(&id, size))? else { return Ok(()) };
        self.content(&list, depth + 1, visit)
    }
}

/// Fails as overtaken unless all that the snapshots with these records need would be present after the commit.
pub(crate) fn check_present(commit: &PendingCommit<'_>, records: &[ObjectId]) -> Result<()> {
    let trees = Trees::new(commit.reader()?.into());
    let index = trees.reader().index();
    let mut reach = Reach::new(&trees);
    let mut check = |id, _| if index.has(&id)? { Ok(()) } else { Err(Error::overtaken()) };
    for record in records {
        if unless_damaged(reach.snapshot(*record, &mut check))?.is_none() {
            return Err(Error::overtaken());
        }
    }
    Ok(())
}
