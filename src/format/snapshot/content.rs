//! A file's bytes, as a row of chunks, holes and further lists. Each extent has its size, so a reader can seek.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::format::ObjectId;

/// How many lists may lie inside one another. No real file comes near it; it bounds the recursion of a reader.
pub(crate) const MAX_LIST_DEPTH: usize = 8;

/// A file's bytes, in order.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub(crate) struct Content(pub Vec<Extent>);

/// A very small file is the same whether its tree holds its bytes, or a chunk does as in format 1.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0[..], &other.0[..]) {
            ([Extent::Inline(bytes)], [Extent::Chunk(id, size)])
            | ([Extent::Chunk(id, size)], [Extent::Inline(bytes)]) => {
                bytes.len() as u64 == *size && ObjectId::of(bytes) == *id
            }
            (ours, theirs) => ours == theirs,
        }
    }
}

/// A stretch of a file, with its length in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Extent {
    Chunk(ObjectId, u64),
    Hole(u64),
    /// An object that holds further extents, as a [`Content`].
    List(ObjectId, u64),
    /// The bytes themselves. Only format 2 has this, and never in a list.
    Inline(#[serde(with = "serde_bytes")] Box<[u8]>),
}

impl Extent {
    pub fn size(&self) -> u64 {
        match self {
            Self::Chunk(_, size) | Self::Hole(size) | Self::List(_, size) => *size,
            Self::Inline(bytes) => bytes.len() as u64,
        }
    }

    pub fn id(&self) -> Option<ObjectId> {
        match self {
            Self::Chunk(id, _) | Self::List(id, _) => Some(*id),
            Self::Hole(_) | Self::Inline(_) => None,
        }
    }

    /// The hash of the file's bytes in this stretch, if it is a chunk or has them itself.
    pub fn hash_of_data(&self) -> Option<ObjectId> {
        match self {
            Self::Chunk(id, _) => Some(*id),
            Self::Inline(bytes) => Some(ObjectId::of(bytes)),
            Self::Hole(_) | Self::List(..) => None,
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
        let belongs = |extent: &Extent| extent.size() > 0 && !matches!(extent, Extent::Inline(_));
        self.size() == size && !self.0.is_empty() && self.0.iter().all(belongs)
    }
}

/// Refuses a list that lies inside `depth` others, if they are too many.
pub(crate) fn check_list_depth(depth: usize) -> Result<()> {
    if depth < MAX_LIST_DEPTH { Ok(()) } else { Err(Error::damaged("a file's chunk lists are nested too deeply")) }
}
