//! Whether two files hold the same bytes, however each was cut into chunks.
//!
//! Where both have a chunk in the same place, the ids decide. Bytes are read only where the cuts differ.

use std::ops::Range;

use super::side::Side;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::format::snapshot::{Content, Extent};

/// A chunk or a hole, and where it is in its file.
#[derive(Clone)]
struct PlacedExtent {
    offset: u64,
    extent: Extent,
}

impl PlacedExtent {
    fn end(&self) -> u64 {
        self.offset.saturating_add(self.extent.size())
    }
}

/// What a file has in some range.
enum Stretch<'a> {
    Hole,
    Bytes(&'a [u8]),
    /// A live file no longer has what was seen there, so it counts as different.
    Unknown,
}

/// Goes through one file from front to back.
struct ExtentCursor<'a> {
    side: &'a Side<'a>,
    path: &'a RelPath,
    /// The extents that are still to be compared. The current one is last.
    remaining: Vec<PlacedExtent>,
    /// The bytes of the current one, once they have been read.
    bytes: Vec<u8>,
}

impl<'a> ExtentCursor<'a> {
    fn new(side: &'a Side<'a>, path: &'a RelPath, content: &Content) -> Result<Self> {
        let mut remaining = Vec::new();
        side.trees.extents(content, &mut |offset, extent| {
            if !matches!(extent, Extent::List(..)) {
                remaining.push(PlacedExtent { offset, extent });
            }
            Ok(())
        })?;
        remaining.reverse();
        Ok(Self { side, path, remaining, bytes: Vec::new() })
    }

    fn current(&self) -> Option<PlacedExtent> {
        self.remaining.last().cloned()
    }

    /// `range` lies within the current extent.
    fn read(&mut self, range: &Range<u64>) -> Result<Stretch<'_>> {
        let Some(PlacedExtent { offset, extent }) = self.current() else { return Ok(Stretch::Hole) };
        if let Extent::Hole(_) = extent {
            return Ok(Stretch::Hole);
        }
        if let Extent::Inline(bytes) = &extent {
            self.bytes = bytes.to_vec();
        }
        if let Extent::Chunk(id, size) = extent
            && self.bytes.is_empty()
        {
            match self.side.open_live(self.path) {
                None => self.bytes = self.side.trees.read(&Content(vec![Extent::Chunk(id, size)]), size)?,
                Some(Err(_)) => return Ok(Stretch::Unknown),
                Some(Ok(file)) => {
                    let read = file.read_into(offset..offset + size, &mut self.bytes);
                    if read.is_err() || ObjectId::of(&self.bytes) != id {
                        return Ok(Stretch::Unknown);
                    }
                }
            }
        }
        match self.bytes.get((range.start - offset) as usize..(range.end - offset) as usize) {
            Some(bytes) => Ok(Stretch::Bytes(bytes)),
            None => Ok(Stretch::Unknown),
        }
    }

    /// Moves on to the next extent if the current one ends by `position`.
    fn advance_to(&mut self, position: u64) {
        if self.current().is_some_and(|current| current.end() <= position) {
            self.remaining.pop();
            self.bytes.clear();
        }
    }
}

/// Compares the file at `path`, given each side and the content that the file has there.
pub(super) fn same_bytes<'a>(
    path: &'a RelPath,
    (old_side, old): (&'a Side<'a>, &Content),
    (new_side, new): (&'a Side<'a>, &Content),
) -> Result<bool> {
    if old == new {
        return Ok(true);
    }
    if old.size() != new.size() {
        return Ok(false);
    }
    let mut old = ExtentCursor::new(old_side, path, old)?;
    let mut new = ExtentCursor::new(new_side, path, new)?;
    while let (Some(before), Some(after)) = (old.current(), new.current()) {
        let overlap = before.offset.max(after.offset)..before.end().min(after.end());
        let is_same_place = before.offset == after.offset && before.extent.size() == after.extent.size();
        let is_same = match (before.extent, after.extent) {
            (Extent::Chunk(old_id, _), Extent::Chunk(new_id, _)) if is_same_place => old_id == new_id,
            _ => are_equal(old.read(&overlap)?, new.read(&overlap)?),
        };
        if !is_same {
            return Ok(false);
        }
        old.advance_to(overlap.end);
        new.advance_to(overlap.end);
    }
    Ok(true)
}

fn are_equal(one: Stretch<'_>, other: Stretch<'_>) -> bool {
    match (one, other) {
        (Stretch::Unknown, _) | (_, Stretch::Unknown) => false,
        (Stretch::Hole, Stretch::Hole) => true,
        (Stretch::Hole, Stretch::Bytes(bytes)) | (Stretch::Bytes(bytes), Stretch::Hole) => {
            bytes.iter().all(|byte| *byte == 0)
        }
        (Stretch::Bytes(one), Stretch::Bytes(other)) => one == other,
    }
}
