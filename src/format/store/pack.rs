//! A pack: one frame for each block, then a frame with the directory, then the length of that frame.
//!
//! The directory is a list of [`Block`]s in the order of the file. It makes a pack readable without the index.

use serde::{Deserialize, Serialize};

use crate::format::{ObjectId, ObjectKind};

/// The longest chain of deltas. It bounds how many blocks are decoded to read one object.
pub(crate) const MAX_DELTA_DEPTH: u8 = 8;

/// Offsets in a pack have 32 bits.
pub(crate) const MAX_PACK_SIZE: u64 = u32::MAX as u64;

/// What a delta is decoded against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Base {
    pub id: ObjectId,
    /// The depth of the delta itself, from 1. The base must be present at a smaller depth.
    pub depth: u8,
}

/// One object in a block. The block's content is its members' bytes, one after the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub size: u32,
}

/// Objects that are compressed and sealed together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Block {
    /// The length of the sealed frame.
    pub length: u32,
    /// Set if the block is a delta, which has exactly one member.
    pub base: Option<Base>,
    pub members: Vec<Member>,
}
