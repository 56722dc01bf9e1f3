//! What takes the space. Stored bytes are estimates: objects are compressed together, and each counts for its share.

use jiff::Timestamp;
use serde::Serialize;

use super::entry::{EntryInfo, EntryType};
use super::snapshot::SnapshotInfo;
use crate::base::path::RelPath;

/// The space that a directory takes, in one snapshot and over time.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// The snapshot that is looked at. Later ones count only in `forgetting`.
    pub snapshot: SnapshotInfo,
    /// The directory as a whole.
    pub total: PathUsage,
    /// All that is or was in it, with the most stored bytes first. What several share counts for the first that had it.
    pub entries: Vec<PathUsage>,
    /// The ten largest files anywhere beneath it, the largest first.
    pub largest: Vec<EntryInfo>,
    /// Each snapshot of the history, oldest first. It is about whole snapshots, whatever the directory.
    pub forgetting: Vec<Freed>,
    /// Whether all could be counted, which damage prevents.
    pub complete: bool,
}

impl Usage {
    /// Whether everything could be counted. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.complete
    }
}

/// The space that a path takes, with all beneath it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PathUsage {
    /// Relative to the root.
    pub path: RelPath,
    /// What it is in the snapshot, or what it last was.
    #[serde(rename = "type")]
    pub entry_type: EntryType,
    /// Whether only earlier snapshots have it.
    pub deleted: bool,
    /// How many entries are not directories, in the snapshot.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// The bytes of the store that it needs in the snapshot.
    pub stored_bytes: u64,
    /// The bytes of the store that it needs in the snapshot and all earlier ones.
    pub stored_bytes_over_time: u64,
    /// How much of that came in the 30 days up to the snapshot.
    pub recent_bytes: u64,
    /// Each snapshot in which it added anything to the store, oldest first.
    pub growth: Vec<Growth>,
}

/// What a path added to the store in one snapshot.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Growth {
    /// The snapshot, as a selector.
    pub version: String,
    /// When it was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub created: Timestamp,
    /// The stored bytes that no earlier one needs.
    pub added_bytes: u64,
}

/// What a full gc would free once a snapshot is forgotten. What any other history or a safety snapshot needs stays.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Freed {
    /// The snapshot, as a selector.
    pub version: String,
    /// When it was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub created: Timestamp,
    /// If it alone is forgotten.
    pub alone_bytes: u64,
    /// If it and all before it are.
    pub with_older_bytes: u64,
}
