//! Paths with something to be said about each.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use crate::base::path::RelPath;
use crate::format::Label;
use crate::manifest::LeftOut;
use crate::root;
use crate::snapshot::in_snapshot;

/// A path that was left out, passed over or not saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PathReason {
    /// Relative to the root. Nothing beneath it is named again.
    pub path: RelPath,
    /// Why, in words for people.
    pub reason: String,
}

impl PathReason {
    pub(crate) fn list(paths: &[LeftOut]) -> Vec<Self> {
        Self::list_in(None, paths)
    }

    /// For paths in the root of this name.
    pub(crate) fn list_in(root: Option<&Label>, paths: &[LeftOut]) -> Vec<Self> {
        paths.iter().map(|one| Self { path: in_snapshot(root, &one.path), reason: one.reason.to_string() }).collect()
    }
}

/// Something about a restored path that the target could not hold, such as an owner or an extended attribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unmet {
    /// Relative to the root.
    pub path: RelPath,
    /// What could not be held, in words for people.
    pub what: String,
}

impl Unmet {
    pub(crate) fn list(unmet: &[root::Unmet]) -> Vec<Self> {
        unmet.iter().map(|one| Self { path: one.path.clone(), what: one.what.to_string() }).collect()
    }
}

/// A file that another program wrote during a restore. It is in no snapshot, so it was kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KeptFile {
    /// Where it was written, relative to the root.
    pub path: RelPath,
    /// Where it is now.
    pub now_at: RelPath,
}

impl KeptFile {
    pub(crate) fn list(kept: &[root::Kept]) -> Vec<Self> {
        kept.iter().map(|one| Self { path: one.path.clone(), now_at: one.now_at.clone() }).collect()
    }
}

impl fmt::Display for KeptFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        root::Kept { path: self.path.clone(), now_at: self.now_at.clone() }.fmt(f)
    }
}

/// JSON cannot hold a path that is not UTF-8, and that must not cost the whole document.
pub(super) fn lossy<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

pub(super) fn lossy_if_any<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}
