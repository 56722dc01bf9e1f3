//! A segment of the index: a series of frames, each after its length.
//!
//! The first frame is the [`Header`]. Each of the others holds a list of [`Row`]s, and all rows ascend by id.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::frame::MAX_FRAME;
use super::pack::{Base, Block, MAX_DELTA_DEPTH, Member};
use crate::format::codec::MAX_OBJECT;
use crate::format::{FileName, ObjectId, ObjectKind};

/// About what an object takes beside its bytes: its id and place in its pack's directory, and again in the index.
pub(crate) const BYTES_PER_OBJECT: u64 = 80;

/// The packs that a segment covers. A row's `pack` is a position in this list.
pub(crate) type Header = Vec<FileName>;

/// Where one copy of an object lies. Rows sort by id, and then by place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Row {
    pub id: ObjectId,
    /// A position in the list of packs that comes with the row.
    pub pack: u32,
    /// Where the block's frame starts in the pack.
    pub offset: u32,
    /// The length of that frame.
    pub length: u32,
    /// Where the object starts in the decoded block.
    pub start: u32,
    /// The length of the object.
    pub size: u32,
    pub kind: ObjectKind,
    pub base: Option<Base>,
}

impl Row {
    /// 0 for an object that is stored whole.
    pub fn depth(&self) -> u8 {
        self.base.map_or(0, |base| base.depth)
    }

    /// The bytes of the pack that hold the row's block.
    pub fn frame(&self) -> Range<u64> {
        u64::from(self.offset)..u64::from(self.offset) + u64::from(self.length)
    }

    /// The object's bytes in its decoded block, not yet checked against the id. `None` if the block is too short.
    pub fn object_in<'a>(&self, block: &'a [u8]) -> Option<&'a [u8]> {
        block.get(self.start as usize..)?.get(..self.size as usize)
    }

    /// Whether a reader could follow the row within the limits of the format.
    pub fn is_within_limits(&self) -> bool {
        self.length as usize <= MAX_FRAME
            && u64::from(self.start) + u64::from(self.size) <= MAX_OBJECT as u64
            && self.base.is_none_or(|base| (1..=MAX_DELTA_DEPTH).contains(&base.depth))
    }
}

/// The rows for a pack's directory, in the order of the pack. They all get `pack` as their pack.
pub(crate) fn rows_of(blocks: &[Block], pack: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut offset = 0u32;
    for Block { length, base, members } in blocks {
        let mut start = 0u32;
        for &Member { id, kind, size } in members {
            rows.push(Row { id, pack, offset, length: *length, start, size, kind, base: *base });
            start = start.saturating_add(size);
        }
        offset = offset.saturating_add(*length);
    }
    rows
}
