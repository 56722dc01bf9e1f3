//! Reading a file of a snapshot at any offset. Only the chunks that a read covers are fetched, with the lists that
//! lead to them, and each is checked against its id and against the length that its extent gives.

use std::sync::{Arc, Mutex};

use super::trees::{Trees, of_size};
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::format::snapshot::{Content, Extent, MAX_LIST_DEPTH, check_list_depth};

/// Random access to the bytes of one file. Several threads may read at once.
pub(crate) struct ContentReader {
    trees: Arc<Trees>,
    top: Arc<SeekTable>,
    /// It is never locked while an object is fetched, so that one slow read does not hold up the others.
    recent: Mutex<Recent>,
}

/// What the last read went through. The next one usually needs the same.
#[derive(Default)]
struct Recent {
    /// The last list at each depth of nesting.
    lists: [Option<(ObjectId, Arc<SeekTable>)>; MAX_LIST_DEPTH],
    chunk: Option<(ObjectId, Arc<Vec<u8>>)>,
}

/// A row of extents with the offset at which each ends, so that an offset is found by binary search.
struct SeekTable {
    extents: Vec<Extent>,
    ends: Vec<u64>,
}

/// The extent that holds an offset.
struct Position {
    extent: Extent,
    /// The bytes of the extent that lie before the offset. They are always fewer than its size.
    skipped: u64,
}

/// A hole, or a piece of data. The next stretch may be of the same kind.
pub(crate) struct Stretch {
    pub is_hole: bool,
    pub chunk: Option<ObjectId>,
    pub end: u64,
}

impl SeekTable {
    fn new(content: Content) -> Self {
        let mut ends = Vec::with_capacity(content.0.len());
        let mut end = 0_u64;
        for extent in &content.0 {
            end = end.saturating_add(extent.size());
            ends.push(end);
        }
        Self { extents: content.0, ends }
    }

    fn size(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// `offset` has to be less than the size.
    fn find(&self, offset: u64) -> Position {
        let at = self.ends.partition_point(|end| *end <= offset);
        let start = if at == 0 { 0 } else { self.ends[at - 1] };
        Position { extent: self.extents[at].clone(), skipped: offset - start }
    }
}

impl ContentReader {
    pub fn new(trees: impl Into<Arc<Trees>>, content: Content) -> Self {
        Self { trees: trees.into(), top: Arc::new(SeekTable::new(content)), recent: Mutex::default() }
    }

    /// The length of the file in bytes.
    pub fn size(&self) -> u64 {
        self.top.size()
    }

    /// Fills `buffer` with the bytes from `offset` on, and returns how many it read. They are fewer than the buffer
    /// holds only where the file ends. A hole reads as zeros.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let wanted = self.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut done = 0;
        while done < wanted {
            done += self.read_from_one_extent(offset + done as u64, &mut buffer[done..wanted])?;
        }
        Ok(wanted)
    }

    /// Reads up to the end of the chunk or hole that holds `offset`, which lies inside the file. That is at least
    /// one byte, whatever the store says.
    fn read_from_one_extent(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut position = self.top.find(offset);
        let mut depth = 0;
        loop {
            let Position { extent, skipped } = position;
            let count = (extent.size() - skipped).min(buffer.len() as u64) as usize;
            match extent {
                Extent::List(id, size) => {
                    position = self.list(&id, size, depth)?.find(skipped);
                    depth += 1;
                }
                Extent::Inline(bytes) => {
                    buffer[..count].copy_from_slice(&bytes[skipped as usize..][..count]);
                    return Ok(count);
                }
                Extent::Hole(_) => {
                    buffer[..count].fill(0);
                    return Ok(count);
                }
                Extent::Chunk(id, size) => {
                    let chunk = self.chunk(&id)?;
                    let bytes = &of_size(&id, &chunk, size)?[skipped as usize..];
                    buffer[..count].copy_from_slice(&bytes[..count]);
                    return Ok(count);
                }
            }
        }
    }

    /// The hole or the piece of data that holds `offset`, which lies inside the file.
    pub fn stretch_at(&self, offset: u64) -> Result<Stretch> {
        let mut position = self.top.find(offset);
        let mut depth = 0;
        while let Extent::List(id, size) = position.extent {
            position = self.list(&id, size, depth)?.find(position.skipped);
            depth += 1;
        }
        let end = offset.saturating_add(position.extent.size() - position.skipped);
        Ok(Stretch { is_hole: matches!(position.extent, Extent::Hole(_)), chunk: position.extent.id(), end })
    }

    /// The list that stands for exactly `size` bytes, inside `depth` others.
    fn list(&self, id: &ObjectId, size: u64, depth: usize) -> Result<Arc<SeekTable>> {
        check_list_depth(depth)?;
        // A crafted file may name one list twice with different sizes, so the id alone does not show that it fits.
        if let Some((recent_id, table)) = &lock(&self.recent).lists[depth]
            && recent_id == id
            && table.size() == size
        {
            return Ok(table.clone());
        }
        let table = Arc::new(SeekTable::new(self.trees.list(id, size)?));
        lock(&self.recent).lists[depth] = Some((*id, table.clone()));
        Ok(table)
    }

    fn chunk(&self, id: &ObjectId) -> Result<Arc<Vec<u8>>> {
        if let Some((recent_id, chunk)) = &lock(&self.recent).chunk
            && recent_id == id
        {
            return Ok(chunk.clone());
        }
        self.trees.system().check_interrupt()?;
        let chunk = Arc::new(self.trees.get(id)?);
        lock(&self.recent).chunk = Some((*id, chunk.clone()));
        Ok(chunk)
    }
}
