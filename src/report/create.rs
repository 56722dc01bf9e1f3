//! What a create or an import saved, or would save.

use std::path::PathBuf;

use serde::Serialize;

use super::paths::PathReason;
use super::setup::SourceInfo;
use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::format::Label;

/// A snapshot that has just been made.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CreateReport {
    /// The new snapshot.
    #[serde(flatten)]
    pub snapshot: SnapshotInfo,
    /// All that is not in the snapshot: first what the rules left out, and then `not_saved`.
    pub left_out: Vec<PathReason>,
    /// What the rules would keep, and was not saved.
    pub not_saved: Vec<PathReason>,
    /// A sentence for each problem, safe to print on a terminal.
    pub warnings: Vec<String>,
    /// Which of the manifest's required and optional paths the snapshot has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<RelPath>,
    /// Present if nothing had changed, so that no snapshot was made and this is the latest one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, schemars(default))]
    pub unchanged: bool,
    /// Those of `left_out` that the manifest does not know of. Not in JSON.
    #[serde(skip)]
    pub undeclared: Vec<RelPath>,
    /// What is in the snapshot and may be wrong or incomplete, such as a file that kept changing while it was read.
    /// Not in JSON.
    #[serde(skip)]
    pub doubtful: Vec<PathReason>,
    /// What the manifest has to say about the paths that it leaves out. Not in JSON.
    #[serde(skip)]
    pub remarks: Vec<String>,
    /// The source, if this call added it to the config. Not in JSON.
    #[serde(skip)]
    pub added_source: Option<SourceInfo>,
    #[serde(skip)]
    pub(crate) is_complete: bool,
}

impl CreateReport {
    /// Whether all that belongs in the snapshot is in it as it should be. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The part of `left_out` that the rules left out on purpose.
    pub fn left_out_by_rules(&self) -> &[PathReason] {
        &self.left_out[..self.left_out.len().saturating_sub(self.not_saved.len())]
    }
}

/// The snapshots of several sources.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SeveralCreated {
    /// In the order in which they were asked for.
    pub saved: Vec<CreateReport>,
    /// The sources that have no new snapshot. If there are any, the command exits with 1.
    pub failed: Vec<SourceFailure>,
}

/// Why one of several sources was not saved, or not restored.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SourceFailure {
    /// The source.
    pub source: Label,
    /// What stood in the way.
    pub error: Error,
}

/// What a create would save.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CreatePreview {
    /// The source's name, or the one that a directory would get.
    pub source: Label,
    /// Always true.
    pub dry_run: bool,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// Each of those.
    pub paths: Vec<RelPath>,
    /// What the rules leave out.
    pub left_out: Vec<PathReason>,
    /// A sentence for each piece of the source's state that lies outside the root, safe to print on a terminal.
    pub warnings: Vec<String>,
    /// Those of these places that could become other roots of the source. Not in JSON.
    #[serde(skip)]
    pub coverable: Vec<PathBuf>,
    /// What cannot be read. Not in JSON.
    #[serde(skip)]
    pub unreadable: Vec<PathReason>,
    /// What the manifest has to say about the paths that it leaves out. Not in JSON.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

impl CreatePreview {
    /// Whether the snapshot would have no gap, as far as can be told without reading the files.
    pub fn is_complete(&self) -> bool {
        self.unreadable.is_empty() && self.warnings.is_empty()
    }
}
