//! What a snapshot says about one path.

use serde::{Deserialize, Serialize};

use super::content::Content;
use crate::base::path::RelPath;
use crate::format::{ObjectId, Time, Xattr};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub meta: Meta,
    pub node: Node,
    /// For each name of a hard-linked file, the first of those names.
    pub link: Option<RelPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Meta {
    pub mode: u16,
    /// The record has the names that go with the user and group ids.
    pub uid: u32,
    pub gid: u32,
    pub mtime: Time,
    /// Sorted by name.
    pub xattrs: Vec<Xattr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Node {
    File(Content, Form),
    Dir(ObjectId),
    Symlink(#[serde(with = "serde_bytes")] Vec<u8>),
    Fifo,
    CharDevice(u64),
    BlockDevice(u64),
    /// Something was here that could not be read, for this reason.
    Gap(String),
}

/// How a file's content relates to the file that it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    Plain,
    /// A consistent database. It needs no journal but those that the snapshot has beside it.
    Database,
    /// It kept changing while it was read.
    Unsteady,
    /// Only the accepted keys of a settings file, without those that broke their constraints.
    Keys {
        rejected: Vec<String>,
    },
}

impl Entry {
    pub fn tree(&self) -> Option<ObjectId> {
        if let Node::Dir(id) = self.node { Some(id) } else { None }
    }

    pub fn content(&self) -> Option<&Content> {
        if let Node::File(content, _) = &self.node { Some(content) } else { None }
    }

    pub fn is_dir(&self) -> bool {
        self.tree().is_some()
    }

    pub fn is_gap(&self) -> bool {
        matches!(self.node, Node::Gap(_))
    }

    /// The bytes in a file; zero for anything else.
    pub fn size(&self) -> u64 {
        self.content().map_or(0, Content::size)
    }

    /// A link has any mode. Linux gives it none, macOS one by the umask, and a restore sets neither.
    pub fn has_mode(&self, mode: u16) -> bool {
        self.meta.mode == mode || matches!(self.node, Node::Symlink(_))
    }

    /// Whether the two are the same kind of thing with the same bytes. Any two directories are.
    pub fn holds_the_same(&self, other: &Self) -> bool {
        match (&self.node, &other.node) {
            (Node::File(ours, _), Node::File(theirs, _)) => ours == theirs,
            (Node::Dir(_), Node::Dir(_)) => true,
            (ours, theirs) => ours == theirs,
        }
    }
}
