//! What a target's filesystem cannot hold. A restore names it and goes on, and does nothing more at a refused path.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::base::path::RelPath;
use crate::base::threads::lock;

/// Something about a path that the target could not hold. Until the swap, a staged file is known by the number of
/// its step instead of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Unmet<At = RelPath> {
    pub path: At,
    /// What it could not hold, in words for the user.
    pub what: String,
}

impl Unmet {
    /// For a name that differs from one beside it only in case, or in another way that the filesystem ignores.
    pub(crate) const NAME_TAKEN: &str = "the name, so it is left out (the target takes it for another that is there)";

    /// For a name with a character or a length that the filesystem does not allow.
    pub(crate) const BAD_NAME: &str = "the name, so it is left out (the target does not allow it)";

    pub(super) const TOO_LARGE: &str = "a file of this size, so it is left out";

    /// Drops what was said of a staged file whose name, or whose directory's, was then refused.
    pub(crate) fn without_left_out(mut unmet: Vec<Self>) -> Vec<Self> {
        let refused = Refused::default();
        for one in &unmet {
            if one.is_refused_name() {
                refused.insert(&one.path);
            }
        }
        unmet.retain(|one| one.is_refused_name() || !refused.covers(&one.path));
        unmet
    }

    fn is_refused_name(&self) -> bool {
        [Self::NAME_TAKEN, Self::BAD_NAME].contains(&self.what.as_str())
    }
}

/// The paths that the target refused. Nothing more is done at or beneath them: where case is
/// ignored, that would be done to another file.
#[derive(Default)]
pub(crate) struct Refused(Mutex<BTreeSet<RelPath>>);

impl Refused {
    pub fn covers(&self, path: &RelPath) -> bool {
        // No refused path lies beneath another, so only the nearest before `path` can be its ancestor.
        lock(&self.0).range(..=path).next_back().is_some_and(|refused| path.starts_with(refused))
    }

    /// Returns whether the path was not refused before.
    pub fn insert(&self, path: &RelPath) -> bool {
        lock(&self.0).insert(path.clone())
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn paths(&self) -> Vec<RelPath> {
        lock(&self.0).iter().cloned().collect()
    }
}
