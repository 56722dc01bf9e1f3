//! Where a file is cut into chunks. Cut points depend on the bytes alone, never on how they were read.
//!
//! Deduplication against existing snapshots works only while the sizes and the hash here stay as they are.

use mincdc::{Cdc, MinCdcHash4};

/// Chunks of 256 KiB on average keep the index small. Deltas make up for their size when little of one changes.
const MIN_CHUNK: usize = 128 << 10;
const MAX_CHUNK: usize = 384 << 10;

/// A multiple of every page size that SQLite has.
const PAGE_CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// Content-defined chunking, so that an insertion moves no cut but those near it.
    ByContent,
    /// Fixed sizes, for databases, whose pages change in place and never move.
    ByPages,
}

impl Cut {
    pub fn longest(self) -> u64 {
        match self {
            Self::ByContent => MAX_CHUNK as u64,
            Self::ByPages => PAGE_CHUNK as u64,
        }
    }

    /// Only the last chunk before a hole or the end is shorter.
    pub fn shortest(self) -> u64 {
        match self {
            Self::ByContent => MIN_CHUNK as u64,
            Self::ByPages => PAGE_CHUNK as u64,
        }
    }

    /// The length of the first chunk of `bytes`; `None` if there are none, or if it depends on bytes still to come.
    /// `is_last` says that a hole or the end of the file follows them.
    pub fn first(self, bytes: &[u8], is_last: bool) -> Option<usize> {
        if bytes.len() as u64 <= self.longest() {
            // The tail stays one chunk, so that when the file grows, the new tail has one base for its delta.
            return if is_last && !bytes.is_empty() { Some(bytes.len()) } else { None };
        }
        match self {
            Self::ByPages => Some(PAGE_CHUNK),
            Self::ByContent => {
                let cdc = MinCdcHash4::new();
                let start = MIN_CHUNK - cdc.window_size();
                Some(start + cdc.best_splitpoint(&bytes[start..MAX_CHUNK]))
            }
        }
    }
}
