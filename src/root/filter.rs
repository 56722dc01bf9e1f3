//! Which paths of a root a walk takes in: those that the rules keep and the caller selected, and none of our own.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::project::ProjectFilter;
use super::reserved::{OWN_FILE, reserved};
use super::watcher::WatcherClient;
use crate::base::path::RelPath;
use crate::manifest::{Class, CompiledRules, Reason};
use crate::os::{FileId, FileType, Stat};

/// The part of a root that the caller asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Selection {
    #[default]
    All,
    /// These paths and all beneath them.
    Beneath(BTreeSet<RelPath>),
    /// These paths alone. A restore has vetted them, so a walk takes them whatever the rules say.
    Exactly(BTreeSet<RelPath>),
}

impl Selection {
    /// No paths, or the root among them, select everything.
    pub fn beneath(paths: impl IntoIterator<Item = RelPath>) -> Self {
        let paths: BTreeSet<RelPath> = paths.into_iter().collect();
        if paths.first().is_none_or(RelPath::is_root) { Self::All } else { Self::Beneath(paths) }
    }

    pub fn covers(&self, path: &RelPath) -> bool {
        match self {
            Self::All => true,
            Self::Beneath(paths) => path.ancestors().any(|ancestor| paths.contains(&ancestor)),
            Self::Exactly(paths) => paths.contains(path),
        }
    }

    /// Whether `path` is selected, or lies on the way to something that is.
    pub fn reaches(&self, path: &RelPath) -> bool {
        let (Self::Beneath(paths) | Self::Exactly(paths)) = self else { return true };
        // Paths beneath `path` sort directly after it.
        let next = paths.range((Bound::Included(path), Bound::Unbounded)).next();
        next.is_some_and(|next| next.starts_with(path)) || self.covers(path)
    }
}

#[derive(Clone)]
pub(crate) struct Filter {
    pub compiled: Arc<CompiledRules>,
    pub selection: Selection,
    /// The identities of the stores, their key files and snapkeep's own directories.
    pub own_files: Vec<FileId>,
    /// Keeps a directory that is only an ancestor of paths that the rules keep, even if none of those exists.
    pub keep_empty_ancestors: bool,
    /// What is left out besides, if the root is a project. Such a root is always local.
    pub project: ProjectFilter,
    /// Whom to ask which directories of a project need no walk.
    pub watcher: Option<Arc<WatcherClient>>,
}

pub(super) enum Verdict {
    Keep,
    /// A directory that is not kept itself, but may hold something that is.
    Ancestor,
    LeaveOut(Reason),
}

impl Filter {
    /// Takes in all that the rules keep.
    pub fn new(compiled: Arc<CompiledRules>) -> Self {
        Self {
            compiled,
            selection: Selection::All,
            own_files: Vec::new(),
            keep_empty_ancestors: false,
            project: ProjectFilter::default(),
            watcher: None,
        }
    }

    /// Why a path is left out, if that is certain without its status. Asking for the status of a path that is left
    /// out could hang, as it may be a dead mount. `is_dir` is what the directory's listing says, if anything.
    pub(super) fn leaves_out_without_stat(&self, path: &RelPath, is_dir: Option<bool>) -> Option<Reason> {
        let reason_as = |file_type| match self.judge(path, &Stat { file_type, ..Stat::UNKNOWN }) {
            Verdict::LeaveOut(reason) => Some(reason),
            Verdict::Keep | Verdict::Ancestor => None,
        };
        match is_dir {
            Some(true) => reason_as(FileType::Dir),
            Some(false) => None,
            None => reason_as(FileType::Dir).and(reason_as(FileType::File)),
        }
    }

    /// Judges a path that the selection reaches.
    pub(super) fn judge(&self, path: &RelPath, stat: &Stat) -> Verdict {
        if let Some(reason) = reserved(path) {
            return Verdict::LeaveOut(reason.into());
        }
        if self.own_files.contains(&stat.identity()) {
            return Verdict::LeaveOut(OWN_FILE.into());
        }
        let class = self.compiled.classify(path, stat.is_dir());
        if matches!(class, Class::Keys(_)) && !stat.is_file() {
            return Verdict::LeaveOut("not a settings file".into());
        }
        let reason = match class.reason() {
            Some(reason) if !matches!(self.selection, Selection::Exactly(_)) => reason,
            _ if stat.file_type == FileType::Socket => Reason::Socket,
            _ => return Verdict::Keep,
        };
        if stat.is_dir() && self.compiled.may_keep_beneath(path) {
            Verdict::Ancestor
        } else {
            Verdict::LeaveOut(reason)
        }
    }
}
