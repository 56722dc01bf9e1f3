//! What a restore in place would change. `--dry-run` prints the very plan that would be carried out.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use super::planner::Planner;
use super::safety::{Note, Scope};
use super::select::select_saved_paths;
use super::twins::with_live_spellings;
use super::{Owner, Owners, select_paths};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::capture::{Capture, Captured, SnapshotWriter};
use crate::format::SourceId;
use crate::manifest::{CompiledRules, KeyChange, LeftOut};
use crate::os::{FileId, Phase, System};
use crate::root::{CaseCheck, Filter, LockOutcome, LockRequest, Selection, StatCache, Unmet, WritableRoot};
use crate::snapshot::{Entry, Form, Node, Snapshot, Trees};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub paths: Vec<RelPath>,
    pub no_delete: bool,
    pub no_undo: bool,
    pub replace_broken: bool,
    pub owner: Option<Owner>,
}

/// A snapshot, and the root that it is to be put back in.
pub(crate) struct Restore<'a> {
    pub trees: &'a Trees,
    pub snapshot: &'a Snapshot,
    pub options: &'a Options,
    pub root: &'a dyn WritableRoot,
    /// The target's history on this host, its rules, and what its walks never enter.
    pub target: &'a SourceId,
    pub compiled: &'a Arc<CompiledRules>,
    pub own_files: &'a [FileId],
    /// The target's latest root entry and its stat cache, which spare reading what has not changed.
    pub earlier: Option<&'a Entry>,
    pub stat_cache: &'a StatCache,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Add,
    Replace,
    Remove,
    /// Only the attributes differ.
    SetAttributes,
    /// Only a directory's time differs, which is not worth showing.
    SetMtime,
    /// These accepted keys change in a settings file, which is made if it is missing.
    Merge(Vec<KeyChange>),
    /// A malformed settings file is moved aside for a new one.
    ReplaceBroken(Vec<KeyChange>),
    /// A settings file that was moved aside comes back. The one in its place may be moved aside in turn.
    Reinstate {
        sets_aside: bool,
    },
}

impl Action {
    pub(super) fn keeps_the_file(&self) -> bool {
        matches!(self, Self::SetAttributes | Self::SetMtime)
    }

    pub(super) fn removes(&self) -> bool {
        matches!(self, Self::Remove)
    }

    pub(super) fn sets_aside(&self) -> bool {
        matches!(self, Self::ReplaceBroken(_) | Self::Reinstate { sets_aside: true })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub path: RelPath,
    pub action: Action,
    pub live: Option<Entry>,
    pub wanted: Option<Entry>,
    pub(super) is_settings: bool,
}

pub(crate) struct Plan {
    /// In path order.
    pub items: Vec<Item>,
    /// What the snapshot holds and the restore may not put back.
    pub withheld: Vec<LeftOut>,
    /// What the restore leaves as it is in the root.
    pub untouched: Vec<LeftOut>,
    /// The snapshot's gaps among the selected paths.
    pub gaps: Vec<LeftOut>,
    /// What the target is known beforehand not to hold.
    pub unmet: Vec<Unmet>,
    pub owners: Owners,
    /// Whether it takes back a restore of this very source on this host.
    pub is_undo: bool,
    /// The root, or the mount point inside it that all changes lie beneath.
    pub base: RelPath,
    /// The rules that the snapshot was made under.
    pub(super) made_under: CompiledRules,
    /// The journals that must not outlive the databases that are replaced, whether or not they exist.
    pub(super) stale_journals: BTreeSet<RelPath>,
    /// What an undo knows about settings files.
    pub(super) notes: BTreeMap<RelPath, Note>,
}

impl Item {
    pub(super) fn involves_a_database(&self) -> bool {
        let is_database = |entry: &Entry| matches!(entry.node, Node::File(_, Form::Database));
        matches!(self.action, Action::Add | Action::Replace | Action::Remove)
            && self.live.iter().chain(&self.wanted).any(is_database)
    }
}

impl Plan {
    pub(super) fn item(&self, path: &RelPath) -> Option<&Item> {
        self.items.binary_search_by(|item| item.path.cmp(path)).ok().map(|at| &self.items[at])
    }

    /// The paths at which a database is added, replaced or removed, as the disk compares them.
    pub(super) fn database_names(&self, compiled: &CompiledRules) -> BTreeSet<RelPath> {
        let databases = self.items.iter().filter(|item| item.involves_a_database());
        databases.map(|item| compiled.comparable(&item.path).into_owned()).collect()
    }

    /// The live files that are databases and go, or that a database replaces, as the walk spelled them.
    /// FUSE refuses to make a name while a file that had it in another case is open under that name.
    fn databases(&self, compiled: &CompiledRules) -> Vec<RelPath> {
        let names = self.database_names(compiled);
        let live =
            self.items.iter().filter(|item| item.live.is_some() && names.contains(&*compiled.comparable(&item.path)));
        live.map(|item| item.path.clone()).collect()
    }
}

impl Restore<'_> {
    pub(super) fn system(&self) -> &System {
        self.trees.system()
    }

    pub(super) fn root_gone(&self) -> Error {
        Error::io("restore into", self.root.path(), &io::ErrorKind::NotFound.into())
    }

    pub(super) fn refusal(&self, path: &RelPath, problem: &str) -> Error {
        let message = format!("cannot restore {}: {problem}", escape_path(&self.root.path().join(path.to_path())));
        Error::new(ErrorKind::Refused, message)
    }

    pub(super) fn outdated(&self, path: &RelPath) -> Error {
        let message =
            format!("{} has changed since the plan was made", escape_path(&self.root.path().join(path.to_path())));
        Error::new(ErrorKind::Busy, message).with_hint("nothing was changed; restore again")
    }

    pub(super) fn same_host(&self) -> bool {
        self.snapshot.source.host == self.target.host && self.snapshot.record.source.host == self.target.host
    }

    pub(super) fn filter(&self, selection: Selection) -> Filter {
        Filter {
            compiled: self.compiled.clone(),
            selection,
            own_files: self.own_files.to_vec(),
            keep_empty_ancestors: true,
        }
    }

    /// Compares the live root with the snapshot. A path changes only if the rules of both allow it.
    pub fn plan(&self, check: &CaseCheck<'_>) -> Result<Plan> {
        let Snapshot { source, listing, record } = self.snapshot;
        let ignores_case_in = self.compiled.where_case_is_ignored();
        let made_under = record.rules()?.compile_for(ignores_case_in)?;
        let (asked, rule_sets) = (&self.options.paths, [&made_under, self.compiled]);
        let (mut selection, notes) = match Scope::load(self.trees, record)? {
            Some(Scope { paths, notes }) => (select_saved_paths(paths, asked, &rule_sets)?, Some(notes)),
            None => (select_paths(self.trees, &record.root, asked, &rule_sets)?, None),
        };
        if !ignores_case_in.is_empty()
            && selection != Selection::All
            && let Some(scan) = self.root.scan(&self.filter(Selection::All))?
        {
            selection = with_live_spellings(selection, &scan, self.compiled)?;
        }
        // An undo is spared some rules, so no snapshot of another root may pass for one.
        let notes = notes.filter(|_| source == self.target && listing.version.is_safety());
        let owners = Owners::in_place(self.root.actor()?, self.options.owner, self.same_host())?;
        let live = self.look(selection.clone(), &made_under, check)?;
        let plan = Plan {
            items: Vec::new(),
            withheld: Vec::new(),
            untouched: live.as_ref().map(|live| live.scan.left_out.clone()).unwrap_or_default(),
            gaps: Vec::new(),
            unmet: Vec::new(),
            owners,
            is_undo: notes.is_some(),
            base: RelPath::root(),
            made_under,
            stale_journals: BTreeSet::new(),
            notes: notes.unwrap_or_default(),
        };
        Planner::new(self, &selection, live.as_ref(), plan).plan()
    }

    /// The live root as a snapshot would have it. Nothing is stored, and only changed files are read.
    fn look(
        &self,
        selection: Selection,
        made_under: &CompiledRules,
        check: &CaseCheck<'_>,
    ) -> Result<Option<Captured>> {
        // Caches and other filesystems are known by no path, so only the walk can spare the snapshot's.
        let (mut rules, theirs) = (self.compiled.rules().clone(), &made_under.rules().excludes);
        rules.excludes.caches |= theirs.caches;
        rules.excludes.one_file_system |= theirs.one_file_system;
        let compiled = Arc::new(rules.compile_for(self.compiled.where_case_is_ignored())?);
        let capture = Capture {
            root: self.root,
            filter: &Filter { compiled, ..self.filter(selection) },
            writer: &SnapshotWriter::looking(self.trees),
            earlier: self.earlier,
            stat_cache: self.stat_cache,
            tolerates: &|_, _| true,
            ignore_constraints: true,
            vet: check,
        };
        let live = capture.run(Phase::Comparing);
        self.system().progress.end();
        live
    }

    /// Locks the databases that the plan replaces, or fails if a process has one open.
    pub fn hold_databases(&self, plan: &Plan) -> Result<LockOutcome> {
        match self.root.lock(&LockRequest::Databases(plan.databases(self.compiled)))? {
            LockOutcome::Taken(path, holder) => {
                let message =
                    format!("the database {} is open in {holder}", escape_path(&self.root.path().join(path.to_path())));
                Err(Error::new(ErrorKind::Busy, message).with_hint("stop that program, then restore again"))
            }
            holding => Ok(holding),
        }
    }
}
