//! A file's bytes, as a row of chunks, holes and further lists. Each extent has its size, so a reader can seek.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::format::ObjectId;

/// How many lists may lie inside one another. No real file comes near it; it bounds the recursion of a reader.
pub(crate) const MAX_LIST_DEPTH: usize = 8;

/// A file's bytes, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Content(pub Vec<Extent>);

/// A stretch of a file, with its length in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Extent {
    Chunk(ObjectId, u64),
    Hole(u64),
    /// An object that holds further extents, as a [`Content`].
    List(ObjectId, u64),
}

impl Extent {
    pub fn size(&self) -> u64 {
        match self {
            Self::Chunk(_, size) | Self::Hole(size) | Self::List(_, size) => *size,
        }
    }

    pub fn id(&self) -> Option<ObjectId> {
        match self {
            Self::Chunk(id, _) | Self::List(id, _) => Some(*id),
            Self::Hole(_) => None,
        }
    }
}

impl Content {
    /// The sum saturates, because the sizes in a crafted store may overflow.
    pub fn size(&self) -> u64 {
        self.0.iter().map(Extent::size).fold(0, u64::saturating_add)
    }

    /// Whether it can be the list that stands for `size` bytes. Nothing in a list is empty, so the work of reading
    /// one is bounded by its size.
    pub fn is_list_of(&self, size: u64) -> bool {
        self.size() == size && !self.0.is_empty() && self.0.iter().all(|extent| extent.size() > 0)
    }
}

/// Refuses a list that lies inside `depth` others, if they are too many.
pub(crate) fn check_list_depth(depth: usize) -> Result<()> {
    if depth < MAX_LIST_DEPTH { Ok(()) } else { Err(Error::damaged("a file's chunk lists are nested too deeply")) }
}
