//! What a rewrite takes out of snapshots, and where that is still to be found.

use serde::Serialize;

use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::format::Label;

/// A rewrite, or its plan.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RewriteReport {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The outermost paths that are taken out.
    pub paths: Vec<RelPath>,
    /// The snapshots that held any of them, in the order of their commits.
    pub rewritten: Vec<RewrittenSnapshot>,
    /// Hard links to those files, which no pattern matches. The same bytes stay under these names.
    pub other_names: Vec<RelPath>,
    /// Whether the source's rules still keep one of the paths, so that the next snapshot may save it again.
    pub still_saved: bool,
    /// The remotes that still hold such a path, or could not be asked.
    pub remotes: Vec<RemoteHolding>,
    /// The history, as `NAME@HOST`. Not in JSON.
    #[serde(skip)]
    pub history: String,
}

/// A snapshot that a rewrite changes.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RewrittenSnapshot {
    /// As it is now: in a plan it has its old id and size, and afterwards its new ones.
    #[serde(flatten)]
    pub snapshot: SnapshotInfo,
    /// How many entries are taken out, directories aside.
    pub removed_files: u64,
    /// The bytes in those.
    pub removed_bytes: u64,
}

/// A remote that a rewrite has not changed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RemoteHolding {
    /// Its name.
    pub remote: Label,
    /// How many of its snapshots hold a path that the patterns match; `None` if it could not be asked.
    pub snapshots: Option<u64>,
    /// Why it could not be asked.
    pub error: Option<Error>,
}
