//! Whether two files hold the same bytes, however each was cut. Only the stretches whose ids leave that open are read.

use std::ops::Range;

use super::Side;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::snapshot::{Content, Extent};

/// A file's chunks and holes, from some point on.
struct Rest<'a> {
    side: &'a Side<'a>,
    path: &'a RelPath,
    /// Each with its offset, the next one last.
    extents: Vec<(u64, Extent)>,
    /// The bytes of the next one, once they have been read.
    bytes: Vec<u8>,
}

impl<'a> Rest<'a> {
    fn new(side: &'a Side<'a>, path: &'a RelPath, content: &Content) -> Result<Self> {
        let mut extents = Vec::new();
        side.trees.extents(content, &mut |offset, extent| {
            extents.extend((!matches!(extent, Extent::List(..))).then_some((offset, extent)));
            Ok(())
        })?;
        extents.reverse();
        Ok(Self { side, path, extents, bytes: Vec::new() })
    }

    /// This part of the next extent: nothing for a hole, and `None` if a live file no longer has what was seen.
    fn part(&mut self, range: Range<u64>) -> Result<Option<&[u8]>> {
        let Some(&(offset, extent @ Extent::Chunk(id, size))) = self.extents.last() else { return Ok(Some(&[])) };
        if self.bytes.is_empty() {
            match self.side.open(self.path) {
                None => self.bytes = self.side.trees.read(&Content(vec![extent]), size)?,
                Some(file) => {
                    let read = file.and_then(|file| file.read_into(offset..offset + size, &mut self.bytes));
                    if read.is_err() || ObjectId::of(&self.bytes) != id {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(self.bytes.get((range.start - offset) as usize..(range.end - offset) as usize))
    }

    fn advance_to(&mut self, position: u64) {
        if self.extents.pop_if(|next| end_of(*next) <= position).is_some() {
            self.bytes.clear();
        }
    }
}

fn end_of((offset, extent): (u64, Extent)) -> u64 {
    offset.saturating_add(extent.size())
}

pub(super) fn same_bytes<'a>(
    path: &'a RelPath,
    (old_side, old): (&'a Side<'a>, &Content),
    (new_side, new): (&'a Side<'a>, &Content),
) -> Result<bool> {
    if old == new || old.size() != new.size() {
        return Ok(old == new);
    }
    let (mut old, mut new) = (Rest::new(old_side, path, old)?, Rest::new(new_side, path, new)?);
    while let (Some(&before), Some(&after)) = (old.extents.last(), new.extents.last()) {
        let shared = before.0.max(after.0)..end_of(before).min(end_of(after));
        let same = match (before.1, after.1) {
            (Extent::Chunk(one, size), Extent::Chunk(other, length)) if (before.0, size) == (after.0, length) => {
                one == other
            }
            _ => match (old.part(shared.clone())?, new.part(shared.clone())?) {
                (Some([]), Some(bytes)) | (Some(bytes), Some([])) => bytes.iter().all(|byte| *byte == 0),
                (Some(one), Some(other)) => one == other,
                _ => false,
            },
        };
        if !same {
            return Ok(false);
        }
        old.advance_to(shared.end);
        new.advance_to(shared.end);
    }
    Ok(true)
}
