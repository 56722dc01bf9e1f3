//! What forget, gc, verify and repair found and did.

use std::fmt;

use serde::Serialize;

use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::base::text::{count, some_of};
use crate::format::Label;
use crate::maintain;
use crate::snapshot::KeepReason;

/// A snapshot, and why a policy keeps it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JudgedSnapshot {
    /// The snapshot.
    #[serde(flatten)]
    pub snapshot: SnapshotInfo,
    /// With none, it is to be forgotten.
    pub reasons: Vec<KeepReason>,
}

/// The snapshots that were taken off the list, or would be.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ForgetReport {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// In the order of their commits.
    pub forgotten: Vec<SnapshotInfo>,
    /// What the policy keeps. It is empty if snapshots were named instead.
    pub kept: Vec<JudgedSnapshot>,
    /// The history, as `NAME@HOST`. Not in JSON.
    #[serde(skip)]
    pub history: String,
    /// All snapshots that were judged or named, in the order of their commits. Not in JSON.
    #[serde(skip)]
    pub plan: Vec<JudgedSnapshot>,
}

/// What gc freed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Collected {
    /// Deleted, less written.
    pub freed_bytes: u64,
    /// How many of the store's files were deleted.
    pub deleted_files: u64,
    /// How many packs were written again without their waste.
    pub repacked_packs: u64,
    /// The bytes that took.
    pub written_bytes: u64,
    /// Dead bytes that are still in packs, and not worth a rewrite.
    pub waste_bytes: u64,
    /// The bytes in uncommitted files that are under a day old.
    pub spared_bytes: u64,
}

impl Collected {
    pub(crate) fn of(collected: &maintain::Collected) -> Self {
        Self {
            freed_bytes: collected.freed_bytes,
            deleted_files: collected.deleted_files,
            repacked_packs: collected.repacked_packs,
            written_bytes: collected.written_bytes,
            waste_bytes: collected.waste_bytes,
            spared_bytes: collected.spared_bytes,
        }
    }
}

/// A run of gc.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GcReport {
    /// What it freed, or an estimate of what it would.
    #[serde(flatten)]
    pub collected: Collected,
    /// Whether nothing was changed.
    pub dry_run: bool,
}

/// A file of the store that is missing or wrong. `Display` gives a sentence.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DamagedFile {
    /// As the store names it.
    pub file: String,
    /// What is wrong with it.
    pub problem: String,
}

impl DamagedFile {
    fn of(damaged: &maintain::DamagedFile) -> Self {
        Self { file: damaged.file.clone(), problem: damaged.problem.clone() }
    }
}

impl fmt::Display for DamagedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.file, self.problem)
    }
}

/// A snapshot that cannot be restored whole. `Display` gives a sentence.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AffectedSnapshot {
    /// The source that it is of.
    pub source: Label,
    /// The host that the store files it under.
    pub host: Label,
    /// `None` unless it is an ordinary snapshot.
    pub version: Option<u64>,
    /// A selector that picks it.
    pub selector: String,
    /// Its id.
    pub id: String,
    /// Files, and directories whose entries are lost. The root stands for the whole snapshot.
    pub paths: Vec<RelPath>,
    /// More than `paths` holds, if there are very many.
    pub path_count: u64,
}

impl AffectedSnapshot {
    fn of(affected: &maintain::Affected) -> Self {
        let maintain::Affected { source, host, version, selector, id, paths, path_count } = affected.clone();
        Self { source, host, version, selector, id, paths, path_count }
    }
}

impl fmt::Display for AffectedSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, host, selector, paths, path_count, .. } = self;
        if *path_count == 1 && paths.iter().all(RelPath::is_root) {
            return write!(f, "{source}@{host} {selector} cannot be read at all");
        }
        write!(f, "{source}@{host} {selector} has lost {}: {}", count(*path_count, "path"), some_of(paths))
    }
}

/// What a check of the store found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verified {
    /// How many bytes of the store were read.
    pub read_bytes: u64,
    /// How many snapshots were followed down to their chunks.
    pub snapshots: u64,
    /// The store's files that are missing or wrong.
    pub damaged_files: Vec<DamagedFile>,
    /// What that damage costs.
    pub affected: Vec<AffectedSnapshot>,
    /// Why the damaged packs could not be marked as such, if they could not.
    pub not_recorded: Option<String>,
    /// How many of the files that were read lack their parity or their second copy. That is no damage, and a repair
    /// or the nightly job adds those.
    pub unprotected_files: u64,
    /// Whether no damage was found.
    pub sound: bool,
}

impl Verified {
    pub(crate) fn of(verified: &maintain::Verified) -> Self {
        Self {
            read_bytes: verified.read_bytes,
            snapshots: verified.snapshots,
            damaged_files: verified.damaged_files.iter().map(DamagedFile::of).collect(),
            affected: verified.affected.iter().map(AffectedSnapshot::of).collect(),
            not_recorded: verified.not_recorded.clone(),
            unprotected_files: verified.unprotected_files,
            sound: verified.is_sound(),
        }
    }
}

/// A run of verify.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VerifyReport {
    /// What it found.
    #[serde(flatten)]
    pub verified: Verified,
    /// The damage in one sentence. If there is any, the command exits with 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// A run of repair.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RepairReport {
    /// What was wrong at the start.
    pub damaged_files: Vec<DamagedFile>,
    /// How many objects were stored again from this store's own files.
    pub recovered_objects: u64,
    /// How many were fetched from the other store.
    pub fetched_objects: u64,
    /// The snapshots that no log entry named, each as its source and its selector.
    pub salvaged: Vec<String>,
    /// Those that were not salvaged because they hold a path that a rewrite has taken out, each as its source, its id
    /// and its time.
    pub withheld: Vec<String>,
    /// The rewrites that no log entry recorded and that were done again, each as its source and its patterns.
    pub redone_rewrites: Vec<String>,
    /// How many packs got parity.
    pub protected_packs: u64,
    /// What is still damaged at the end.
    pub affected: Vec<AffectedSnapshot>,
}

impl RepairReport {
    /// Whether every listed snapshot is whole now. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.affected.is_empty()
    }

    pub(crate) fn of(repaired: maintain::Repaired) -> Self {
        Self {
            damaged_files: repaired.damaged_files.iter().map(DamagedFile::of).collect(),
            recovered_objects: repaired.recovered_objects,
            fetched_objects: repaired.fetched_objects,
            affected: repaired.affected.iter().map(AffectedSnapshot::of).collect(),
            salvaged: repaired.salvaged,
            withheld: repaired.withheld,
            redone_rewrites: repaired.redone_rewrites,
            protected_packs: repaired.protected_packs,
        }
    }
}
