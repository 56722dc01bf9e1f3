//! Deciding what to do at each path where the root and the snapshot differ.
//!
//! Throughout, `live` is the entry that is in the root now, and `wanted` is the snapshot's.

use super::permission::Permission;
use super::planner::{ALREADY_THERE, Planner};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::Xattr;
use crate::format::snapshot::{Entry, Node, Note};
use crate::manifest::{LeftOut, Reason, Rules};
use crate::restore::plan::{Action, Item};
use crate::restore::settings::SettingsFile;
use crate::root::Selection;
use crate::snapshot::{Next, compare, is_directory_of_other_roots, walk};

/// The bit of a mode that lets the owner read.
const OWNER_READ: u16 = 0o400;

impl<'a> Planner<'a> {
    /// Plans for `top` and all beneath it.
    pub fn compare(&mut self, top: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<()> {
        compare(self.restore.trees, top, live, wanted, &mut |path, live, wanted| {
            if self.settled_twins.contains(path) || self.visit(path, live, wanted)? == Next::Skip {
                return Ok(Next::Skip);
            }
            if let Some(wanted) = wanted
                && wanted.is_dir()
                && self.restore.compiled.ignores_case_in(path)
            {
                self.settle_twins(path, wanted)?;
            }
            Ok(Next::Descend)
        })
    }

    fn visit(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        if path.is_root() {
            self.visit_root(live, wanted);
            return Ok(Next::Descend);
        }
        if !self.selection.reaches(path) {
            return Ok(Next::Skip);
        }
        if wanted.is_some() && is_directory_of_other_roots(&self.plan.made_under, path) {
            return Ok(Next::Skip);
        }
        if let Some(live) = live.filter(|_| self.restore.options.missing_only) {
            return Ok(self.visit_existing(path, live, wanted));
        }
        // A malformed settings file is a gap in a safety snapshot, but an undo can fetch it from where it was moved.
        let was_set_aside = self.was_set_aside(path);
        if let Some(Entry { node: Node::Gap(reason), .. }) = wanted
            && !was_set_aside
        {
            self.plan.gaps.push(LeftOut::gap(path, reason));
            return Ok(Next::Skip);
        }

        // Rules may treat a directory and a file differently, so each side gets its own answer.
        let for_live = live.map(|live| self.permission(path, self.is_live_dir(path, live)));
        let for_wanted = wanted.map(|wanted| self.permission(path, wanted.is_dir()));
        match (&for_live, &for_wanted) {
            (Some(Permission::Ancestor), Some(Permission::Denied(reason))) if !wanted.is_some_and(Entry::is_dir) => {
                // The snapshot's file is not restored, but it still says that nothing lay beneath this path.
                self.note_not_restored(path, false, reason);
                return self.visit_ancestor(path, live, None);
            }
            (_, Some(Permission::Denied(reason))) | (Some(Permission::Denied(reason)), _) => {
                self.leave_alone(path, wanted, reason);
                return Ok(Next::Skip);
            }
            _ => {}
        }
        if let Some(reason) = self.why_left_out(path) {
            // A rewind means a `.git` to stay. An undo has one in its snapshot only if the rewind changed that.
            if *reason != Reason::Repository || (self.plan.is_undo && wanted.is_some()) {
                self.leave_alone(path, wanted, &format!("what is there now stays ({reason})"));
            }
            return Ok(Next::Skip);
        }

        let permissions = [for_live, for_wanted];
        if was_set_aside || permissions.contains(&Some(Permission::KeysOnly)) {
            self.visit_settings(path, live, wanted)?;
            Ok(Next::Skip)
        } else if permissions.contains(&Some(Permission::Ancestor)) {
            self.visit_ancestor(path, live, wanted)
        } else {
            Ok(self.visit_granted(path, live, wanted))
        }
    }

    /// A path that is there, in a restore of only what is missing.
    fn visit_existing(&mut self, path: &RelPath, live: &Entry, wanted: Option<&Entry>) -> Next {
        match wanted {
            Some(wanted) if live.is_dir() && wanted.is_dir() => {
                self.staying.insert(path.clone());
                return Next::Descend;
            }
            Some(wanted) if !live.holds_the_same(wanted) => self.leave_alone(path, Some(wanted), ALREADY_THERE),
            _ => self.mark_left_alone(path),
        }
        Next::Skip
    }

    /// Whether the restore that is being undone moved the file at `path` aside.
    fn was_set_aside(&self, path: &RelPath) -> bool {
        matches!(self.plan.notes.get(path), Some(Note::SetAside(_)))
    }

    /// Why the walk left out what is at `path` in the root, if it did.
    fn why_left_out(&self, path: &RelPath) -> Option<&'a Reason> {
        let left_out = &self.live?.scan.left_out;
        let at = left_out.binary_search_by(|left_out| left_out.path.cmp(path)).ok()?;
        Some(&left_out[at].reason)
    }

    /// The root's mode and owner decide who can reach anything in it. So they are restored only if the rules keep
    /// everything, and the whole root is selected.
    fn visit_root(&mut self, live: Option<&Entry>, wanted: Option<&Entry>) {
        let root = RelPath::root();
        if self.restore.compiled.rules().without_excludes() != Rules::default() || !self.selection.covers(&root) {
            return;
        }
        if self.restore.options.missing_only && live.is_some() {
            return;
        }
        match (live, wanted) {
            (Some(live), Some(wanted)) if self.may_set_attributes(live) => self.make_equal(&root, live, wanted),
            (None, _) => self.push(&root, Action::SetAttributes, None, wanted),
            _ => {}
        }
    }

    /// A path that the restore may change as it likes.
    fn visit_granted(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Next {
        match (live, wanted) {
            (Some(live), None) if self.is_spared(path, live) => {
                self.leave_alone(path, None, "not in the snapshot");
                return Next::Skip;
            }
            (Some(_), None) => self.push(path, Action::Remove, live, None),
            (Some(live), Some(wanted)) => self.make_equal(path, live, wanted),
            (None, _) => self.push(path, Action::Add, None, wanted),
        }
        Next::Descend
    }

    /// A directory that only leads to what is restored. If it is there it stays as it is, and otherwise it is made.
    fn visit_ancestor(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<Next> {
        match (live, wanted) {
            (Some(live), _) if live.is_dir() => {
                self.staying.insert(path.clone());
            }
            (Some(live), _) if self.is_live_dir(path, live) => return Err(self.unreadable(path, live)),
            (_, Some(dir)) if dir.is_dir() => {
                let action = if live.is_some() { Action::Change } else { Action::Add };
                self.push(path, action, live, wanted);
                self.ancestors.insert(path.clone());
            }
            _ => return Ok(Next::Skip),
        }
        if wanted.is_some_and(|wanted| !wanted.is_dir()) && self.selection.covers(path) {
            self.leave_alone(path, wanted, "a directory that stays is there now");
            return Ok(Next::Skip);
        }
        Ok(Next::Descend)
    }

    /// A file of which only the accepted keys may change.
    fn visit_settings(&mut self, path: &RelPath, live: Option<&Entry>, wanted: Option<&Entry>) -> Result<()> {
        let live_is_no_file = self.live_stat(path).is_some_and(|stat| !stat.is_file());
        let wanted_is_no_file = wanted.is_some_and(|wanted| wanted.content().is_none() && !wanted.is_gap());
        if live_is_no_file || wanted_is_no_file {
            self.leave_alone(path, wanted, "not a settings file");
            return Ok(());
        }
        if wanted.is_none() && live.is_some_and(|live| self.is_spared(path, live)) {
            self.leave_alone(path, None, "not in the snapshot");
            return Ok(());
        }
        if wanted.is_some() && self.permission_of_lost_machine(path, false) == Some(Permission::Granted) {
            self.plan.gaps.push(LeftOut::new(path.clone(), "not restored but for the keys that are accepted here"));
        }
        let action = SettingsFile::new(self.restore, &self.plan, path).action(wanted)?;
        if !action.as_ref().is_some_and(Action::removes) {
            self.staying.insert(path.clone());
        }
        if let Some(action) = action {
            self.items.insert(path.clone(), Item::new(path, action, live, wanted).for_settings());
        } else if self.was_set_aside(path) {
            self.plan.gaps.push(LeftOut::new(path.clone(), "the file that was moved aside is gone"));
        }
        Ok(())
    }

    /// Only a file's owner and the superuser can set its mode and its mtime.
    fn may_set_attributes(&self, live: &Entry) -> bool {
        let uid = self.plan.owners.actor.uid;
        uid == 0 || uid == live.meta.uid
    }

    fn make_equal(&mut self, path: &RelPath, live: &Entry, wanted: &Entry) {
        if let Some(action) = self.difference(path, live, wanted) {
            self.push(path, action, Some(live), Some(wanted));
        }
    }

    /// What it takes to make one entry equal to another, if anything.
    fn difference(&self, path: &RelPath, live: &Entry, wanted: &Entry) -> Option<Action> {
        // A group of hard links is known by its first name. If only part of the root was walked, that name may lie
        // outside the part, and then the two entries differ although the files are linked as they should be.
        let may_see_part_of_group = matches!(self.selection, Selection::Beneath(_)) && wanted.link.is_some();
        if !live.holds_the_same(wanted) || (live.link != wanted.link && !may_see_part_of_group) {
            return Some(Action::Change);
        }

        let attributes = self.plan.owners.attributes(wanted);
        let live_owner = (live.meta.uid, live.meta.gid);
        let is_as_restored = attributes.owner == Some(live_owner) && live.has_mode(attributes.mode);
        // Another user's file that still has its recorded owner and mode is not taken over for nothing.
        let is_as_recorded = self.restore.options.owner.is_none()
            && live_owner == (wanted.meta.uid, wanted.meta.gid)
            && live.has_mode(wanted.meta.mode);
        let same_xattrs = without_labels(&attributes.xattrs).eq(without_labels(&live.meta.xattrs));
        let same_access = same_xattrs && (is_as_restored || is_as_recorded);
        if same_access && attributes.mtime == live.meta.mtime {
            return None;
        }

        // Another name of the file may lie outside the root, and would get the new attributes too.
        let is_linked = self.live_stat(path).is_some_and(|stat| stat.linked);
        // A mode can keep even the owner from changing extended attributes, or from opening the file to roll back.
        let can_roll_back = same_xattrs && attributes.mode & OWNER_READ != 0;
        match &live.node {
            Node::Dir(_) if !same_access => Some(Action::SetAttributes),
            Node::Dir(_) if self.may_set_attributes(live) => Some(Action::SetMtime),
            Node::Dir(_) => None,
            Node::File(..) if self.may_set_attributes(live) && !is_linked && can_roll_back => {
                Some(Action::SetAttributes)
            }
            _ => Some(Action::Change),
        }
    }

    /// The comparison never visits what is equal to the snapshot. If an owner was asked for, that has to get it too.
    pub fn change_owner_of_the_rest(&mut self) -> Result<()> {
        let restore = self.restore;
        let Some(live) = self.live else { return Ok(()) };
        if restore.options.owner.is_none() || restore.options.missing_only {
            return Ok(());
        }
        self.visit_root(Some(&live.root), Some(restore.wanted_root()));
        walk(restore.trees, &RelPath::root(), restore.wanted_root(), &mut |path, entry| {
            if !self.selection.reaches(path) || self.left_alone.contains(path) || entry.is_gap() {
                return Ok(Next::Skip);
            }
            if let Some(stat) = self.live_stat(path)
                && Some((stat.uid, stat.gid)) != self.plan.owners.attributes(entry).owner
                && !self.items.contains_key(path)
                && self.permission(path, entry.is_dir()) == Permission::Granted
            {
                self.make_equal(path, entry, entry);
            }
            Ok(Next::Descend)
        })
    }
}

fn without_labels(xattrs: &[Xattr]) -> impl Iterator<Item = &Xattr> {
    xattrs.iter().filter(|xattr| !xattr.is_label())
}
