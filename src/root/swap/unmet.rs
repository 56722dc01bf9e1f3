//! What a target's filesystem cannot hold. A restore names it and goes on, and does nothing more at a refused path.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::base::path::RelPath;
use crate::base::threads::lock;

/// Something about a path that the target could not hold. Until the swap, a staged file is known by the number of
/// its step instead of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Unmet<At = RelPath> {
    pub path: At,
    pub what: Limitation,
}

/// What a target could not hold. `Display` gives words for the user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Limitation {
    /// The name differs from one beside it only in case, or in another way that the filesystem ignores.
    NameTaken,
    /// The name has a character or a length that the filesystem does not allow.
    BadName,
    /// The filesystem has no files of this size.
    TooLarge,
    /// Anything else, such as an owner or a kind of file. No logic depends on which, so it is given in words.
    Other(String),
}

impl Limitation {
    fn is_refused_name(&self) -> bool {
        matches!(self, Self::NameTaken | Self::BadName)
    }

    /// The bytes that it holds on the heap.
    pub(in crate::root) fn heap_size(&self) -> usize {
        match self {
            Self::Other(words) => words.len(),
            Self::NameTaken | Self::BadName | Self::TooLarge => 0,
        }
    }
}

impl fmt::Display for Limitation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NameTaken => "the name, so it is left out (the target takes it for another that is there)",
            Self::BadName => "the name, so it is left out (the target does not allow it)",
            Self::TooLarge => "a file of this size, so it is left out",
            Self::Other(words) => words,
        })
    }
}

impl Unmet {
    /// Drops what was said of a staged file whose name, or whose directory's, was then refused.
    pub(crate) fn without_left_out(mut unmet: Vec<Self>) -> Vec<Self> {
        let refused = Refused::default();
        for one in &unmet {
            if one.what.is_refused_name() {
                refused.insert(&one.path);
            }
        }
        unmet.retain(|one| one.what.is_refused_name() || !refused.covers(&one.path));
        unmet
    }
}

/// The paths that the target refused. Nothing more is done at or beneath them: where case is
/// ignored, that would be done to another file.
#[derive(Default)]
pub(crate) struct Refused {
    paths: Mutex<BTreeSet<RelPath>>,
    /// Every thread asks about every file, and nearly always there are none.
    may_have_any: AtomicBool,
}

impl Refused {
    pub fn covers(&self, path: &RelPath) -> bool {
        if !self.may_have_any.load(Ordering::SeqCst) {
            return false;
        }
        // No refused path lies beneath another, so only the nearest before `path` can be its ancestor.
        lock(&self.paths).range(..=path).next_back().is_some_and(|refused| path.starts_with(refused))
    }

    /// Returns whether the path was not refused before.
    pub fn insert(&self, path: &RelPath) -> bool {
        self.may_have_any.store(true, Ordering::SeqCst);
        lock(&self.paths).insert(path.clone())
    }

    pub fn clear(&self) {
        lock(&self.paths).clear();
    }

    pub fn paths(&self) -> Vec<RelPath> {
        lock(&self.paths).iter().cloned().collect()
    }
}
