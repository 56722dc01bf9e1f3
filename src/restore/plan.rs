//! What a restore in place would change. `--dry-run` prints the very plan that would be carried out.

use std::sync::Arc;

use super::planner::Planner;
use super::{Owner, Owners, select_paths};
use crate::capture::{Capture, SnapshotWriter};
use crate::error::{Error, ErrorKind, Result};
use crate::live::{Filter, Hold, Holding, LeftOut, Root, Selection, StatCache};
use crate::manifest::{KeyChange, Policy};
use crate::path::RelPath;
use crate::snapshot::{Entry, Form, Node, Origin, Snapshot, Trees};
use crate::store::SourceId;
use crate::text::escape_path;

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
    pub root: &'a dyn Root,
    /// The target's history on this host, its rules, and what its walks never enter.
    pub target: &'a SourceId,
    pub policy: &'a Arc<Policy>,
    pub never: &'a [(u64, u64)],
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
    Retouch,
    /// Only a directory's time differs, which is not worth showing.
    Retime,
    /// These accepted keys change in a settings file, which is made if it is missing.
    Merge(Vec<KeyChange>),
    /// A malformed settings file is moved aside for a new one.
    ReplaceBroken(Vec<KeyChange>),
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub path: RelPath,
    pub action: Action,
    pub live: Option<Entry>,
    pub wanted: Option<Entry>,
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
    pub owners: Owners,
    /// The rules that the snapshot was made under.
    pub(super) made_under: Policy,
}

impl Item {
    fn involves_a_database(&self) -> bool {
        let is_database = |entry: &Entry| matches!(entry.node, Node::File(_, Form::Database));
        matches!(self.action, Action::Add | Action::Replace | Action::Remove)
            && self.live.iter().chain(&self.wanted).any(is_database)
    }
}

impl Plan {
    /// The paths at which a database is added, replaced or removed.
    pub(super) fn databases(&self) -> Vec<RelPath> {
        self.items.iter().filter(|item| item.involves_a_database()).map(|item| item.path.clone()).collect()
    }
}

impl Restore<'_> {
    /// Whether the snapshot is a safety snapshot, which says nothing about any path but its own.
    pub fn is_undo(&self) -> bool {
        matches!(self.snapshot.record.origin, Origin::Safety(_))
    }

    pub(super) fn same_host(&self) -> bool {
        self.snapshot.source.host == self.target.host && self.snapshot.record.source.host == self.target.host
    }

    pub(super) fn filter(&self, selection: Selection) -> Filter {
        Filter { policy: self.policy.clone(), selection, never: self.never.to_vec(), keep_passages: true }
    }

    /// Compares the live root with the snapshot. A path changes only if the rules of both allow it.
    pub fn plan(&self) -> Result<Plan> {
        let record = &self.snapshot.record;
        let made_under = record.rules()?.compile()?;
        let filter = self.filter(self.selection(&made_under)?);
        let live = Capture {
            root: self.root,
            filter: &filter,
            writer: &SnapshotWriter::looking(self.trees),
            earlier: self.earlier,
            stat_cache: self.stat_cache,
            tolerates: &|_| true,
            ignore_constraints: true,
            vet: &|_| Ok(()),
        }
        .run("Comparing")?;
        self.trees.reader().store().system().progress.end();
        let owners = Owners::in_place(self.root.actor()?, self.options.owner, self.same_host())?;
        Planner::new(self, &filter.selection, live.as_ref(), made_under, owners).plan()
    }

    fn selection(&self, made_under: &Policy) -> Result<Selection> {
        let record = &self.snapshot.record;
        let Some(mut paths) = record.safety_paths(self.trees)? else {
            return select_paths(self.trees, &record.root, &self.options.paths, &[made_under, self.policy]);
        };
        let asked =
            self.options.paths.iter().flat_map(|path| self.policy.companions(path).into_iter().chain([path.clone()]));
        let asked = Selection::beneath(asked);
        paths.retain(|path| asked.covers(path));
        Ok(Selection::Exactly(paths))
    }

    /// Locks the databases that the plan replaces, or fails if a process has one open.
    pub fn hold_databases(&self, plan: &Plan) -> Result<Holding> {
        match self.root.hold(&Hold::Databases(plan.databases()))? {
            Holding::Taken(path, holder) => {
                let message = format!("the database {} is open in {holder}", escape_path(&self.root.path().join(path)));
                Err(Error::new(ErrorKind::Busy, message).with_hint("stop that program, then restore again"))
            }
            holding => Ok(holding),
        }
    }
}
