//! Which paths of a root a walk takes in.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::{Class, CompiledRules, Reason};
use crate::os::{FileId, FileType, Stat};

/// Where a restore keeps its work. It is never captured or restored, at any depth.
pub(crate) const STAGING: &str = ".snapkeep-restore";

/// Marks a file that a restore moved aside. It may hold anything, so it is never captured or removed.
const KEPT: &str = "snapkeep-kept-";

/// Where the restore with this mark moves aside what is at `path`.
pub(crate) fn kept_path(path: &RelPath, mark: u32) -> Result<RelPath> {
    path.with_suffix(&format!(".{KEPT}{mark:08x}"))
}

/// Why no snapshot and no restore has to do with `path`, if its name is one of ours.
pub(crate) fn reserved(path: &RelPath) -> Option<&'static str> {
    let bytes = path.bytes();
    let name = bytes.rsplit(|byte| *byte == b'/').next()?;
    let mark = name.rsplit(|byte| *byte == b'.').next()?.strip_prefix(KEPT.as_bytes());
    match mark {
        Some(mark) if mark.len() == 8 && mark.iter().all(u8::is_ascii_hexdigit) => Some("moved aside by a restore"),
        _ => (name == STAGING.as_bytes()).then_some(OWN),
    }
}

const OWN: &str = "snapkeep's own";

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
    /// Keeps a directory that only leads to kept paths even when it turns out to hold none.
    pub keep_empty_ancestors: bool,
}

pub(super) enum Verdict {
    Keep,
    /// A directory that is not kept itself, but may hold something that is.
    Ancestor,
    LeaveOut(Reason),
}

impl Filter {
    /// Why a path is left out, if that is certain without its status. Such a path may be a mount that hangs.
    pub(super) fn leaves_out_unseen(&self, path: &RelPath, is_dir: Option<bool>) -> Option<Reason> {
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
        if let Some(reason) = reserved(path).or(self.own_files.contains(&stat.identity()).then_some(OWN)) {
            return Verdict::LeaveOut(reason.into());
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
