//! What a restore did, or would do.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::diff::KeyChange;
use super::paths::{KeptFile, PathReason, Unmet, lossy};
use super::setup::{RootInfo, SourceInfo};
use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::config::Source;
use crate::format::Label;
use crate::format::snapshot::Entry;
use crate::restore::{self, Item};
use crate::snapshot::{in_other_root, in_snapshot};

/// What a restore in place does to a path. `Display` gives the word that JSON has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// It is made.
    Add,
    /// It is replaced by the snapshot's.
    Change,
    /// It is removed.
    Remove,
    /// Only its attributes change.
    Attributes,
    /// Accepted keys change in this settings file, and no other byte of it.
    Keys,
    /// A settings file is moved aside for another.
    Replace,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One path that a restore in place changes.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PlannedChange {
    /// Relative to the root.
    pub path: RelPath,
    /// What is done to it.
    pub action: Action,
    /// For a settings file, the accepted keys that change.
    pub keys: Vec<KeyChange>,
    /// Present if a credential comes back with it, as far as the manifest knows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, schemars(default))]
    pub credential: bool,
    /// Present if code comes back with it, or a setting that can name a program, as far as the manifest knows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, schemars(default))]
    pub runs: bool,
    /// Whether it will be a directory or, if it is removed, is one. Not in JSON.
    #[serde(skip)]
    pub is_dir: bool,
}

impl PlannedChange {
    /// `None` for a directory of which only the time changes, which is not worth showing.
    pub(crate) fn of(item: &Item, root: &Source) -> Option<Self> {
        let (live, wanted) = item.entries();
        let (action, keys) = match &item.action {
            restore::Action::Add => (Action::Add, &[][..]),
            restore::Action::Change => (Action::Change, &[][..]),
            restore::Action::Remove => (Action::Remove, &[][..]),
            restore::Action::SetAttributes => (Action::Attributes, &[][..]),
            restore::Action::SetMtime => return None,
            restore::Action::Merge(keys) if live.is_some() => (Action::Keys, &keys[..]),
            restore::Action::Merge(keys) => (Action::Add, &keys[..]),
            restore::Action::ReplaceBroken(keys) => (Action::Replace, &keys[..]),
            restore::Action::Reinstate { .. } => (Action::Replace, &[][..]),
        };
        let brings_content = action != Action::Attributes && wanted.as_ref().is_some_and(|wanted| !wanted.is_dir());
        Some(Self {
            path: in_snapshot(root.root_name.as_ref(), &item.path),
            credential: brings_content && root.compiled.is_credential(&item.path),
            runs: brings_content && root.compiled.runs(&item.path),
            action,
            keys: keys.iter().map(|key| KeyChange::new(key.clone(), &[])).collect(),
            is_dir: wanted.as_ref().or(live.as_ref()).is_some_and(Entry::is_dir),
        })
    }
}

/// A restore in place or an undo: its plan and, once it has been carried out, how that went.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RestoreReport {
    /// The snapshot that is put back.
    pub snapshot: SnapshotInfo,
    /// The source whose root is changed.
    pub target: Label,
    /// That root.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub root: PathBuf,
    /// The source's other roots that the snapshot has something for. Their paths start with `.snapkeep-roots/NAME`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<RootInfo>,
    /// Whether only the plan was asked for.
    pub dry_run: bool,
    /// What the snapshot holds and the rules do not let the restore put back.
    pub not_restored: Vec<PathReason>,
    /// What is in the root, and is not the restore's to change.
    pub left_as_it_is: Vec<PathReason>,
    /// The snapshot's gaps among the selected paths, and what else of it could not be put back.
    pub gaps: Vec<PathReason>,
    /// What the root's filesystem or the user's rights could not hold.
    pub unmet: Vec<Unmet>,
    /// Files that other programs wrote meanwhile.
    pub kept: Vec<KeptFile>,
    /// The version of the safety snapshot, such as `u3`. Restoring that one undoes this restore.
    pub undo: Option<String>,
    /// What this machine's manifest advises after a restore, safe to print on a terminal. It is never from the store.
    pub advice: Option<String>,
    /// In path order.
    pub changes: Vec<PlannedChange>,
    /// Whether there is anything to do. With no `changes`, it is the times of directories. Not in JSON.
    #[serde(skip)]
    pub changes_root: bool,
    /// Whether it takes back a restore of this very source on this host. Not in JSON.
    #[serde(skip)]
    pub is_undo: bool,
    /// Whether the root is a project, so that it is a rewind or the undo of one. Not in JSON.
    #[serde(skip)]
    pub is_of_project: bool,
    /// The checkpoint overlaps a command, and so does not prove that what it lacks was absent. Not in JSON.
    #[serde(skip)]
    pub removes_nothing: bool,
    /// Whom the files will belong to, in words. Not in JSON.
    #[serde(skip)]
    pub owners: String,
    /// The other hosts' histories of the same name, each as `NAME@HOST`. Not in JSON.
    #[serde(skip)]
    pub namesakes: Vec<String>,
    /// The root is restored, but this kept its staging directory from being removed. Its next snapshot does that.
    /// Not in JSON.
    #[serde(skip)]
    pub untidy: Option<Error>,
    /// The source, if this call added it to the config. Not in JSON.
    #[serde(skip)]
    pub added_source: Option<SourceInfo>,
}

impl RestoreReport {
    /// A text that is the same for two plans if they do the same to the same paths. With it, a program that has shown a
    /// dry run can see in `approve` whether that is still the plan.
    pub fn plan_id(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let plan = (&self.snapshot.id, self.root.to_string_lossy(), &self.roots, &self.changes);
        serde_json::to_writer(&mut hasher, &plan).expect("plain fields");
        hasher.finalize().to_string()
    }

    /// Where one of its paths is on the disk, if that lies in one of the other roots.
    pub fn place_of(&self, path: &RelPath) -> Option<PathBuf> {
        self.roots.iter().find_map(|root| Some(root.root.join(in_other_root(&root.name, path)?.to_path())))
    }

    /// Whether every restored path is as it was when it was saved and, in a project, all were restored. If not, the
    /// command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty() && self.unmet.is_empty() && (!self.is_of_project || self.not_restored.is_empty())
    }
}

/// A restore into a directory.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ExtractReport {
    /// The snapshot that was restored.
    pub snapshot: SnapshotInfo,
    /// The directory, as an absolute path.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub to: PathBuf,
    /// Whether nothing was written.
    pub dry_run: bool,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// The snapshot's gaps, and what damage has taken.
    pub gaps: Vec<PathReason>,
    /// What the directory's filesystem or the user's rights could not hold.
    pub unmet: Vec<Unmet>,
}

impl ExtractReport {
    /// Whether every selected path is as it was when it was saved. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty() && self.unmet.is_empty()
    }
}
