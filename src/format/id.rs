//! The names of objects and of the files that hold them. A name stands for the same bytes for ever.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The BLAKE3 hash of an object's plain bytes, the same in every store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ObjectId(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl ObjectId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The first eight bytes, as a number that sorts like the id.
    pub fn prefix(&self) -> u64 {
        leading_number(&self.0)
    }
}

fn leading_number(bytes: &[u8; 32]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|at| bytes[at]))
}

/// An id is a hash already, so a hash table needs only a part of it.
impl std::hash::Hash for ObjectId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.prefix());
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

/// What an object was stored as. It decides where the object is put, and nothing about its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum ObjectKind {
    Chunk,
    List,
    Tree,
    Record,
}

impl ObjectKind {
    pub const ALL: [Self; 4] = [Self::Chunk, Self::List, Self::Tree, Self::Record];

    /// Structure is all but the contents of files. It goes in packs of its own, which are small enough to be cached
    /// whole.
    pub fn is_structure(self) -> bool {
        self != Self::Chunk
    }
}

/// The folders whose files have a [`FileName`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folder {
    Packs,
    Index,
    /// A file in it has the name of the pack that it protects.
    Parity,
}

impl Folder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Packs => "packs",
            Self::Index => "index",
            Self::Parity => "parity",
        }
    }

    pub fn path(self, file: &FileName) -> String {
        format!("{}/{file}", self.name())
    }

    /// The file that a listed name stands for; `None` for anything that we did not make.
    pub fn parse(self, path: &str) -> Option<FileName> {
        let (seen, salt) = path.strip_prefix(self.name())?.strip_prefix('/')?.split_once('-')?;
        let file = FileName { seen: seen.parse().ok()?, salt: hex::FromHex::from_hex(salt).ok()? };
        (self.path(&file) == path).then_some(file)
    }
}

/// The name of a pack or a segment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FileName {
    /// The newest log number that its writer had seen.
    pub seen: u64,
    /// Makes the name unique, and the file's key with it.
    #[serde(with = "serde_bytes")]
    pub salt: [u8; 32],
}

impl FileName {
    /// The first eight bytes of the salt, as a number that is spread evenly over all files.
    pub fn salt_prefix(&self) -> u64 {
        leading_number(&self.salt)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.seen, hex::encode(self.salt))
    }
}

impl fmt::Debug for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.seen, hex::encode(&self.salt[..4]))
    }
}
