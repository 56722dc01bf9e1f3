//! The snapshot writer: it takes content and entries, and commits them as a snapshot.
//!
//! All that a snapshot needs is present when it is committed. Create, safety snapshots and import
//! all go through here, and so does a look at a live root that stores nothing.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::chunker::{Cut, Piece, Pieces};
use super::reuse::Remainder;
use super::tree_builder::TreeBuilder;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::{Label, ObjectId, ObjectKind, SourceId, Time, codec};
use crate::manifest::Rules;
use crate::root::Readable;
use crate::snapshot::{
    Content, DeltaBases, Entry, Extent, Origin, Record, Snapshot, Trees, check_list_depth, check_name_is_free,
    check_present, latest,
};
use crate::store::{Change, Version, Writer, unless_damaged};

/// A file of more bytes than this is shared among all threads.
const PARALLEL_SIZE: u64 = 8 << 20;

/// More extents than this go into lists.
const MAX_INLINE: usize = 8;

pub(crate) struct SnapshotWriter<'a> {
    pub trees: &'a Trees,
    /// `None` for a look, whose trees stay in memory and whose chunks are only hashed.
    objects: Option<Writer>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub files: u64,
    pub bytes: u64,
    pub gaps: u64,
    pub secret: bool,
    pub users: BTreeMap<u32, String>,
    pub groups: BTreeMap<u32, String>,
}

/// A snapshot that lacks only its commit.
pub(crate) struct Draft<'a> {
    pub source: SourceId,
    pub name: Option<Label>,
    pub created: Time,
    pub origin: Origin,
    pub root: Entry,
    pub totals: Totals,
    pub outside: Vec<String>,
    pub rules: &'a Rules,
}

/// Why a file could not be stored.
pub(crate) enum Failure {
    /// Only this file is affected.
    Read(io::Error),
    Store(Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Read(cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

/// The writer's refusal of something that a reader would refuse.
pub(super) fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("the snapshot could not be read back, so it was not saved: {why}"))
}

impl<'a> SnapshotWriter<'a> {
    pub fn new(trees: &'a Trees) -> Result<Self> {
        Ok(Self { trees, objects: Some(Writer::new(trees.reader())?) })
    }

    /// For files that are about to be replaced. See [`Writer::reading_back`].
    pub fn reading_back(self) -> Self {
        Self { objects: self.objects.map(Writer::reading_back), ..self }
    }

    /// A writer that leaves the store alone. What it builds can be read from `trees`, chunks aside.
    pub fn looking(trees: &'a Trees) -> Self {
        Self { trees, objects: None }
    }

    pub(super) fn put(
        &self,
        kind: ObjectKind,
        bytes: &[u8],
        predecessor: impl FnOnce() -> Option<ObjectId>,
    ) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        match &self.objects {
            Some(objects) => objects.put(id, kind, bytes, predecessor)?,
            None if kind.is_structure() => self.trees.remember(id, bytes),
            None => {}
        }
        Ok(id)
    }

    /// Whether content from an earlier snapshot can be named again without reading the file.
    pub fn can_reuse(&self, content: &Content) -> Result<bool> {
        let Some(objects) = &self.objects else { return Ok(true) };
        let present = self.trees.extents(content, &mut |_, extent| match extent.id() {
            Some(id) if !objects.has(&id)? => Err(Error::damaged("not present")),
            _ => Ok(()),
        });
        Ok(unless_damaged(present)?.is_some())
    }

    /// Stores the first `size` bytes of a file, or all that it has if that is less.
    /// `earlier` is what the same path held in the previous snapshot.
    pub fn chunks(
        &self,
        file: &dyn Readable,
        size: u64,
        cut: Cut,
        earlier: Option<&Content>,
    ) -> Result<Vec<Extent>, Failure> {
        let system = self.trees.system();
        let predecessors = OnceLock::new();
        let predecessors =
            || predecessors.get_or_init(|| DeltaBases::of(self.trees, earlier, |one| matches!(one, Extent::Chunk(..))));
        let store = |piece: io::Result<Piece>| -> Result<(u64, Vec<Extent>), Failure> {
            system.check_interrupt()?;
            let piece = piece?;
            let mut extents: Vec<Extent> = (piece.hole > 0).then_some(Extent::Hole(piece.hole)).into_iter().collect();
            for chunk in piece.chunks {
                let (offset, size) = (piece.offset + chunk.start as u64, chunk.len() as u64);
                let id = self.put(ObjectKind::Chunk, &piece.bytes[chunk], || predecessors().at(offset, size))?;
                extents.push(Extent::Chunk(id, size));
            }
            system.progress.advance(extents.iter().map(Extent::size).sum());
            Ok((piece.offset, extents))
        };
        let remainder =
            if file.is_remote() { Some(Remainder::of(file, size, cut, self.present(predecessors())?)?) } else { None };
        let pieces = Pieces::new(remainder.as_ref().map_or(file, |remainder| remainder), size, cut);
        let mut stored: Vec<(u64, Vec<Extent>)> = if size > PARALLEL_SIZE {
            pieces.par_bridge().map(store).collect::<Result<_, _>>()?
        } else {
            pieces.map(store).collect::<Result<_, _>>()?
        };
        stored.sort_unstable_by_key(|(offset, _)| *offset);
        let extents = stored.into_iter().flat_map(|(_, extents)| extents).collect();
        Ok(remainder.into_iter().fold(extents, |extents, remainder| remainder.fill(extents)))
    }

    /// Those of a file's earlier chunks that can be named again.
    fn present(&self, chunks: &DeltaBases) -> Result<Vec<(u64, Extent)>> {
        let keep = |chunk: &(u64, Extent)| Ok(self.can_reuse(&Content(vec![chunk.1]))?.then_some(*chunk));
        chunks.0.iter().map(keep).filter_map(Result::transpose).collect()
    }

    /// Folds a long row of extents into lists, cut where their ids say, until few enough are left.
    pub fn content(&self, mut extents: Vec<Extent>, earlier: Option<&Content>) -> Result<Content> {
        let predecessors = LazyCell::new(|| DeltaBases::of(self.trees, earlier, |one| matches!(one, Extent::List(..))));
        let mut depth = 0;
        while extents.len() > MAX_INLINE {
            check_list_depth(depth).map_err(unreadable)?;
            depth += 1;
            let (mut lists, mut offset, mut rest) = (Vec::new(), 0, &extents[..]);
            while !rest.is_empty() {
                let ends_a_list = |at: &usize| rest[*at].id().is_some_and(|id| id.prefix().is_multiple_of(512));
                let longest = rest.len().min(4096);
                let length = (MAX_INLINE..longest).find(ends_a_list).map_or(longest, |last| last + 1);
                let list = Content(rest[..length].to_vec());
                let size = list.size();
                if !list.is_list_of(size) {
                    return Err(unreadable("a file has an empty chunk"));
                }
                lists.push(Extent::List(
                    self.put(ObjectKind::List, &codec::encode(&list), || predecessors.at(offset, size))?,
                    size,
                ));
                (offset, rest) = (offset + size, &rest[length..]);
            }
            extents = lists;
        }
        Ok(Content(extents))
    }

    /// Stores bytes that are already in memory.
    pub fn bytes(&self, bytes: &[u8], earlier: Option<&Content>) -> Result<Content> {
        self.readable(&bytes, bytes.len() as u64, earlier)
    }

    /// Stores `size` bytes that are made in memory.
    pub fn readable(&self, bytes: &dyn Readable, size: u64, earlier: Option<&Content>) -> Result<Content> {
        match self.chunks(bytes, size, Cut::ByContent, earlier) {
            Ok(extents) => self.content(extents, earlier),
            Err(Failure::Store(error)) => Err(error),
            Err(Failure::Read(cause)) => Err(Error::new(ErrorKind::Io, cause.to_string())),
        }
    }

    /// Begins a directory. `earlier` is its tree in the previous snapshot, with that tree's shards.
    pub fn tree(&self, earlier: Option<ObjectId>, shards: &[crate::snapshot::Shard]) -> TreeBuilder<'_> {
        TreeBuilder::new(self, earlier, shards.to_vec())
    }

    /// Commits the snapshot under the next version. `last_check` runs just before each attempt.
    pub fn commit(self, draft: Draft<'_>, last_check: &mut dyn FnMut() -> Result<()>) -> Result<Snapshot> {
        let system = self.trees.system();
        let Draft { source, name, created, origin, root, totals, outside, rules } = draft;
        let Totals { files, bytes, gaps, secret, users, groups } = totals;
        let (nonce, gaps, rules) = (system.random_bytes(), gaps + outside.len() as u64, rules.to_json());
        let record = Record {
            source,
            name,
            created,
            nonce,
            origin,
            root,
            files,
            bytes,
            gaps,
            outside,
            secret,
            rules,
            users,
            groups,
        };
        let encoded = codec::encode(&record);
        Record::decode(&encoded).and_then(|record| record.rules()).map_err(unreadable)?;
        let id = self.put(ObjectKind::Record, &encoded, || None)?;
        let objects =
            self.objects.ok_or_else(|| Error::new(ErrorKind::Usage, "a look at a root cannot be committed"))?;
        let mut listing = record.listing(id, Version::Salvaged, 0);
        objects.commit(|prospect| {
            check_name_is_free(prospect.state, &record.source, record.name.as_ref())?;
            if prospect.lost_packs {
                check_present(prospect, &[id])?;
            }
            last_check()?;
            system.check_interrupt()?;
            let history = prospect.state.histories.get(&record.source);
            listing.version = match record.origin {
                Origin::Safety(_) => {
                    Version::Safety(history.map_or(0, |history| history.last_safety).saturating_add(1))
                }
                _ => Version::Saved(history.map_or(0, |history| history.last_saved).saturating_add(1)),
            };
            let newest = latest(prospect.state.snapshots(&record.source));
            listing.backdated =
                record.origin == Origin::Import && newest.is_some_and(|newest| created < newest.created);
            listing.added_bytes = prospect.added_bytes;
            Ok(vec![Change::AddSnapshot(record.source.clone(), listing.clone())])
        })?;
        Ok(Snapshot { source: record.source.clone(), listing, record })
    }
}
