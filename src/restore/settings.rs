//! Restoring a settings file: its accepted keys are merged into the live one, and no other byte changes.
//!
//! The other bytes are in no snapshot, so a file that has any is never removed or replaced, only set aside.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::PathBuf;

use super::plan::{Action, Plan, Restore};
use super::safety::Note;
use crate::base::error::{At, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::lock_settings;
use crate::manifest::{Accepted, Class, CompiledRules, Edit, KeyChange, KeyRules, MAX_TEXT, Merge, is_blank, unmerge};
use crate::os::{Attributes, Stat};
use crate::root::{LockOutcome, kept_path, read_whole};
use crate::snapshot::{Entry, Form, Node};

/// What becomes of a settings file.
pub(super) struct Rewrite {
    pub action: Action,
    /// The new file, unless the action is to remove it.
    pub file: Option<(Vec<u8>, Attributes)>,
    /// The file that was set aside and now comes back.
    pub taken_from: Option<(RelPath, Stat)>,
    edits: Vec<Edit>,
}

pub(super) type Rewrites = BTreeMap<RelPath, Rewrite>;

impl Rewrite {
    fn new(action: Action, file: Option<(Vec<u8>, Attributes)>) -> Self {
        Self { action, file, taken_from: None, edits: Vec::new() }
    }

    /// What it takes to undo this, for the restore with this mark.
    pub fn note(&self, mark: u32) -> Option<Note> {
        match self.action {
            _ if self.action.sets_aside() => Some(Note::SetAside(mark)),
            Action::Reinstate { .. } => Some(Note::Unmended),
            _ => (!self.edits.is_empty()).then(|| Note::Merged(self.edits.clone())),
        }
    }
}

/// Works the plan's settings files out again, as their programs may have rewritten them since it was made.
pub(super) fn rewrite_all(restore: &Restore<'_>, plan: &Plan) -> Result<Rewrites> {
    let mut rewrites = Rewrites::new();
    for item in plan.items.iter().filter(|item| item.is_settings) {
        let as_planned = |Rewrite { action, .. }: &Rewrite| {
            discriminant(action) == discriminant(&item.action) && action.sets_aside() == item.action.sets_aside()
        };
        let rewrite = SettingsFile::new(restore, plan, &item.path).rewrite(item.wanted.as_ref(), Stage::Writing)?;
        rewrites.insert(item.path.clone(), rewrite.filter(as_planned).ok_or_else(|| restore.outdated(&item.path))?);
    }
    Ok(rewrites)
}

/// A file is worked out twice. Its values may be large, so each time keeps only what it needs.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Needs the keys that change, to show them.
    Planning,
    /// Needs the new file.
    Writing,
}

impl Stage {
    fn changes(self, merge: &Merge<'_>) -> Vec<KeyChange> {
        if self == Self::Planning { merge.changes() } else { Vec::new() }
    }
}

/// A small file in the root, whole.
struct Read {
    bytes: Vec<u8>,
    stat: Stat,
    attributes: Attributes,
}

pub(super) struct SettingsFile<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    path: &'a RelPath,
    /// The path as errors name it.
    shown: PathBuf,
    /// The keys that the snapshot's rules accept, and those that the target's do. `None` takes the whole file.
    theirs: Option<KeyRules>,
    ours: Option<KeyRules>,
}

impl<'a> SettingsFile<'a> {
    pub fn new(restore: &'a Restore<'a>, plan: &'a Plan, path: &'a RelPath) -> Self {
        let rules_in = |compiled: &CompiledRules| match compiled.classify(path, false) {
            // An undo puts back the values that were there, whatever they were.
            Class::Keys(rules) if plan.is_undo => Some(rules.without_constraints()),
            Class::Keys(rules) => Some(rules.clone()),
            _ => None,
        };
        let shown = restore.root.path().join(path.to_path());
        Self { restore, plan, path, shown, theirs: rules_in(&plan.made_under), ours: rules_in(restore.compiled) }
    }

    /// The rules whose lock guards the file. Taking a lock makes and removes a directory, so rules
    /// from a store may name only the usual one.
    pub fn locking(&self) -> Option<&KeyRules> {
        let is_usual = |rules: &&KeyRules| rules.lock_dir == self.path.with_suffix(".lock").ok();
        self.ours.as_ref().or(self.theirs.as_ref().filter(is_usual))
    }

    pub fn lock(&self) -> Result<Option<LockOutcome>> {
        self.locking().map(|rules| lock_settings(self.restore.root, rules, self.restore.system())).transpose()
    }

    fn read(&self, path: &RelPath) -> Result<Option<Read>> {
        let read = self.restore.root.open_one(path).and_then(|file| {
            let stat = *file.stat();
            Ok(Read {
                bytes: read_whole(&*file, MAX_TEXT)?,
                stat,
                attributes: Attributes::of(&stat, file.xattrs().map_err(std::io::Error::other)?),
            })
        });
        read.optional().at("read", self.restore.root.path().join(path.to_path()))
    }

    fn stored(&self, wanted: Option<&Entry>) -> Result<Accepted> {
        let Some(Node::File(content, form)) = wanted.map(|wanted| &wanted.node) else { return Ok(no_keys()) };
        let json = self.restore.trees.read(content, MAX_TEXT).map_err(|error| error.within(self.path))?;
        Ok(Accepted { json, rejected: if let Form::Keys { rejected } = form { rejected.clone() } else { Vec::new() } })
    }

    fn merge<'m>(&'m self, live: Option<&'m [u8]>, stored: &'m Accepted) -> Result<Merge<'m>> {
        Merge::new(live, stored, self.theirs.as_ref(), self.ours.as_ref(), &self.shown)
    }

    /// Whether a file has nothing in it but accepted keys.
    fn is_all_accepted(&self, live: &[u8]) -> bool {
        let is_empty = |rest: Vec<u8>| rest.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(b"{}");
        is_blank(live) || self.merge(Some(live), &no_keys()).and_then(|merge| merge.bytes()).is_ok_and(is_empty)
    }

    /// What the file calls for as it is now, if anything.
    pub fn action(&self, wanted: Option<&Entry>) -> Result<Option<Action>> {
        Ok(self.rewrite(wanted, Stage::Planning)?.map(|rewrite| rewrite.action))
    }

    fn rewrite(&self, wanted: Option<&Entry>, stage: Stage) -> Result<Option<Rewrite>> {
        let held = self.lock()?;
        let live = self.read(self.path)?;
        drop(held);
        let note = self.plan.notes.get(self.path);
        if let Some(Note::SetAside(mark)) = note {
            return self.reinstate(*mark, live);
        }
        let stored = self.stored(wanted)?;
        let Some(Read { bytes: live, attributes, .. }) = live else {
            let Some(wanted) = wanted else { return Ok(None) };
            let afresh = self.merge(None, &stored)?;
            let file = (afresh.bytes()?, self.plan.owners.attributes_of_new(wanted));
            return Ok(Some(Rewrite::new(Action::Merge(stage.changes(&afresh)), Some(file))));
        };
        if self.plan.is_undo && wanted.is_none() && self.is_all_accepted(&live) {
            return Ok(Some(Rewrite::new(Action::Remove, None)));
        }
        // The live file holds more than the snapshot knows of, so who may read it stays as it is.
        let undone = wanted.filter(|_| self.plan.is_undo).map(|wanted| wanted.meta.mtime);
        let mtime = undone.unwrap_or_else(|| self.restore.system().clock.now().into());
        let attributes = Attributes { mtime, ..attributes };
        let broken = match self.merged(&live, &stored, &attributes, stage) {
            Err(error) if error.kind() == ErrorKind::Invalid => error,
            outcome => return outcome,
        };
        // If this fails too, the fault is in the snapshot and not in the live file.
        let afresh = self.merge(None, &stored)?;
        if self.restore.options.replace_broken || matches!(note, Some(Note::Unmended)) {
            let file = (afresh.bytes()?, attributes);
            Ok(Some(Rewrite::new(Action::ReplaceBroken(stage.changes(&afresh)), Some(file))))
        } else if self.plan.is_undo {
            Err(broken.with_hint("mend the file, then undo again"))
        } else {
            Err(broken.with_remedy(Remedy::ReplaceBrokenSettings))
        }
    }

    /// The live file with the stored keys in it, unless it has them already.
    fn merged(&self, live: &[u8], stored: &Accepted, attributes: &Attributes, stage: Stage) -> Result<Option<Rewrite>> {
        let merge = self.merge(Some(live), stored)?;
        if merge.is_empty() {
            return Ok(None);
        }
        if stage == Stage::Planning {
            // A merge that cannot be made is refused before the user is asked.
            merge.bytes()?;
            return Ok(Some(Rewrite::new(Action::Merge(merge.changes()), None)));
        }
        let exact = match (self.plan.notes.get(self.path), &self.ours) {
            (Some(Note::Merged(edits)), Some(rules)) => unmerge(live, edits, merge.bytes()?, rules),
            _ => None,
        };
        let (bytes, edits) = match exact {
            Some(exact) => (exact, Vec::new()),
            None => merge.bytes_and_edits()?,
        };
        Ok(Some(Rewrite { edits, ..Rewrite::new(Action::Merge(Vec::new()), Some((bytes, attributes.clone()))) }))
    }

    /// Brings back the file that the restore with this mark set aside, if it is still there.
    fn reinstate(&self, mark: u32, live: Option<Read>) -> Result<Option<Rewrite>> {
        let from = kept_path(self.path, mark)?;
        let sets_aside = self.ours.is_some() && live.is_some_and(|live| !self.is_all_accepted(&live.bytes));
        let action = Action::Reinstate { sets_aside };
        Ok(self.read(&from)?.map(|Read { bytes, stat, attributes }| Rewrite {
            taken_from: Some((from, stat)),
            ..Rewrite::new(action, Some((bytes, attributes)))
        }))
    }
}

fn no_keys() -> Accepted {
    Accepted { json: b"{}".to_vec(), rejected: Vec::new() }
}
