//! One path of a snapshot.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::format::snapshot::{Entry, Form, Node};

/// What kind of thing a path is. `Display` gives the word that JSON has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryType {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
    /// Something that could not be read when the snapshot was made.
    Gap,
}

impl fmt::Display for EntryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a snapshot says about one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct EntryInfo {
    /// Relative to the root.
    pub path: RelPath,
    /// The exact bytes of a path that is not UTF-8, and that JSON therefore shows with escapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_hex: Option<String>,
    /// What kind of thing it is.
    #[serde(rename = "type")]
    pub entry_type: EntryType,
    /// A regular file's length, or else 0.
    pub size: u64,
    /// The permission, set-id and sticky bits. JSON has them as four octal digits.
    #[serde(serialize_with = "octal")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub mode: u16,
    /// The owner's number.
    pub uid: u32,
    /// The group's number.
    pub gid: u32,
    /// When it was last modified.
    #[cfg_attr(test, schemars(with = "String"))]
    pub modified: Timestamp,
    /// Where a symbolic link leads, safe to print on a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The same, exactly. Not in JSON.
    #[serde(skip)]
    pub target_path: Option<PathBuf>,
    /// What keeps it from being simply a copy of what was there, safe to print on a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl EntryInfo {
    pub(crate) fn new(path: &RelPath, entry: &Entry) -> Self {
        let entry_type = match entry.node {
            Node::File(..) => EntryType::File,
            Node::Dir(_) => EntryType::Directory,
            Node::Symlink(_) => EntryType::Symlink,
            Node::Fifo => EntryType::Fifo,
            Node::CharDevice(_) => EntryType::CharDevice,
            Node::BlockDevice(_) => EntryType::BlockDevice,
            Node::Gap(_) => EntryType::Gap,
        };
        let note = match &entry.node {
            Node::Gap(reason) => Some(format!("not saved: {}", escape(reason))),
            Node::File(_, Form::Keys { .. }) => Some("accepted keys only".to_owned()),
            Node::File(_, Form::Unsteady) => Some("kept changing while it was read".to_owned()),
            _ => None,
        };
        let target = if let Node::Symlink(target) = &entry.node { Some(target) } else { None };
        Self {
            path: path.clone(),
            path_hex: Self::hex_unless_text(path),
            entry_type,
            size: entry.size(),
            mode: entry.meta.mode,
            uid: entry.meta.uid,
            gid: entry.meta.gid,
            modified: entry.meta.mtime.timestamp(),
            target: target.map(escape),
            target_path: target.map(|target| OsStr::from_bytes(target).into()),
            note,
        }
    }

    pub(crate) fn hex_unless_text(path: &RelPath) -> Option<String> {
        let bytes = path.bytes();
        if str::from_utf8(&bytes).is_ok() { None } else { Some(hex::encode(&bytes)) }
    }
}

fn octal<S: Serializer>(mode: &u16, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{mode:04o}"))
}

/// A text file of a snapshot.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileText {
    /// The file.
    #[serde(flatten)]
    pub entry: EntryInfo,
    /// All of its text.
    pub content: String,
}
