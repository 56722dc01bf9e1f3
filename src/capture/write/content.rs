//! Storing a file's bytes as chunks, and a long row of chunks as lists.
//!
//! The same bytes always give the same content, however many threads read them and whatever the store already had.

use std::cell::LazyCell;
use std::io;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::chunker::Cut;
use super::pieces::{Share, Shares};
use super::remainder::{Comparison, Remainder};
use super::writer::{SnapshotWriter, unreadable};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::{Content, Extent, check_list_depth};
use crate::format::store::StoreFormat;
use crate::format::{ObjectKind, codec};
use crate::root::Readable;
use crate::snapshot::DeltaBases;

/// A file of more bytes than this is shared among all threads. A smaller one has too few pieces to gain from that.
const PARALLEL_SIZE: u64 = 8 << 20;

/// In format 2, a file of up to this many bytes lies in its tree. An id, a row in the pack and one in the index would
/// take over 100 bytes that do not compress.
const MAX_INLINE_SIZE: u64 = 256;

/// More extents than this go into lists, so that a large file does not make its directory's tree large.
const MAX_ENTRY_EXTENTS: usize = 8;

/// A list ends at an extent whose id is a multiple of this. Since the ids decide, and not the positions, an insertion
/// into a file changes only the lists around it.
const AVERAGE_LIST_LENGTH: u64 = 512;

/// A list ends here at the latest, as it would never end in a file that repeats one chunk.
const MAX_LIST_LENGTH: usize = 4096;

/// Why a file could not be stored.
pub(crate) enum CaptureFailure {
    /// The file could not be read. Only this file is affected.
    Read(io::Error),
    /// The store failed, or the work was cancelled. Nothing more can be stored.
    Store(Error),
}

impl From<io::Error> for CaptureFailure {
    fn from(cause: io::Error) -> Self {
        Self::Read(cause)
    }
}

impl From<Error> for CaptureFailure {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

/// The chunks of a file's previous version. They are listed only when one is asked for, as that may read the store.
struct PreviousChunks<'a> {
    content: Option<&'a Content>,
    listed: OnceLock<DeltaBases>,
}

impl PreviousChunks<'_> {
    fn get(&self, writer: &SnapshotWriter<'_>) -> &DeltaBases {
        self.listed.get_or_init(|| DeltaBases::of(writer.trees, self.content, |one| matches!(one, Extent::Chunk(..))))
    }
}

/// The extents of one piece.
struct StoredPiece {
    offset: u64,
    extents: Vec<Extent>,
}

impl SnapshotWriter<'_> {
    /// Stores the first `size` bytes of a file, or all that it has if that is less, and returns its chunks and holes.
    /// `previous` is what the same path held in the previous snapshot.
    pub fn store_chunks(
        &self,
        file: &dyn Readable,
        size: u64,
        cut: Cut,
        previous: Option<&Content>,
    ) -> Result<Vec<Extent>, CaptureFailure> {
        let previous = PreviousChunks { content: previous, listed: OnceLock::new() };
        if !file.is_remote() {
            return self.store_pieces(file, size, cut, &previous);
        }
        let Comparison { mut reused, changed } = Comparison::of(file, size, cut, self.reusable(previous.get(self))?)?;
        reused.extend(self.patch(file, &changed)?);
        let remainder = Remainder::of(file, size, reused)?;
        let extents = self.store_pieces(&remainder, size, cut, &previous)?;
        Ok(remainder.fill(extents))
    }

    fn store_pieces(
        &self,
        file: &dyn Readable,
        size: u64,
        cut: Cut,
        previous: &PreviousChunks<'_>,
    ) -> Result<Vec<Extent>, CaptureFailure> {
        let shares = Shares::new(file, size, cut);
        let store = |share| self.store_piece(share, size, previous);
        let mut stored: Vec<StoredPiece> = if size > PARALLEL_SIZE {
            shares.par_bridge().map(store).collect::<Result<_, _>>()?
        } else {
            shares.map(store).collect::<Result<_, _>>()?
        };
        // Threads finish their pieces in any order.
        stored.sort_unstable_by_key(|piece| piece.offset);
        Ok(stored.into_iter().flat_map(|piece| piece.extents).collect())
    }

    fn store_piece(
        &self,
        share: io::Result<Share<'_>>,
        file_size: u64,
        previous: &PreviousChunks<'_>,
    ) -> Result<StoredPiece, CaptureFailure> {
        let system = self.trees.system();
        system.check_interrupt()?;
        let piece = share?.read()?;
        let mut extents = Vec::new();
        if piece.hole > 0 {
            extents.push(Extent::Hole(piece.hole));
        }
        let first = piece.chunks.first().map_or(0, |chunk| chunk.start);
        for chunk in piece.chunks {
            let offset = piece.offset + (chunk.start - first) as u64;
            let size = chunk.len() as u64;
            if size == file_size && size <= MAX_INLINE_SIZE && self.format == StoreFormat::Two {
                extents.push(Extent::Inline(piece.bytes[chunk].into()));
                continue;
            }
            let id = self.put(ObjectKind::Chunk, &piece.bytes[chunk], || previous.get(self).at(offset, size))?;
            extents.push(Extent::Chunk(id, size));
        }
        system.progress.advance(extents.iter().map(Extent::size).sum());
        Ok(StoredPiece { offset: piece.offset, extents })
    }

    /// Those of a file's previous chunks that the store still has, each with its offset.
    fn reusable(&self, chunks: &DeltaBases) -> Result<Vec<(u64, Extent)>> {
        let mut reusable = Vec::new();
        for (offset, chunk) in &chunks.0 {
            if self.can_reuse(&Content(vec![chunk.clone()]))? {
                reusable.push((*offset, chunk.clone()));
            }
        }
        Ok(reusable)
    }

    /// Turns a file's extents into what its entry holds. Too many are put into lists, and too many lists into lists
    /// of lists, until few enough are left.
    pub fn store_content(&self, mut extents: Vec<Extent>, previous: Option<&Content>) -> Result<Content> {
        let bases = LazyCell::new(|| DeltaBases::of(self.trees, previous, |one| matches!(one, Extent::List(..))));
        let mut depth = 0;
        while extents.len() > MAX_ENTRY_EXTENTS {
            check_list_depth(depth).map_err(unreadable)?;
            depth += 1;
            let mut lists = Vec::new();
            let mut offset = 0;
            let mut rest = &extents[..];
            while !rest.is_empty() {
                let length = length_of_first_list(rest);
                let list = Content(rest[..length].to_vec());
                let size = list.size();
                if !list.is_list_of(size) {
                    return Err(unreadable("a file has an empty chunk"));
                }
                let id = self.put(ObjectKind::List, &codec::encode(&list), || bases.at(offset, size))?;
                lists.push(Extent::List(id, size));
                offset += size;
                rest = &rest[length..];
            }
            extents = lists;
        }
        Ok(Content(extents))
    }

    /// Stores bytes that are already in memory.
    pub fn store_bytes(&self, bytes: &[u8], previous: Option<&Content>) -> Result<Content> {
        self.store_readable(&bytes, bytes.len() as u64, previous)
    }

    /// Stores `size` bytes that are made in memory.
    pub(super) fn store_readable(
        &self,
        bytes: &dyn Readable,
        size: u64,
        previous: Option<&Content>,
    ) -> Result<Content> {
        match self.store_chunks(bytes, size, Cut::ByContent, previous) {
            Ok(extents) => self.store_content(extents, previous),
            Err(CaptureFailure::Store(error)) => Err(error),
            Err(CaptureFailure::Read(cause)) => Err(Error::new(ErrorKind::Io, cause.to_string()).with_cause(&cause)),
        }
    }
}

/// Every list but the last is longer than an entry may be, so that each level of lists is shorter than the one below.
fn length_of_first_list(extents: &[Extent]) -> usize {
    let longest = extents.len().min(MAX_LIST_LENGTH);
    for (at, extent) in extents[..longest].iter().enumerate().skip(MAX_ENTRY_EXTENTS) {
        if extent.id().is_some_and(|id| id.prefix().is_multiple_of(AVERAGE_LIST_LENGTH)) {
            return at + 1;
        }
    }
    longest
}
