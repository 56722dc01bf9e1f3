//! A path that a snapshot or a restore passes over, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::path::RelPath;

/// A path that was passed over. If it is a directory, it stands for all that is beneath it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub path: RelPath,
    pub reason: Reason,
}

impl LeftOut {
    pub fn new(path: RelPath, reason: impl Into<Reason>) -> Self {
        Self { path, reason: reason.into() }
    }

    /// A path that cannot be restored or exported, because the snapshot has a gap there.
    pub fn gap(path: &RelPath, reason: &str) -> Self {
        Self::new(path.clone(), format!("not saved: {reason}"))
    }
}

/// Each reason that some decision depends on has a variant. The others are only ever shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Reason {
    /// No rule of the manifest matches the path.
    Undeclared,
    /// One of the user's exclude patterns matches it.
    Excluded,
    Socket,
    Other(String),
    /// git ignores it, in these words.
    Ignored(String),
    /// It is a file that is too large, in these words.
    TooLarge(String),
    /// In a project: it is a `.git` that a rewind leaves alone.
    Repository,
}

impl Reason {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Undeclared => "undeclared",
            Self::Excluded => "excluded",
            Self::Socket => "socket",
            Self::Repository => "the repository, with any later commits",
            Self::Other(words) | Self::Ignored(words) | Self::TooLarge(words) => words,
        }
    }
}

impl AsRef<[u8]> for Reason {
    fn as_ref(&self) -> &[u8] {
        self.as_str().as_bytes()
    }
}

impl From<String> for Reason {
    fn from(words: String) -> Self {
        Self::Other(words)
    }
}

impl From<&str> for Reason {
    fn from(words: &str) -> Self {
        Self::Other(words.to_owned())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
