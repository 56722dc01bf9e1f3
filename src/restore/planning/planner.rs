//! A plan in the making: what the steps of planning have found so far, and the questions that they all ask.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::path::RelPath;
use crate::capture::Captured;
use crate::format::snapshot::Entry;
use crate::manifest::{CompiledRules, LeftOut};
use crate::os::Stat;
use crate::restore::plan::{Action, Item, Plan};
use crate::restore::request::Restore;
use crate::root::Selection;

/// Why a restore of only what is missing leaves a path alone. That is what was asked for, so it is not reported.
pub(super) const ALREADY_THERE: &str = "is there already";

pub(super) struct Planner<'a> {
    pub restore: &'a Restore<'a>,
    pub selection: &'a Selection,
    /// The root as it is now, unless it is missing.
    pub live: Option<&'a Captured>,
    /// All of the plan but its items.
    pub plan: Plan,
    pub items: BTreeMap<RelPath, Item>,
    /// Paths that are left as they are, with all beneath them.
    pub left_alone: BTreeSet<RelPath>,
    /// Directories that are made only if something goes into them.
    pub ancestors: BTreeSet<RelPath>,
    /// Live paths that stay, and so keep their parents from being removed.
    pub staying: BTreeSet<RelPath>,
    /// Names that differ from another only in case, and were planned for ahead of the comparison.
    pub settled_twins: BTreeSet<RelPath>,
    /// Live paths that go, whatever would spare them, because the snapshot has their names in another case.
    pub giving_way: BTreeSet<RelPath>,
}

impl<'a> Planner<'a> {
    pub fn new(restore: &'a Restore<'a>, selection: &'a Selection, live: Option<&'a Captured>, plan: Plan) -> Self {
        let staying = plan.left_as_it_is.iter().map(|left_out| left_out.path.clone()).collect();
        Self {
            restore,
            selection,
            live,
            plan,
            items: BTreeMap::new(),
            left_alone: BTreeSet::new(),
            ancestors: BTreeSet::new(),
            staying,
            settled_twins: BTreeSet::new(),
            giving_way: BTreeSet::new(),
        }
    }

    /// The target's rules, and those that the snapshot was made under.
    pub fn rule_sets(&self) -> [&CompiledRules; 2] {
        [self.restore.compiled, &self.plan.made_under]
    }

    /// The items for `path` and all beneath it.
    pub fn items_within<'s>(&'s self, path: &'s RelPath) -> impl Iterator<Item = &'s Item> {
        self.items.range(path..).map(|(_, item)| item).take_while(|item| item.path.starts_with(path))
    }

    pub fn push(&mut self, path: &RelPath, action: Action, live: Option<&Entry>, wanted: Option<&Entry>) {
        self.items.insert(path.clone(), Item::new(path, action, live, wanted));
    }

    /// Leaves a path as it is, with all beneath it, and says why.
    pub fn leave_alone(&mut self, path: &RelPath, wanted: Option<&Entry>, reason: &str) {
        match wanted {
            Some(wanted) => self.note_not_restored(path, wanted.is_dir(), reason),
            None => self.plan.left_as_it_is.push(LeftOut::new(path.clone(), reason)),
        }
        self.mark_left_alone(path);
    }

    /// Keeps the later steps of planning from changing a path or removing its parents.
    pub fn mark_left_alone(&mut self, path: &RelPath) {
        self.staying.insert(path.clone());
        self.left_alone.insert(path.clone());
    }

    pub fn live_stat(&self, path: &RelPath) -> Option<Stat> {
        self.live?.scan.find(path).map(|found| found.stat)
    }

    /// Also true of a directory that cannot be read, whose entry is a gap.
    pub fn is_live_dir(&self, path: &RelPath, live: &Entry) -> bool {
        live.is_dir() || self.live_stat(path).is_some_and(|stat| stat.is_dir())
    }

    /// Whether a live path stays although the snapshot lacks it.
    pub fn is_spared(&self, path: &RelPath, live: &Entry) -> bool {
        if self.giving_way.contains(path) {
            return false;
        }
        let is_optional = self.rule_sets().iter().any(|compiled| compiled.traits(path, live.is_dir()).optional);
        // A root that is a freshly made volume has this directory, which its filesystem needs.
        let is_lost_and_found = *path.bytes() == *b"lost+found" && self.live.is_some_and(|live| live.scan.stat.mount);
        let options = self.restore.options;
        let no_delete = options.no_delete || path.ancestors().any(|path| options.no_delete_beneath.contains(&path));
        no_delete || ((is_optional || is_lost_and_found) && !self.plan.is_undo)
    }
}
