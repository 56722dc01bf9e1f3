//! One entry of a snapshot, as `ls`, `cat`, `diff` and `history` show it.

use jiff::Timestamp;
use serde::Serialize;

use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::snapshot::{Entry, Form, Node};

/// A path, with a slash after it if it is a directory's.
pub(crate) fn shown(path: &RelPath, entry: &Entry) -> String {
    format!("{path}{}", if entry.is_dir() { "/" } else { "" })
}

/// The word for an entry's type, and the letter that `ls -l` has for it.
pub(crate) fn type_of(entry: &Entry) -> (&'static str, char) {
    match entry.node {
        Node::File(..) => ("file", '-'),
        Node::Dir(_) => ("directory", 'd'),
        Node::Symlink(_) => ("symlink", 'l'),
        Node::Fifo => ("fifo", 'p'),
        Node::CharDevice(_) => ("char_device", 'c'),
        Node::BlockDevice(_) => ("block_device", 'b'),
        Node::Gap(_) => ("gap", '?'),
    }
}

/// What keeps an entry from being simply a copy of what was there.
pub(crate) fn caveat(entry: &Entry) -> Option<String> {
    match &entry.node {
        Node::Gap(reason) => Some(format!("not saved: {}", escape(reason))),
        Node::File(_, Form::Keys { .. }) => Some("accepted keys only".to_owned()),
        Node::File(_, Form::Unsteady) => Some("kept changing while it was read".to_owned()),
        _ => None,
    }
}

pub(crate) fn link_target(entry: &Entry) -> Option<String> {
    if let Node::Symlink(target) = &entry.node { Some(escape(target)) } else { None }
}

/// An entry in JSON.
#[derive(Serialize)]
pub(crate) struct Described {
    path: RelPath,
    /// The exact bytes of a path that is not UTF-8, and that `path` therefore shows with escapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    path_hex: Option<String>,
    r#type: &'static str,
    size: u64,
    mode: String,
    uid: u32,
    gid: u32,
    modified: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Described {
    pub fn new(path: &RelPath, entry: &Entry) -> Self {
        Self {
            path: path.clone(),
            path_hex: str::from_utf8(&path.bytes()).is_err().then(|| hex::encode(path.bytes())),
            r#type: type_of(entry).0,
            size: entry.size(),
            mode: format!("{:04o}", entry.meta.mode),
            uid: entry.meta.uid,
            gid: entry.meta.gid,
            modified: entry.meta.mtime.timestamp(),
            target: link_target(entry),
            note: caveat(entry),
        }
    }
}
