//! Deciding, path by path, what a restore in place does. Nothing is changed here.

use std::collections::{BTreeMap, BTreeSet};

use super::permission::Permission;
use super::plan::{Action, Item, Plan, Restore};
use super::safety::Note;
use super::settings::SettingsFile;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::capture::Captured;
use crate::format::Xattr;
use crate::manifest::{LeftOut, Rules};
use crate::os::Stat;
use crate::root::{JOURNAL_SUFFIXES, Selection};
use crate::snapshot::{Entry, Next, Node, compare, walk};

pub(super) struct Planner<'a> {
    pub restore: &'a Restore<'a>,
    pub selection: &'a Selection,
    pub live: Option<&'a Captured>,
    /// All of the plan but its items.
    pub plan: Plan,
    pub items: BTreeMap<RelPath, Item>,
    /// Paths that are left as they are, with all beneath them.
    pub passed_over: BTreeSet<RelPath>,
    /// Directories that are made only if something goes into them.
    passages: BTreeSet<RelPath>,
    /// Live paths that stay, and so keep their parents from being removed.
    staying: BTreeSet<RelPath>,
    /// Twins that were planned for ahead of the comparison.
    pub settled: BTreeSet<RelPath>,
    /// Live paths that go, whatever would spare them, because a twin of theirs comes.
    pub giving_way: BTreeSet<RelPath>,
}

impl<'a> Planner<'a> {
    pub fn new(restore: &'a Restore<'a>, selection: &'a Selection, live: Option<&'a Captured>, plan: Plan) -> Self {
        let staying = plan.untouched.iter().map(|left_out| left_out.path.clone()).collect();
        Self {
            restore,
            selection,
            live,
            plan,
            items: BTreeMap::new(),
            passed_over: BTreeSet::new(),
            passages: BTreeSet::new(),
            staying,
            settled: BTreeSet::new(),
            giving_way: BTreeSet::new(),
        }
    }

    pub fn plan(mut self) -> Result<Plan> {
        self.compare(&RelPath::root(), self.live.map(|live| &live.root), Some(&self.restore.snapshot.record.root))?;
        self.give_away_the_rest()?;
        self.spare_occupied_directories()?;
        self.drop_empty_passages();
        self.keep_hard_links_together()?;
        self.find_stale_journals()?;
        self.check_companions()?;
        self.plan.base = self.choose_base()?;
        self.check_readable()?;
        // Whatever the rules leave out changes the root's time too, so that alone is no difference.
        if self.items.values().all(|item| item.path.is_root() && matches!(item.action, Action::SetMtime)) {
            self.items.clear();
        }
        let stale = &self.plan.stale_journals;
        self.plan.untouched.retain(|LeftOut { path, .. }| self.selection.covers(path) && !stale.contains(path));
        self.plan.untouched.sort();
        Ok(Plan { items: self.items.into_values().collect(), ..self.plan })
    }

    /// Plans for `top` and all beneath it.
    pub fn compare(&mut self, top: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<()> {
        compare(self.restore.trees, top, live, wanted, &mut |path, live, wanted| {
            if self.settled.contains(path) || self.visit(path, live, wanted)? == Next::Skip {
                return Ok(Next::Skip);
            }
            if let Some(wanted) = wanted.filter(|wanted| wanted.is_dir() && self.restore.compiled.ignores_case_in(path))
            {
                self.settle_twins(path, wanted)?;
            }
            Ok(Next::Descend)
        })
    }

    /// The items for `path` and all beneath it.
    pub fn items_within<'s>(&'s self, path: &'s RelPath) -> impl Iterator<Item = &'s Item> {
        self.items.range(path..).map(|(_, item)| item).take_while(|item| item.path.starts_with(path))
    }

    pub fn push(&mut self, path: &RelPath, action: Action, live: Option<&Entry>, wanted: Option<&Entry>) {
        let (live, wanted) = (live.cloned(), wanted.cloned());
        self.items.insert(path.clone(), Item { path: path.clone(), action, live, wanted, is_settings: false });
    }

    /// Leaves a path as it is, and says why.
    fn pass_over(&mut self, path: &RelPath, wanted: Option<&Entry>, reason: &str) -> Result<Next> {
        let list = if wanted.is_some() { &mut self.plan.withheld } else { &mut self.plan.untouched };
        list.push(LeftOut::new(path.clone(), reason));
        self.staying.insert(path.clone());
        self.passed_over.insert(path.clone());
        Ok(Next::Skip)
    }

    fn gap(&mut self, gap: LeftOut) -> Result<Next> {
        self.plan.gaps.push(gap);
        Ok(Next::Skip)
    }

    pub fn live_stat(&self, path: &RelPath) -> Option<&'a Stat> {
        self.live?.scan.find(path).map(|found| &found.stat)
    }

    /// Why the walk left out what is at `path`, if it did.
    fn in_the_way(&self, path: &RelPath) -> Option<&'a str> {
        let left_out = &self.live?.scan.left_out;
        left_out.binary_search_by(|left_out| left_out.path.cmp(path)).ok().map(|at| left_out[at].reason.as_str())
    }

    /// Also true of a directory that cannot be read.
    pub fn is_live_dir(&self, path: &RelPath, live: &Entry) -> bool {
        live.is_dir() || self.live_stat(path).is_some_and(Stat::is_dir)
    }

    fn visit(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        if path.is_root() {
            self.visit_root(live, wanted);
            return Ok(Next::Descend);
        }
        if !self.selection.reaches(path) {
            return Ok(Next::Skip);
        }
        let was_set_aside = matches!(self.plan.notes.get(path), Some(Note::SetAside(_)));
        if let (Some(Node::Gap(reason)), false) = (wanted.map(|wanted| &wanted.node), was_set_aside) {
            return self.gap(LeftOut::gap(path, reason));
        }
        let of_live = live.map(|live| self.permission(path, self.is_live_dir(path, live)));
        let of_wanted = wanted.map(|wanted| self.permission(path, wanted.is_dir()));
        if let (Some(Permission::Ancestor), Some(Permission::Denied(reason)), Some(false)) =
            (&of_live, &of_wanted, wanted.map(Entry::is_dir))
        {
            // The snapshot's file is withheld, but it still says that nothing lay beneath this path.
            self.plan.withheld.push(LeftOut::new(path.clone(), reason.as_str()));
            return self.visit_passage(path, live, None);
        }
        if let (_, Some(Permission::Denied(reason))) | (Some(Permission::Denied(reason)), _) = (&of_live, &of_wanted) {
            return self.pass_over(path, wanted, reason);
        }
        if let Some(reason) = self.in_the_way(path) {
            return self.pass_over(path, wanted, &format!("what is there now stays ({reason})"));
        }
        let is =
            |permission: Permission| of_live.as_ref() == Some(&permission) || of_wanted.as_ref() == Some(&permission);
        if is(Permission::KeysOnly) || was_set_aside {
            return self.visit_settings(path, live, wanted, was_set_aside);
        }
        if is(Permission::Ancestor) {
            return self.visit_passage(path, live, wanted);
        }
        match (live, wanted) {
            (Some(live), None) if self.is_spared(path, live) => {
                return self.pass_over(path, None, "not in the snapshot");
            }
            (Some(_), None) => self.push(path, Action::Remove, live, None),
            (Some(live), Some(wanted)) => self.make_equal(path, live, wanted),
            (None, _) => self.push(path, Action::Add, None, wanted),
        }
        Ok(Next::Descend)
    }

    /// Whether a live path stays although the snapshot lacks it.
    pub fn is_spared(&self, path: &RelPath, live: &Entry) -> bool {
        if self.giving_way.contains(path) {
            return false;
        }
        let optional = self.rule_sets().iter().any(|compiled| compiled.traits(path, live.is_dir()).optional);
        // A fresh volume comes with this, which belongs to its filesystem.
        let is_the_volumes = *path.bytes() == *b"lost+found" && self.live.is_some_and(|live| live.scan.stat.mount);
        self.restore.options.no_delete || ((optional || is_the_volumes) && !self.plan.is_undo)
    }

    /// The root's own attributes guard all that is in it, so they are restored only where all of that is ours.
    fn visit_root(&mut self, live: Option<&Entry>, wanted: Option<&Entry>) {
        let root = RelPath::root();
        if self.restore.compiled.rules().without_excludes() != Rules::default() || !self.selection.covers(&root) {
            return;
        }
        match (live, wanted) {
            (Some(live), Some(wanted)) if self.is_ours(live) => self.make_equal(&root, live, wanted),
            (None, _) => self.push(&root, Action::SetAttributes, None, wanted),
            _ => {}
        }
    }

    fn is_ours(&self, live: &Entry) -> bool {
        [0, live.meta.uid].contains(&self.plan.owners.actor.uid)
    }

    fn visit_passage(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        match (live, wanted) {
            (Some(live), _) if live.is_dir() => drop(self.staying.insert(path.clone())),
            (Some(live), _) if self.is_live_dir(path, live) => return Err(self.unreadable(path, live)),
            (_, Some(dir)) if dir.is_dir() => {
                self.push(path, if live.is_some() { Action::Replace } else { Action::Add }, live, wanted);
                self.passages.insert(path.clone());
            }
            _ => return Ok(Next::Skip),
        }
        if wanted.is_some_and(|wanted| !wanted.is_dir()) && self.selection.covers(path) {
            return self.pass_over(path, wanted, "a directory that stays is there now");
        }
        Ok(Next::Descend)
    }

    fn visit_settings(
        &mut self,
        path: &RelPath,
        live: Option<&Entry>,
        wanted: Option<&Entry>,
        was_set_aside: bool,
    ) -> Result<Next> {
        let is_file = self.live_stat(path).is_none_or(Stat::is_file);
        if !is_file || wanted.is_some_and(|wanted| wanted.content().is_none() && !wanted.is_gap()) {
            return self.pass_over(path, wanted, "not a settings file");
        }
        if wanted.is_none() && live.is_some_and(|live| self.is_spared(path, live)) {
            return self.pass_over(path, None, "not in the snapshot");
        }
        let action = SettingsFile::new(self.restore, &self.plan, path).action(wanted)?;
        if !action.as_ref().is_some_and(Action::removes) {
            self.staying.insert(path.clone());
        }
        match action {
            Some(action) => {
                let (live, wanted) = (live.cloned(), wanted.cloned());
                self.items.insert(path.clone(), Item { path: path.clone(), action, live, wanted, is_settings: true });
            }
            None if was_set_aside => {
                return self.gap(LeftOut::new(path.clone(), "the file that was moved aside is gone"));
            }
            None => {}
        }
        Ok(Next::Skip)
    }

    fn make_equal(&mut self, path: &RelPath, live: &Entry, wanted: &Entry) {
        if let Some(action) = self.difference(path, live, wanted) {
            self.push(path, action, Some(live), Some(wanted));
        }
    }

    /// What it takes to make one entry equal to another.
    fn difference(&self, path: &RelPath, live: &Entry, wanted: &Entry) -> Option<Action> {
        // With only part of the root in view, the snapshot's groups of hard links may reach beyond it.
        let partial = matches!(self.selection, Selection::Beneath(_)) && wanted.link.is_some();
        if !live.holds_the_same(wanted) || (live.link != wanted.link && !partial) {
            return Some(Action::Replace);
        }
        let (attributes, owner) = (self.plan.owners.attributes(wanted), (live.meta.uid, live.meta.gid));
        let as_recorded = owner == (wanted.meta.uid, wanted.meta.gid) && self.restore.options.owner.is_none();
        let same_xattrs = unlabelled(&attributes.xattrs).eq(unlabelled(&live.meta.xattrs));
        let same_access = same_xattrs
            && ((attributes.owner == Some(owner) && attributes.mode == live.meta.mode)
                || (as_recorded && wanted.meta.mode == live.meta.mode));
        // Another name of the file may lie outside the root, and would change with it.
        let linked = self.live_stat(path).is_some_and(|stat| stat.linked);
        // A mode can keep even the owner from changing attributes, or from changing them back.
        let reversible = same_xattrs && attributes.mode & 0o400 != 0;
        match &live.node {
            _ if same_access && attributes.mtime == live.meta.mtime => None,
            Node::Dir(_) if same_access => self.is_ours(live).then_some(Action::SetMtime),
            Node::Dir(_) => Some(Action::SetAttributes),
            Node::File(..) if self.is_ours(live) && !linked && reversible => Some(Action::SetAttributes),
            _ => Some(Action::Replace),
        }
    }

    /// A directory that holds something that stays is not removed.
    fn spare_occupied_directories(&mut self) -> Result<()> {
        for path in &self.staying {
            for parent in path.ancestors().skip(1) {
                match self.items.get(&parent) {
                    Some(Item { action: Action::Remove, .. }) => drop(self.items.remove(&parent)),
                    Some(Item { action: Action::Replace, live: Some(live), .. }) if live.is_dir() => {
                        let problem = format!("it is a directory now, and holds {path}, which has to stay");
                        return Err(self.refusal(&parent, &problem, "move that out of the way, then restore again"));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn drop_empty_passages(&mut self) {
        for path in self.passages.iter().rev() {
            if self.items_within(path).nth(1).is_none() {
                self.items.remove(path);
            }
        }
    }

    /// Gives `--owner` what is equal to the snapshot, and so was passed over by the comparison.
    fn give_away_the_rest(&mut self) -> Result<()> {
        let (Some(_), Some(live)) = (self.restore.options.owner, self.live) else { return Ok(()) };
        self.visit_root(Some(&live.root), Some(&self.restore.snapshot.record.root));
        walk(self.restore.trees, &RelPath::root(), &self.restore.snapshot.record.root, &mut |path, entry| {
            if !self.selection.reaches(path) || self.passed_over.contains(path) || entry.is_gap() {
                return Ok(Next::Skip);
            }
            let owner = live.scan.find(path).map(|found| (found.stat.uid, found.stat.gid));
            if owner.is_some_and(|owner| Some(owner) != self.plan.owners.attributes(entry).owner)
                && !self.items.contains_key(path)
                && self.permission(path, entry.is_dir()) == Permission::Granted
            {
                self.make_equal(path, entry, entry);
            }
            Ok(Next::Descend)
        })
    }

    /// Marks the journals of the databases that are replaced, unless the snapshot has its own say about them.
    fn find_stale_journals(&mut self) -> Result<()> {
        for database in self.items.values().filter(|item| item.involves_a_database()) {
            for suffix in JOURNAL_SUFFIXES {
                let path = database.path.with_suffix(suffix)?;
                let root = &self.restore.snapshot.record.root;
                if !self.items.contains_key(&path) && self.restore.trees.find(root, &path)?.is_none() {
                    self.plan.stale_journals.insert(path);
                }
            }
        }
        Ok(())
    }
}

fn unlabelled(xattrs: &[Xattr]) -> impl Iterator<Item = &Xattr> {
    xattrs.iter().filter(|xattr| !xattr.is_label())
}
