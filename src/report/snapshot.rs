//! A snapshot as a store lists it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_bytes::ByteBuf;

use super::checkpoints::Changes;
use super::paths::lossy_if_any;
use crate::format::snapshot::Record;
use crate::format::store::{Listing, Version};
use crate::format::{HistoryId, Label};

/// So many digits of an id tell it from all others in a history.
const SHORT_ID: usize = 12;

/// How a snapshot came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SnapshotKind {
    /// It was created or imported, and has a version such as `v3`.
    Snapshot,
    /// It holds what a restore displaced, and has a version such as `u3`.
    Safety,
    /// A repair found it after its log entry was lost. It has no version.
    Salvaged,
}

/// One snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// The source that it is of.
    pub source: Label,
    /// The host that the store files it under.
    pub host: Label,
    /// It counts from 1 for each source, host and kind.
    pub version: Option<u64>,
    /// How it came to be.
    pub kind: SnapshotKind,
    /// The name that the user gave it.
    pub name: Option<Label>,
    /// What the user said about it.
    pub message: Option<String>,
    /// Its tags, in order.
    pub tags: Vec<Label>,
    /// When it was begun, by the clock of its host.
    #[cfg_attr(test, schemars(with = "String"))]
    pub created: Timestamp,
    /// 64 hexadecimal digits, the same in every store of one format, until it is rewritten. It works as a selector.
    pub id: String,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// What it added to the store.
    pub added_bytes: u64,
    /// How many things that belong in it could not be saved.
    pub gaps: u64,
    /// It is an import that is dated before the snapshot that was the latest, and which stays so. Not in JSON.
    #[serde(skip)]
    pub backdated: bool,
    /// It is a project's checkpoint, whose version reads `c3`. Not in JSON.
    #[serde(skip)]
    pub is_checkpoint: bool,
}

impl SnapshotInfo {
    pub(crate) fn new(source: &HistoryId, listing: &Listing) -> Self {
        let (kind, version) = match listing.version {
            Version::Saved(number) => (SnapshotKind::Snapshot, Some(number)),
            Version::Safety(number) => (SnapshotKind::Safety, Some(number)),
            Version::Salvaged => (SnapshotKind::Salvaged, None),
        };
        Self {
            source: source.name.clone(),
            host: source.host.clone(),
            version,
            kind,
            name: listing.name.clone(),
            message: listing.fields.get(&Listing::MESSAGE),
            tags: listing.tags().into_iter().collect(),
            created: listing.created.timestamp(),
            id: listing.id.to_string(),
            files: listing.files,
            bytes: listing.bytes,
            added_bytes: listing.added_bytes,
            gaps: listing.gaps,
            backdated: listing.backdated,
            is_checkpoint: listing.checkpoint().is_some(),
        }
    }

    pub(crate) fn of(snapshot: &crate::snapshot::Snapshot) -> Self {
        Self::new(&snapshot.source, &snapshot.listing)
    }

    /// Its version as users see it: `v3`, `c3`, `u3` or `salvaged`.
    pub fn version_text(&self) -> String {
        let version = match (self.kind, self.version) {
            (SnapshotKind::Snapshot, Some(number)) if self.is_checkpoint => return format!("c{number}"),
            (SnapshotKind::Snapshot, Some(number)) => Version::Saved(number),
            (SnapshotKind::Safety, Some(number)) => Version::Safety(number),
            _ => Version::Salvaged,
        };
        version.to_string()
    }

    /// What selects it in its history: its version or, as a salvaged one has none, the start of its id.
    pub fn selector_text(&self) -> String {
        if self.kind == SnapshotKind::Salvaged { self.id.chars().take(SHORT_ID).collect() } else { self.version_text() }
    }
}

/// One snapshot, with what only its record says.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SnapshotDetails {
    /// The snapshot.
    #[serde(flatten)]
    pub snapshot: SnapshotInfo,
    /// The directory that it was made from; `None` for an import, and for one that was made in a store of format 1.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub root: Option<PathBuf>,
    /// The home of the user who made it, if its root was on their machine.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub home: Option<PathBuf>,
    /// That home with its links followed, if that is another path.
    #[serde(skip)]
    pub(crate) real_home: Option<PathBuf>,
    /// The patterns that rewrites have taken out of it.
    pub taken_out: Vec<String>,
}

impl SnapshotDetails {
    pub(crate) fn of(snapshot: &crate::snapshot::Snapshot) -> Self {
        let path =
            |field| snapshot.record.fields.get(field).map(|bytes: ByteBuf| OsString::from_vec(bytes.into_vec()).into());
        Self {
            snapshot: SnapshotInfo::of(snapshot),
            root: path(&Record::ROOT),
            home: path(&Record::HOME),
            real_home: path(&Record::REAL_HOME),
            taken_out: snapshot.listing.fields.get(&Listing::TAKEN_OUT).unwrap_or_default(),
        }
    }
}

/// The snapshots in a store. As JSON it is the array `snapshots`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[serde(transparent)]
pub struct SnapshotList {
    /// Oldest first. Those of one source and host stand in the order of their commits, whatever the clock said.
    pub snapshots: Vec<SnapshotInfo>,
    /// The latest snapshot of each listed source of this machine that has had none for more than a night. Not in JSON.
    #[serde(skip)]
    pub overdue: Vec<SnapshotInfo>,
    /// If one history is listed, the other hosts' histories of the same name, each as `NAME@HOST`. Not in JSON.
    #[serde(skip)]
    pub namesakes: Vec<String>,
}

/// Some of a source's snapshots, with what changed in each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceTimeline {
    /// The oldest comes first.
    pub steps: Vec<SourceStep>,
    /// How many snapshots it has, shown or not. Safety snapshots do not count.
    pub total: usize,
}

/// A snapshot, and how it differs from the one before.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceStep {
    /// The snapshot.
    pub snapshot: SnapshotInfo,
    /// The one before it, as a selector.
    pub previous: Option<String>,
    /// `None` for the first, and where damage hides them.
    pub changes: Option<Changes>,
}
