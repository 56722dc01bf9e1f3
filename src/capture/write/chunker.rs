//! Where a file is cut into chunks. Cut points depend on the bytes alone, never on how they were read.
//!
//! Deduplication against existing snapshots works only while the sizes and the hash here stay as they are.

use std::io;
use std::ops::Range;

use mincdc::{Cdc, MinCdcHash4};

use crate::root::Readable;

/// Chunks of 256 KiB on average keep the index small. Deltas make up for their size when little of one changes.
const MIN_CHUNK: usize = 128 << 10;
const MAX_CHUNK: usize = 384 << 10;

/// A multiple of every page size that SQLite has.
const PAGE_CHUNK: usize = 64 << 10;

/// How much one thread reads at a time. It is several chunks, so that little has to be carried over to the next piece.
const MAX_PIECE: u64 = 4 * MAX_CHUNK as u64;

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

/// A stretch of a file: either a hole, or some whole chunks.
pub(super) struct Piece {
    pub offset: u64,
    /// The length of the hole, or zero.
    pub hole: u64,
    pub bytes: Vec<u8>,
    /// Where each chunk is in `bytes`. What follows the last one belongs to the next piece.
    pub chunks: Vec<Range<usize>>,
}

/// Reads the first `size` bytes of a file from front to back. It ends early if the file does, and after an error.
pub(super) struct Pieces<'a> {
    file: &'a dyn Readable,
    cut: Cut,
    size: u64,
    /// How far the file has been read.
    position: u64,
    /// Where the next hole begins, or `size`.
    data_end: u64,
    /// What has been read beyond the last cut.
    tail: Vec<u8>,
}

impl<'a> Pieces<'a> {
    pub fn new(file: &'a dyn Readable, size: u64, cut: Cut) -> Self {
        Self { file, cut, size, position: 0, data_end: 0, tail: Vec::new() }
    }

    fn read_piece(&mut self) -> io::Result<Piece> {
        let offset = self.position - self.tail.len() as u64;
        if self.position == self.data_end {
            self.seek_data(offset)?;
            if self.position > offset {
                return Ok(Piece { offset, hole: self.position - offset, bytes: Vec::new(), chunks: Vec::new() });
            }
        }

        let wanted = (self.data_end - self.position).min(MAX_PIECE - self.tail.len() as u64);
        let mut bytes = Vec::with_capacity(self.tail.len() + wanted as usize);
        bytes.append(&mut self.tail);
        let got = self.file.read_into(self.position..self.position + wanted, &mut bytes)? as u64;
        self.position += got;
        if got < wanted {
            // The file is shorter than its status said.
            self.size = self.position;
            self.data_end = self.position;
        }

        let mut chunks = Vec::new();
        let mut start = 0;
        while let Some(length) = self.cut.first(&bytes[start..], self.position == self.data_end) {
            chunks.push(start..start + length);
            start += length;
        }
        self.tail.extend_from_slice(&bytes[start..]);
        Ok(Piece { offset, hole: 0, bytes, chunks })
    }

    /// Moves to the first data at or after `offset`, or to the end if there is none.
    fn seek_data(&mut self, offset: u64) -> io::Result<()> {
        let data = match self.file.next_data(offset)? {
            // An answer that is empty or points backwards would keep the reading from ever ending.
            Some(data) if data.start >= offset && data.end > data.start => data,
            _ => self.size..self.size,
        };
        self.position = data.start.min(self.size);
        self.data_end = data.end.min(self.size);
        Ok(())
    }
}

impl Iterator for Pieces<'_> {
    type Item = io::Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position >= self.size {
            return None;
        }
        let piece = self.read_piece();
        if piece.is_err() {
            self.size = 0;
        }
        Some(piece)
    }
}
