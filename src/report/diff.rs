//! What differs between two states of a source, and when a path changed.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::entry::EntryInfo;
use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::browse::{DiffRow, Difference, DifferenceKind, Patch, side_by_side};
use crate::manifest;

/// How a path differs. `Display` gives the word that JSON has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// Only the newer side has it.
    Added,
    /// Only the older side has it.
    Removed,
    /// Its content or its type differs.
    Changed,
    /// The mode, the owner, extended attributes or hard links differ, and the content does not.
    Attributes,
    /// Only the time of something other than a directory differs.
    Touched,
    /// One side could not read it, so nothing is known.
    Unreadable,
    /// The snapshot has it, and the live root's rules now leave it out.
    Excluded,
}

impl ChangeKind {
    pub(crate) fn of(kind: DifferenceKind) -> Self {
        match kind {
            DifferenceKind::Added => Self::Added,
            DifferenceKind::Removed => Self::Removed,
            DifferenceKind::Changed => Self::Changed,
            DifferenceKind::Attributes => Self::Attributes,
            DifferenceKind::Touched => Self::Touched,
            DifferenceKind::Unreadable => Self::Unreadable,
            DifferenceKind::LeftOut => Self::Excluded,
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An accepted key of a settings file whose value differs.
///
/// A value may be as large as its file, so it is given as compact JSON text and never decoded.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KeyChange {
    /// The key, with `.` between the levels.
    pub key: String,
    /// The value before; `None` if it was unset.
    #[serde(serialize_with = "raw_json")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub old: Option<String>,
    /// The value after; `None` if it is unset.
    #[serde(serialize_with = "raw_json")]
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    pub new: Option<String>,
    /// The newer side has the key, with a value that the manifest does not accept. Not in JSON.
    #[serde(skip)]
    pub is_rejected: bool,
}

impl KeyChange {
    pub(crate) fn new(change: manifest::KeyChange, rejected: &[String]) -> Self {
        let manifest::KeyChange { key, old, new } = change;
        Self { is_rejected: rejected.contains(&key), key, old, new }
    }
}

fn raw_json<S: Serializer>(text: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    let value: Option<&RawValue> = text.as_deref().and_then(|text| serde_json::from_str(text).ok());
    value.serialize(to)
}

/// One path that differs.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Change {
    /// Relative to the root.
    pub path: RelPath,
    /// How it differs.
    pub change: ChangeKind,
    /// The path on the older side.
    pub old: Option<EntryInfo>,
    /// The path on the newer side.
    pub new: Option<EntryInfo>,
    /// If patches were asked for, a text file's hunks as in a unified diff, safe to print on a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// If patches were asked for, why this file has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_patch: Option<String>,
    /// For a settings file, the accepted keys that differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<KeyChange>>,
    /// Whether the extended attributes differ. Not in JSON.
    #[serde(skip)]
    pub xattrs_differ: bool,
    /// Whether the file has other names on only one side. Not in JSON.
    #[serde(skip)]
    pub hard_links_differ: bool,
}

impl Change {
    /// Whether the two sides are known to differ here. Of a path that could not be read, that is not known.
    pub fn is_certain(&self) -> bool {
        self.change != ChangeKind::Unreadable
    }

    /// The hunks of its patch, with the old lines and the new ones in two columns.
    pub fn side_by_side(&self) -> Vec<Vec<DiffRow>> {
        side_by_side(self.patch.as_deref().unwrap_or_default())
    }

    pub(crate) fn new(difference: Difference<'_>, patch: Option<Patch>) -> Self {
        let rejected = difference.rejected().to_vec();
        let Difference { path, kind, old, new, keys } = difference;
        let (patch, no_patch) = match patch {
            Some(Patch::Text(hunks)) => (Some(hunks), None),
            Some(Patch::NotShown(reason)) => (None, Some(reason)),
            None => (None, None),
        };
        let both = old.zip(new);
        Self {
            path: path.clone(),
            change: ChangeKind::of(kind),
            old: old.map(|entry| EntryInfo::new(path, entry)),
            new: new.map(|entry| EntryInfo::new(path, entry)),
            patch,
            no_patch,
            keys: keys.map(|keys| keys.into_iter().map(|key| KeyChange::new(key, &rejected)).collect()),
            xattrs_differ: both.is_some_and(|(old, new)| old.meta.xattrs != new.meta.xattrs),
            hard_links_differ: both.is_some_and(|(old, new)| old.link.is_some() != new.link.is_some()),
        }
    }
}

/// What differs between a snapshot and a later state.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Diff {
    /// The older side.
    pub from: SnapshotInfo,
    /// The newer side; `None` for the live root.
    pub to: Option<SnapshotInfo>,
    /// In path order.
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub(crate) is_complete: bool,
}

impl Diff {
    /// Whether every path could be read on both sides. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

/// A snapshot in which a path changed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Revision {
    /// The snapshot.
    #[serde(flatten)]
    pub snapshot: SnapshotInfo,
    /// How the path differs from the snapshot before.
    pub change: ChangeKind,
    /// `None` where the path was removed.
    pub entry: Option<EntryInfo>,
    /// If patches were asked for, what differs from the revision before, at the path and beneath it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// How many paths beneath it differ from the snapshot before. Not in JSON.
    #[serde(skip)]
    pub changed_beneath: u64,
    /// The snapshot's local time, with as many digits as it takes to select it in its history. Not in JSON.
    #[serde(skip)]
    pub local_time: String,
}

/// The snapshots in which a path changed. As JSON it is the array `revisions`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[serde(transparent)]
pub struct History {
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// Why some snapshots could not be looked at, if any could not. Not in JSON.
    #[serde(skip)]
    pub passed_over: Vec<Error>,
}

impl History {
    /// Whether every snapshot could be looked at. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.passed_over.is_empty()
    }
}
