//! Where a file is cut. Cut points depend on the bytes alone, never on how they were read.

use std::io;
use std::ops::Range;

use mincdc::{Cdc, MinCdcHash4};

use crate::root::Readable;

const MIN_CHUNK: usize = 128 << 10;
const MAX_CHUNK: usize = 384 << 10;

/// A multiple of every page size that SQLite has.
const PAGE_CHUNK: usize = 64 << 10;

/// How much one thread takes at a time.
const PIECE: u64 = 1536 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    ByContent,
    /// For databases, whose pages change in place and never move.
    ByPages,
}

impl Cut {
    pub fn longest(self) -> u64 {
        (if self == Self::ByPages { PAGE_CHUNK } else { MAX_CHUNK }) as u64
    }

    /// Only the last chunk before a hole or the end is shorter.
    pub fn shortest(self) -> u64 {
        (if self == Self::ByPages { PAGE_CHUNK } else { MIN_CHUNK }) as u64
    }

    /// The length of the first chunk of `bytes`; `None` if that depends on bytes still to come.
    pub fn first(self, bytes: &[u8], is_last: bool) -> Option<usize> {
        if bytes.len() as u64 <= self.longest() {
            // A tail stays in one piece, so that a file that grows has one predecessor for it.
            return (is_last && !bytes.is_empty()).then_some(bytes.len());
        }
        if self == Self::ByPages {
            return Some(PAGE_CHUNK);
        }
        let cdc = MinCdcHash4::new();
        let start = MIN_CHUNK - cdc.window_size();
        Some(start + cdc.best_splitpoint(&bytes[start..MAX_CHUNK]))
    }
}

/// A stretch of a file: a hole, or some whole chunks.
pub(super) struct Piece {
    pub offset: u64,
    pub hole: u64,
    pub bytes: Vec<u8>,
    pub chunks: Vec<Range<usize>>,
}

/// Reads the first `size` bytes of a file from front to back. It ends early if the file does.
pub(super) struct Pieces<'a> {
    file: &'a dyn Readable,
    cut: Cut,
    size: u64,
    /// How far the file has been read, and where the data there ends.
    position: u64,
    data_end: u64,
    /// What has been read beyond the last cut.
    tail: Vec<u8>,
}

impl<'a> Pieces<'a> {
    pub fn new(file: &'a dyn Readable, size: u64, cut: Cut) -> Self {
        Self { file, cut, size, position: 0, data_end: 0, tail: Vec::new() }
    }

    fn read(&mut self) -> io::Result<Piece> {
        let offset = self.position - self.tail.len() as u64;
        if self.position == self.data_end {
            let data = self.file.next_data(offset)?.filter(|data| data.start >= offset && data.end > data.start);
            let data = data.unwrap_or(self.size..self.size);
            (self.position, self.data_end) = (data.start.min(self.size), data.end.min(self.size));
            if self.position > offset {
                return Ok(Piece { offset, hole: self.position - offset, bytes: Vec::new(), chunks: Vec::new() });
            }
        }
        let wanted = (self.data_end - self.position).min(PIECE - self.tail.len() as u64);
        let mut bytes = Vec::with_capacity(self.tail.len() + wanted as usize);
        bytes.append(&mut self.tail);
        let got = self.file.read_into(self.position..self.position + wanted, &mut bytes)? as u64;
        self.position += got;
        if got < wanted {
            (self.size, self.data_end) = (self.position, self.position);
        }
        let (mut chunks, mut start) = (Vec::new(), 0);
        while let Some(length) = self.cut.first(&bytes[start..], self.position == self.data_end) {
            chunks.push(start..start + length);
            start += length;
        }
        self.tail.extend_from_slice(&bytes[start..]);
        Ok(Piece { offset, hole: 0, bytes, chunks })
    }
}

impl Iterator for Pieces<'_> {
    type Item = io::Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.position < self.size).then(|| self.read().inspect_err(|_| self.size = 0))
    }
}
