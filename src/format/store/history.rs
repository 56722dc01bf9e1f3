//! A source's snapshots as the log lists them. A version is never given twice, even after its snapshot is forgotten.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format::{Label, ObjectId, Time};

/// A snapshot's number in its history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Version {
    /// `v1`, `v2`, ...
    Saved(u64),
    /// `u1`, `u2`, ...: what a restore displaced.
    Safety(u64),
    /// Found by repair after its log entry was lost.
    Salvaged,
}

impl Version {
    pub fn is_safety(self) -> bool {
        matches!(self, Self::Safety(_))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saved(number) => f.pad(&format!("v{number}")),
            Self::Safety(number) => f.pad(&format!("u{number}")),
            Self::Salvaged => f.pad("salvaged"),
        }
    }
}

/// What the log says of a snapshot, which is enough to list it. The rest is in its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// The id of the record.
    pub id: ObjectId,
    pub version: Version,
    pub name: Option<Label>,
    pub created: Time,
    pub files: u64,
    pub bytes: u64,
    /// The size of the packs and segments that were written for it.
    pub added_bytes: u64,
    /// How many paths belong in the snapshot and were not saved.
    pub gaps: u64,
    /// An import that is dated before the previous snapshot. It does not count as the latest one.
    pub backdated: bool,
}

/// The snapshots of one source on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    /// The highest version ever given to an ordinary snapshot.
    pub last_saved: u64,
    /// The snapshot that `last_saved` was given to, if that is known.
    pub last_saved_id: Option<ObjectId>,
    /// The highest version ever given to a safety snapshot.
    pub last_safety: u64,
    /// The id of the history's first version, in whichever store that was made. It tells apart two unrelated
    /// histories that have the same name.
    pub first_id: Option<ObjectId>,
    /// In commit order.
    pub snapshots: Vec<Listing>,
}

impl History {
    /// Keeps `version` and all below it from being given out. `id` is the snapshot that has it, if that is known.
    pub(super) fn reserve(&mut self, version: Version, id: Option<ObjectId>) {
        match version {
            Version::Saved(number) if number > self.last_saved => {
                self.last_saved = number;
                self.last_saved_id = id;
                self.first_id = self.first_id.or(id);
            }
            Version::Safety(number) => self.last_safety = self.last_safety.max(number),
            Version::Saved(_) | Version::Salvaged => {}
        }
    }
}
