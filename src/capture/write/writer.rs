//! The snapshot writer, and how one object gets into the store.
//!
//! `content.rs` stores files with it, `tree_builder.rs` stores directories, and `commit.rs` ends its work.

use std::fmt::Display;

use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::Content;
use crate::format::store::StoreFormat;
use crate::format::{ObjectId, ObjectKind};
use crate::snapshot::Trees;
use crate::store::{Writer, unless_damaged};

pub(crate) struct SnapshotWriter<'a> {
    pub trees: &'a Trees,
    /// `None` for a look, whose trees stay in memory and whose chunks are only hashed.
    pub(super) objects: Option<Writer>,
    /// The store's format when the work began.
    pub(super) format: StoreFormat,
    /// Whether the chunks of a look can be read from `trees` too.
    keeps_chunks: bool,
    /// Whether its trees can be read from `trees` before they are committed.
    remembers_trees: bool,
}

/// The writer's refusal of something that a reader would refuse.
pub(super) fn unreadable(why: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("the snapshot could not be read back, so it was not saved: {why}"))
}

impl<'a> SnapshotWriter<'a> {
    pub fn new(trees: &'a Trees) -> Result<Self> {
        Ok(Self { objects: Some(Writer::new(trees.reader())?), remembers_trees: false, ..Self::looking(trees) })
    }

    /// For files that are about to be replaced. See [`Writer::reading_back`].
    pub fn reading_back(self) -> Self {
        Self { objects: self.objects.map(Writer::reading_back), ..self }
    }

    /// See [`Writer::within_allowance`].
    pub fn within_allowance(self, bytes: u64) -> Self {
        Self { objects: self.objects.map(|objects| objects.within_allowance(bytes)), ..self }
    }

    /// See [`Writer::with_small_blocks`].
    pub fn with_small_blocks(self) -> Self {
        Self { objects: self.objects.map(Writer::with_small_blocks), ..self }
    }

    /// A writer that leaves the store alone. The trees and lists that it builds can be read from `trees`.
    pub fn looking(trees: &'a Trees) -> Self {
        Self { trees, objects: None, format: trees.store().format(), keeps_chunks: false, remembers_trees: true }
    }

    /// As [`Self::looking`], but its files can be read too. The reader of `trees` needs a spool for them.
    pub fn spooling(trees: &'a Trees) -> Self {
        Self { keeps_chunks: true, ..Self::looking(trees) }
    }

    /// For trees that are read again before the commit, as those of several roots are.
    pub fn remembering_trees(self) -> Self {
        Self { remembers_trees: true, ..self }
    }

    /// Stores one object, unless the store has it. `base` names an object that it could be stored as a delta of.
    pub(super) fn put(
        &self,
        kind: ObjectKind,
        bytes: &[u8],
        base: impl FnOnce() -> Option<ObjectId>,
    ) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        match &self.objects {
            Some(objects) => objects.put(id, kind, bytes, base)?,
            None if self.keeps_chunks && !kind.is_structure() => self.trees.reader().spool(id, bytes)?,
            None => {}
        }
        if self.remembers_trees && kind.is_structure() {
            self.trees.reader().remember(id, bytes);
        }
        Ok(id)
    }

    /// Whether the store had every object already.
    pub fn has_added_nothing(&self) -> bool {
        self.objects.as_ref().is_none_or(Writer::has_taken_nothing)
    }

    /// Whether the store still has all of this content, so that a new snapshot can name it without reading the file.
    pub fn can_reuse(&self, content: &Content) -> Result<bool> {
        let Some(objects) = &self.objects else { return Ok(true) };
        // The error only ends the search at the first missing object. A damaged list has the same effect.
        let searched = self.trees.extents(content, &mut |_, extent| match extent.id() {
            Some(id) if !objects.has(&id)? => Err(Error::damaged("not present")),
            _ => Ok(()),
        });
        Ok(unless_damaged(searched)?.is_some())
    }
}
