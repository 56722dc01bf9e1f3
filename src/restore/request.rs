//! What a restore in place is asked to do, and the errors that planning and applying have in common.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::owners::Owner;
use crate::base::error::{Error, ErrorKind};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::capture::OtherRoot;
use crate::config::OwnPaths;
use crate::format::snapshot::{Entry, Record};
use crate::format::store::Move;
use crate::format::{HistoryId, Label};
use crate::manifest::CompiledRules;
use crate::os::{FileId, System};
use crate::root::{Filter, ProjectFilter, Selection, StatCache, WritableRoot};
use crate::snapshot::{Snapshot, Trees};
use crate::store::Store;

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// Restore only these paths and what lies beneath them. With none, restore everything.
    pub paths: Vec<RelPath>,
    /// Restore nothing of this root, since the paths that were asked for lie in others.
    pub passes_over_root: bool,
    /// Patterns, as in `.gitignore`, for what stays as it is.
    pub excludes: Vec<String>,
    /// Only add what the root lacks.
    pub missing_only: bool,
    /// Where the safety snapshot goes, if not to the store that is restored from.
    pub safety_store: Option<Store>,
    /// Keep the live paths that the snapshot lacks.
    pub no_delete: bool,
    /// Take no safety snapshot.
    pub no_undo: bool,
    /// Move a malformed settings file aside, where the restore would otherwise fail.
    pub replace_broken: bool,
    pub owner: Option<Owner>,
    /// It is part of a recovery, in which no snapshot may supply this machine's config or one of its manifests.
    /// What the lost machine would have restored and this one does not is then a gap.
    pub is_recovery: bool,
    /// In a recovery, the target's rules are those that the lost machine had.
    pub has_lost_rules: bool,
    /// In a project, restore each `.git` too, and not only one that has gone.
    pub with_git: bool,
    /// In a project, paths that stay as they are whatever the rules say.
    pub spared: HashSet<RelPath>,
    /// As `no_delete`, for these paths and what lies beneath them.
    pub no_delete_beneath: HashSet<RelPath>,
    /// For an undo in a project, the snapshot that its rewind put back.
    pub rewound_to: Option<Record>,
    /// The most that the safety snapshot may add to the store.
    pub safety_allowance: Option<u64>,
    /// In a project, what the safety snapshot is to say of its restore.
    pub moved: Option<Move>,
}

/// A snapshot, and the root that it is to be put back in.
#[derive(Clone, Copy)]
pub(crate) struct Restore<'a> {
    pub trees: &'a Trees,
    pub snapshot: &'a Snapshot,
    pub options: &'a Options,
    pub root: &'a dyn WritableRoot,
    /// Which of the source's roots that is, unless it is the first.
    pub other_root: Option<&'a OtherRoot>,
    /// The root's history on this host, where the safety snapshot goes.
    pub target: &'a HistoryId,
    /// The target's rules.
    pub compiled: &'a Arc<CompiledRules>,
    /// snapkeep's own files, such as a store inside the root. No walk enters them.
    pub own_files: &'a [FileId],
    /// The paths by which those are reached.
    pub own_paths: &'a OwnPaths,
    /// What else stays as it is, if the root is a project.
    pub project: &'a ProjectFilter,
    /// The root entry of the target's previous snapshot. With the stat cache, it spares reading unchanged files.
    pub previous: Option<&'a Entry>,
    pub stat_cache: &'a StatCache,
}

impl Restore<'_> {
    pub(super) fn system(&self) -> &System {
        self.trees.system()
    }

    pub(super) fn safety_store(&self) -> &Store {
        self.options.safety_store.as_ref().unwrap_or(self.trees.store())
    }

    pub(super) fn root_name(&self) -> Option<&Label> {
        self.other_root.map(|other| &other.name)
    }

    /// The snapshot's entry for the root.
    pub(super) fn wanted_root(&self) -> &Entry {
        &self.snapshot.record.root
    }

    /// Whether the snapshot was made on the target's host, and is filed under it too.
    pub(super) fn same_host(&self) -> bool {
        self.snapshot.source.host == self.target.host && self.snapshot.record.source.host == self.target.host
    }

    /// What a walk of the selected part of the root takes in.
    pub(super) fn filter(&self, selection: Selection) -> Filter {
        Filter {
            compiled: self.compiled.clone(),
            selection,
            own_files: self.own_files.to_vec(),
            keep_empty_ancestors: true,
            project: self.project.clone(),
            watcher: None,
        }
    }

    /// Takes in these very paths, which the plan has vetted.
    pub(super) fn filter_for_exactly(&self, paths: BTreeSet<RelPath>) -> Filter {
        Filter { project: ProjectFilter::default(), ..self.filter(Selection::Exactly(paths)) }
    }

    /// A path in the root, as errors name it.
    pub(super) fn full_path(&self, path: &RelPath) -> PathBuf {
        self.root.path().join(path.to_path())
    }

    pub(super) fn root_gone(&self) -> Error {
        Error::io("restore into", self.root.path(), &io::ErrorKind::NotFound.into())
    }

    pub(super) fn refusal(&self, path: &RelPath, problem: &str) -> Error {
        let path = self.full_path(path);
        Error::new(ErrorKind::Refused, format!("cannot restore {}: {problem}", escape_path(&path))).with_path(path)
    }

    pub(super) fn outdated(&self, path: &RelPath) -> Error {
        let path = self.full_path(path);
        Error::new(ErrorKind::Busy, format!("{} has changed since the plan was made", escape_path(&path)))
            .with_path(path)
            .with_hint("nothing was changed; restore again")
    }
}
