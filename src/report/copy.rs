//! Snapshots that went to another store or into an archive.

use serde::Serialize;

use super::paths::PathReason;
use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::format::Label;
use crate::transfer::Sent;

/// What was copied of one source's history on one host.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CopiedHistory {
    /// The source.
    pub source: Label,
    /// The host that the destination files it under.
    pub host: Label,
    /// The versions that were copied, lowest first.
    pub snapshots: Vec<u64>,
    /// What the destination has grown by.
    pub bytes: u64,
    /// The versions that were there already and got a later edit, or whose name went to another snapshot.
    pub edited: Vec<u64>,
    /// The versions that were not copied, because the destination has had them and has forgotten them. Not in JSON.
    #[serde(skip)]
    pub forgotten_there: Vec<u64>,
}

impl CopiedHistory {
    pub(crate) fn new(sent: Sent, forgotten_there: Vec<u64>) -> Self {
        let Sent { source, host, snapshots, bytes, edited, .. } = sent;
        Self { source, host, snapshots, bytes, edited, forgotten_there }
    }
}

/// A history that could not be copied, or damage at the destination.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CopyFailure {
    /// `None` if it is about the whole destination.
    pub source: Option<Label>,
    /// The host of that source.
    pub host: Option<Label>,
    /// What went wrong.
    pub error: Error,
}

/// A push or a pull.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CopyReport {
    /// The remote at the other end.
    pub remote: Label,
    /// Each history that is now up to date.
    pub copied: Vec<CopiedHistory>,
    /// What went wrong without stopping the rest. If there is anything, the command exits with 1.
    pub failed: Vec<CopyFailure>,
    /// The first of those errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The address of the store that was copied from, safe to print on a terminal. Not in JSON.
    #[serde(skip)]
    pub from: String,
}

/// A snapshot that was written as a tar archive.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ExportReport {
    /// How many members are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// The outermost secret paths, whether they were written or omitted.
    pub secrets: Vec<RelPath>,
    /// The settings files that hold only their accepted keys.
    pub keys_only: Vec<RelPath>,
    /// The snapshot's gaps.
    pub gaps: Vec<PathReason>,
    /// The snapshot.
    pub snapshot: SnapshotInfo,
    /// Whether `secrets` were left out of the archive.
    pub secrets_omitted: bool,
}

impl ExportReport {
    /// Whether the snapshot has no gap. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }
}
