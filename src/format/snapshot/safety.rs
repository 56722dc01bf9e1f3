//! The scope of a safety snapshot: the paths that it speaks for, and what an undo has to know about settings files.
//!
//! A scope is stored like the content of a file. Each path is followed by [`PATH_END`]. If there are notes,
//! [`NOTES_START`] and one record with a `BTreeMap<RelPath, Note>` come after the last path.

use serde::{Deserialize, Serialize};

/// No path holds this byte.
pub(crate) const PATH_END: u8 = 0;

/// No path begins with this byte.
pub(crate) const NOTES_START: u8 = b'/';

/// The most that a scope may take. Its paths are all held in memory, so a crafted one has to be bounded.
pub(crate) const MAX_SCOPE: u64 = 1 << 30;

/// What a restore did to a settings file, beyond changing its accepted keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    /// Keys were merged into it, and these edits give it back its layout.
    Merged(Vec<Edit>),
    /// It was moved aside whole, to a name that has this aside number in it.
    SetAside(u32),
    /// An undo replaced it by a malformed file that had been set aside.
    Unmended,
}

/// One change to a file, counted from its end: `old` stood where `new_length` bytes do now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// The bytes between the change and the end of the file.
    pub bytes_after: usize,
    pub new_length: usize,
    pub old: Vec<u8>,
}
