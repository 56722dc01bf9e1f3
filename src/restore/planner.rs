//! Deciding, path by path, what a restore in place does. Nothing is changed here.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::{Action, Item, Plan, Restore};
use super::{Owners, settings};
use crate::capture::Captured;
use crate::error::{Error, ErrorKind, Result};
use crate::live::{LeftOut, STAGING, Selection};
use crate::manifest::{Class, Policy, Rules};
use crate::path::RelPath;
use crate::snapshot::{Entry, Next, Node, compare, walk};
use crate::text::escape_path;

/// What both sets of rules together say about a path.
#[derive(PartialEq)]
enum Leave {
    Granted,
    /// Only its accepted keys may change.
    KeysOnly,
    /// A directory that is not restored itself, but on the way to something that is.
    Passage,
    Denied(String),
}

pub(super) struct Planner<'a> {
    restore: &'a Restore<'a>,
    selection: &'a Selection,
    live: Option<&'a Captured>,
    plan: Plan,
    items: BTreeMap<RelPath, Item>,
    /// Directories that are made only if something goes into them.
    passages: BTreeSet<RelPath>,
    /// Live paths that stay, and so keep their parents from being removed.
    staying: BTreeSet<RelPath>,
}

impl<'a> Planner<'a> {
    pub fn new(
        restore: &'a Restore<'a>,
        selection: &'a Selection,
        live: Option<&'a Captured>,
        made_under: Policy,
        owners: Owners,
    ) -> Self {
        let untouched = live.map(|live| live.scan.left_out.clone()).unwrap_or_default();
        let staying = untouched.iter().map(|left_out| left_out.path.clone()).collect();
        let plan = Plan { items: Vec::new(), withheld: Vec::new(), untouched, gaps: Vec::new(), owners, made_under };
        Self { restore, selection, live, plan, items: BTreeMap::new(), passages: BTreeSet::new(), staying }
    }

    pub fn plan(mut self) -> Result<Plan> {
        let (trees, wanted) = (self.restore.trees, &self.restore.snapshot.record.root);
        let live = self.live.map(|live| &live.root);
        compare(trees, &RelPath::root(), live, Some(wanted), &mut |path, live, wanted| self.visit(path, live, wanted))?;
        self.spare_occupied_directories()?;
        self.drop_empty_passages();
        self.keep_hard_links_together()?;
        self.check_companions()?;
        self.check_reachable()?;
        // Our own locks change the root's time, so that alone is no difference.
        if matches!(self.items.values().collect::<Vec<_>>()[..], [Item { path, action: Action::Retime, .. }] if path.is_root())
        {
            self.items.clear();
        }
        self.plan.untouched.retain(|left_out| self.selection.covers(&left_out.path));
        self.plan.untouched.sort();
        Ok(Plan { items: self.items.into_values().collect(), ..self.plan })
    }

    fn policies(&self) -> [&Policy; 2] {
        [self.restore.policy, &self.plan.made_under]
    }

    fn leave(&self, path: &RelPath, is_dir: bool) -> Leave {
        if path.names().next_back().is_some_and(|name| name.as_bytes() == STAGING.as_bytes()) {
            return Leave::Denied("snapkeep's own".to_owned());
        }
        let mut leave = if self.selection.covers(path) { Leave::Granted } else { Leave::Passage };
        for policy in self.policies() {
            let reason = match policy.classify(path, is_dir) {
                _ if policy.traits(path, is_dir).host_only && !self.restore.same_host() && !self.restore.is_undo() => {
                    return Leave::Denied("belongs to the host that it came from".to_owned());
                }
                Class::Keep(_) => continue,
                Class::Keys(_) if leave == Leave::Passage => continue,
                Class::Keys(_) => {
                    leave = Leave::KeysOnly;
                    continue;
                }
                Class::Skip(reason) => reason,
                Class::Undeclared => LeftOut::UNDECLARED,
            };
            if !(is_dir && policy.may_keep_beneath(path)) {
                return Leave::Denied(reason.to_owned());
            }
            // An undo takes back the passages that its restore made.
            if !self.restore.is_undo() {
                leave = Leave::Passage;
            }
        }
        leave
    }

    fn push(&mut self, path: &RelPath, action: Action, live: Option<&Entry>, wanted: Option<&Entry>) {
        self.items
            .insert(path.clone(), Item { path: path.clone(), action, live: live.cloned(), wanted: wanted.cloned() });
    }

    /// Leaves a path as it is, and says why.
    fn pass_over(&mut self, path: &RelPath, wanted: Option<&Entry>, reason: &str) -> Result<Next> {
        let list = if wanted.is_some() { &mut self.plan.withheld } else { &mut self.plan.untouched };
        list.push(LeftOut { path: path.clone(), reason: reason.to_owned() });
        self.staying.insert(path.clone());
        Ok(Next::Skip)
    }

    fn is_live_dir(&self, path: &RelPath, live: &Entry) -> bool {
        live.is_dir() || self.live.and_then(|live| live.scan.find(path)).is_some_and(|found| found.stat.is_dir())
    }

    fn visit(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        if path.is_root() {
            self.visit_root(live, wanted);
            return Ok(Next::Descend);
        }
        if !self.selection.reaches(path) {
            return Ok(Next::Skip);
        }
        if let Some(Entry { node: Node::Gap(reason), .. }) = wanted {
            self.plan.gaps.push(LeftOut { path: path.clone(), reason: format!("not saved: {reason}") });
            return Ok(Next::Skip);
        }
        let of_live = live.map(|live| self.leave(path, self.is_live_dir(path, live)));
        let of_wanted = wanted.map(|wanted| self.leave(path, wanted.is_dir()));
        if let (_, Some(Leave::Denied(reason))) | (Some(Leave::Denied(reason)), _) = (&of_live, &of_wanted) {
            return self.pass_over(path, wanted, reason);
        }
        let in_the_way = self.live.and_then(|live| {
            let at = live.scan.left_out.binary_search_by(|left_out| left_out.path.cmp(path)).ok()?;
            Some(&live.scan.left_out[at].reason)
        });
        if let Some(reason) = in_the_way {
            return self.pass_over(path, wanted, &format!("what is there now stays ({reason})"));
        }
        let is = |leave: Leave| of_live.as_ref() == Some(&leave) || of_wanted.as_ref() == Some(&leave);
        if is(Leave::KeysOnly) {
            return self.visit_settings(path, live, wanted);
        }
        if is(Leave::Passage) {
            return self.visit_passage(path, live, wanted);
        }
        match (live, wanted) {
            (Some(live), None) => {
                let optional = self.policies().iter().any(|policy| policy.traits(path, live.is_dir()).optional);
                if self.restore.options.no_delete || (optional && !self.restore.is_undo()) {
                    return self.pass_over(path, None, "not in the snapshot");
                }
                self.push(path, Action::Remove, Some(live), None);
            }
            (None, _) => self.push(path, Action::Add, None, wanted),
            (Some(live), Some(wanted)) => {
                self.difference(path, live, wanted)
                    .into_iter()
                    .for_each(|action| self.push(path, action, Some(live), Some(wanted)));
            }
        }
        Ok(Next::Descend)
    }

    /// The root's own attributes guard all that is in it, so they are restored only where all of that is ours.
    fn visit_root(&mut self, live: Option<&Entry>, wanted: Option<&Entry>) {
        let plain = self.restore.policy.rules().without_excludes() == Rules::default();
        if let Some(wanted) = wanted.filter(|_| plain && self.selection.covers(&RelPath::root())) {
            let ours = live.is_none_or(|live| [0, live.meta.uid].contains(&self.plan.owners.actor.uid));
            let action = live.map_or(Some(Action::Retouch), |live| self.difference(&RelPath::root(), live, wanted));
            action
                .filter(|_| ours)
                .into_iter()
                .for_each(|action| self.push(&RelPath::root(), action, live, Some(wanted)));
        }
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

    fn visit_settings(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        let is_file = self.live.and_then(|live| live.scan.find(path)).is_none_or(|found| found.stat.is_file());
        if !is_file || wanted.is_some_and(|wanted| wanted.content().is_none()) {
            return self.pass_over(path, wanted, "not a settings file");
        }
        if wanted.is_none() && self.restore.options.no_delete {
            return self.pass_over(path, None, "not in the snapshot");
        }
        let outcome = settings::merge(self.restore, &self.plan.made_under, path, wanted)?;
        if !matches!(outcome, Some((Action::Remove, _))) {
            self.staying.insert(path.clone());
        }
        outcome.into_iter().for_each(|(action, _)| self.push(path, action, live, wanted));
        Ok(Next::Skip)
    }

    /// What it takes to make one entry equal to another.
    fn difference(&self, path: &RelPath, live: &Entry, wanted: &Entry) -> Option<Action> {
        // With only part of the root in view, neither side's groups of hard links are whole.
        let same_links = live.link == wanted.link || matches!(self.selection, Selection::Beneath(_));
        if !live.holds_the_same(wanted) || !same_links {
            return Some(Action::Replace);
        }
        let attributes = self.plan.owners.attributes(wanted);
        let unlabelled = |xattrs: &[crate::disk::Xattr]| {
            xattrs.iter().filter(|xattr| !xattr.is_label()).cloned().collect::<Vec<_>>()
        };
        let same_access = attributes.mode == live.meta.mode
            && (attributes.owner == Some((live.meta.uid, live.meta.gid))
                || (live.meta.uid, live.meta.gid) == (wanted.meta.uid, wanted.meta.gid))
            && unlabelled(&attributes.xattrs) == unlabelled(&live.meta.xattrs);
        let ours = [0, live.meta.uid].contains(&self.plan.owners.actor.uid);
        // Another name of the file may lie outside the root, and would change with it.
        let linked = self.live.and_then(|live| live.scan.find(path)).is_some_and(|found| found.stat.linked);
        match &live.node {
            _ if same_access && attributes.mtime == live.meta.mtime => None,
            Node::Dir(_) if same_access => ours.then_some(Action::Retime),
            Node::Dir(_) => Some(Action::Retouch),
            Node::File(..) if ours && !linked => Some(Action::Retouch),
            _ => Some(Action::Replace),
        }
    }

    fn refusal(&self, path: &RelPath, problem: &str, hint: &str) -> Error {
        let message = format!("cannot restore {}: {problem}", escape_path(&self.restore.root.path().join(path)));
        Error::new(ErrorKind::Refused, message).with_hint(hint)
    }

    fn unreadable(&self, path: &RelPath, live: &Entry) -> Error {
        let reason = if let Node::Gap(reason) = &live.node { reason.as_str() } else { "" };
        let hint = "make it readable; --no-undo replaces a file without saving it first";
        self.refusal(path, &format!("what is there now cannot be read ({reason})"), hint)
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
            if !self.items.range(path..).nth(1).is_some_and(|(next, _)| next.starts_with(path)) {
                self.items.remove(path);
            }
        }
    }

    /// When one name of a hard-linked file is written, all are, so that they stay one file.
    fn keep_hard_links_together(&mut self) -> Result<()> {
        let groups: BTreeSet<RelPath> =
            self.items.values().filter_map(|item| item.wanted.as_ref()?.link.clone()).collect();
        let Some(live) = self.live.filter(|_| !groups.is_empty()) else { return Ok(()) };
        let trees = self.restore.trees;
        walk(trees, &RelPath::root(), &self.restore.snapshot.record.root, &mut |path, entry| {
            let member =
                entry.link.as_ref().is_some_and(|group| groups.contains(group)) && !entry.is_dir() && !entry.is_gap();
            if member && self.leave(path, false) == Leave::Granted {
                match self.items.get_mut(path) {
                    Some(item) if matches!(item.action, Action::Retouch) => item.action = Action::Replace,
                    Some(_) => {}
                    None => {
                        let same = trees.find(&live.root, path)?.filter(|live| live.holds_the_same(entry));
                        same.into_iter().for_each(|live| self.push(path, Action::Replace, Some(&live), Some(entry)));
                    }
                }
            }
            Ok(if self.selection.reaches(path) { Next::Descend } else { Next::Skip })
        })
    }

    /// Refuses to write one of a group of paths that go together without the others.
    fn check_companions(&self) -> Result<()> {
        if self.restore.is_undo() {
            return Ok(());
        }
        let root = &self.restore.snapshot.record.root;
        let in_snapshot = |path: &RelPath| self.restore.trees.find(root, path).is_ok_and(|entry| entry.is_some());
        for policy in self.policies() {
            let needed = policy
                .missing(&in_snapshot)
                .into_iter()
                .map(|(path, _)| path)
                .filter(|path| !policy.items().contains(path));
            let unavailable = self.plan.withheld.iter().chain(&self.plan.gaps).map(|left_out| left_out.path.clone());
            for lacking in needed.chain(unavailable) {
                let is_written = |path: &RelPath| {
                    let mut beneath = self.items.range(path..).take_while(|(other, _)| other.starts_with(path));
                    beneath.any(|(_, item)| item.wanted.as_ref().is_some_and(|wanted| !wanted.is_dir()))
                };
                let mut companions = policy.companions(&lacking).into_iter().filter(|path| !lacking.starts_with(path));
                if let Some(path) = companions.find(is_written) {
                    let problem = format!("it goes together with {lacking}, which this snapshot cannot give");
                    return Err(self.refusal(&path, &problem, "choose another snapshot, or other paths with --path"));
                }
            }
        }
        Ok(())
    }

    /// Refuses changes that could not be saved first, or not be made by renaming.
    fn check_reachable(&self) -> Result<()> {
        let Some(scan) = self.live.map(|live| &live.scan) else { return Ok(()) };
        let mut mounts = Vec::new();
        scan.each(&mut |dir, found| {
            if found.stat.mount || (found.stat.is_dir() && found.stat.device != scan.stat.device) {
                mounts.push(dir.join(&found.name));
            }
        });
        for mount in mounts {
            let mut beneath = self.items.range(&mount..).take_while(|(path, _)| path.starts_with(&mount));
            if let Some((path, _)) = beneath.find(|(_, item)| !matches!(item.action, Action::Retime)) {
                let problem = format!("another filesystem is mounted at {mount}");
                return Err(self.refusal(
                    path,
                    &problem,
                    "make that directory a source of its own, or use --path or --to",
                ));
            }
        }
        for Item { path, live, action, .. } in self.items.values() {
            let unreadable =
                live.as_ref().filter(|live| live.is_gap() && matches!(action, Action::Replace | Action::Remove));
            if let Some(live) = unreadable.filter(|live| !self.restore.options.no_undo || self.is_live_dir(path, live))
            {
                return Err(self.unreadable(path, live));
            }
        }
        Ok(())
    }
}
