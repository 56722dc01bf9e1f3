//! The contents of regular files, and where their holes are.

use std::ops::Range;
use std::sync::Arc;

use super::cache::Cache;
use super::inode::Inode;
use crate::base::error::Result;
use crate::format::snapshot::{Content, Extent};
use crate::snapshot::{ContentReader, Trees};
use crate::store::unless_damaged;

/// About the most that a reader holds: one chunk, and the lists that lead to it.
const READER_SIZE: usize = 512 << 10;

/// Room for the readers of 32 files that are being read at once.
const READER_CACHE: usize = 32 * READER_SIZE;

/// How many of a file's chunk lists are read to find its holes for `stat`. They cover about 400 MB of data, which shows
/// whether a file is sparse, and keeps the listing of a directory from reading every list of every large file.
const LISTS_SEARCHED_FOR_HOLES: usize = 4;

/// How far from a chunk the others of its block are looked for. Threads take turns at a large file when it is saved, so
/// they need not be adjacent.
const NEIGHBOURHOOD: u64 = 32 << 20;

/// More than a block holds. Only a file that repeats its chunks reaches it.
const MAX_NEIGHBOUR_BYTES: u64 = 8 << 20;

pub(super) struct Files {
    trees: Arc<Trees>,
    /// A chunk is larger than most reads, and each file's reader keeps the last one.
    readers: Cache<Inode, ContentReader>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sought {
    Data,
    Hole,
}

impl Files {
    pub fn new(trees: Arc<Trees>) -> Self {
        Self { trees, readers: Cache::new(READER_CACHE, |_| READER_SIZE) }
    }

    pub fn reader(&self, inode: Inode, content: impl FnOnce() -> Result<Content>) -> Result<Arc<ContentReader>> {
        self.readers.get(inode, || Ok(ContentReader::new(self.trees.clone(), content()?)))
    }

    pub fn next_data(&self, reader: &ContentReader, offset: u64) -> Result<Option<u64>> {
        self.seek(reader, offset, Sought::Data)
    }

    pub fn next_hole(&self, reader: &ContentReader, offset: u64) -> Result<Option<u64>> {
        if offset >= reader.size() {
            return Ok(None);
        }
        Ok(Some(self.seek(reader, offset, Sought::Hole)?.unwrap_or(reader.size())))
    }

    /// The first offset from `offset` on that is in a hole, or the first that is not; `None` if the file ends before.
    fn seek(&self, reader: &ContentReader, mut offset: u64, sought: Sought) -> Result<Option<u64>> {
        while offset < reader.size() {
            self.trees.system().check_interrupt()?;
            let stretch = reader.stretch_at(offset)?;
            if stretch.is_hole == (sought == Sought::Hole) {
                return Ok(Some(offset));
            }
            offset = stretch.end;
        }
        Ok(None)
    }

    /// The ranges of a file that come from the same block of the store as the byte at `offset`.
    pub fn ranges_stored_with(&self, reader: &ContentReader, offset: u64) -> Result<Vec<Range<u64>>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        if offset >= reader.size() {
            return Ok(ranges);
        }
        let Some(chunk) = reader.stretch_at(offset)?.chunk else { return Ok(ranges) };
        let Some(block) = self.trees.reader().block_of(&chunk)? else { return Ok(ranges) };
        let mut start = offset.saturating_sub(NEIGHBOURHOOD);
        let limit = offset.saturating_add(NEIGHBOURHOOD).min(reader.size());
        let mut bytes_left = MAX_NEIGHBOUR_BYTES;
        while start < limit && bytes_left > 0 {
            let stretch = reader.stretch_at(start)?;
            if let Some(chunk) = stretch.chunk
                && self.trees.reader().block_of(&chunk)? == Some(block)
            {
                let length = (stretch.end - start).min(bytes_left);
                bytes_left -= length;
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end += length,
                    _ => ranges.push(start..start + length),
                }
            }
            start = stretch.end;
        }
        Ok(ranges)
    }

    /// The size of a file without the holes that are quick to find. It is never too small.
    pub fn data_size(&self, content: &Content) -> Result<u64> {
        let mut lists_left = LISTS_SEARCHED_FOR_HOLES;
        Ok(content.size().saturating_sub(self.size_of_holes(content, &mut lists_left)?))
    }

    fn size_of_holes(&self, content: &Content, lists_left: &mut usize) -> Result<u64> {
        let mut total = 0_u64;
        for extent in &content.0 {
            match extent {
                Extent::Hole(size) => total = total.saturating_add(*size),
                Extent::List(id, size) if *lists_left > 0 => {
                    *lists_left -= 1;
                    // Damage shows when the file is read, and must not keep its directory from being listed.
                    if let Some(list) = unless_damaged(self.trees.list(id, *size))? {
                        total = total.saturating_add(self.size_of_holes(&list, lists_left)?);
                    }
                }
                Extent::List(..) | Extent::Chunk(..) | Extent::Inline(_) => {}
            }
        }
        Ok(total)
    }
}
