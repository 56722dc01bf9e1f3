//! Restoring a settings file: its accepted keys are merged into the live one, and no other byte changes.
//!
//! The other bytes are in no snapshot, so a file that has any is never removed or replaced, only set aside.

use std::collections::BTreeMap;
use std::io;
use std::mem::discriminant;
use std::path::PathBuf;

use super::plan::{Action, Plan};
use super::request::Restore;
use crate::base::error::{At, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::lock_settings;
use crate::format::snapshot::{Edit, Entry, Form, Node, Note};
use crate::manifest::{Accepted, Class, CompiledRules, KeyChange, KeyRules, MAX_TEXT, Merge, is_blank, unmerge};
use crate::os::{Attributes, Stat};
use crate::root::{LockOutcome, kept_path, read_whole};

/// What becomes of a settings file.
pub(super) struct Rewrite {
    pub action: Action,
    /// The new file, unless the action is to remove it.
    pub file: Option<WholeFile>,
    /// The file that was set aside and now comes back.
    pub taken_from: Option<(RelPath, Stat)>,
    /// What gives the file back its layout in an undo.
    edits: Vec<Edit>,
}

pub(super) type Rewrites = BTreeMap<RelPath, Rewrite>;

/// A small file in memory.
pub(super) struct WholeFile {
    pub bytes: Vec<u8>,
    pub attributes: Attributes,
}

impl Rewrite {
    fn new(action: Action, file: Option<WholeFile>) -> Self {
        Self { action, file, taken_from: None, edits: Vec::new() }
    }

    /// What it takes to undo this, for the restore with this aside number.
    pub fn note(&self, aside_number: u32) -> Option<Note> {
        if self.action.sets_aside() {
            Some(Note::SetAside(aside_number))
        } else if matches!(self.action, Action::Reinstate { .. }) {
            Some(Note::Unmended)
        } else if !self.edits.is_empty() {
            Some(Note::Merged(self.edits.clone()))
        } else {
            None
        }
    }
}

/// Works the plan's settings files out again, as their programs may have rewritten them since it was made.
pub(super) fn rewrite_all(restore: &Restore<'_>, plan: &Plan) -> Result<Rewrites> {
    let mut rewrites = Rewrites::new();
    for item in plan.items.iter().filter(|item| item.is_settings) {
        let file = SettingsFile::new(restore, plan, &item.path);
        match file.rewrite(item.wanted().as_ref(), Purpose::Writing)? {
            Some(rewrite) if is_same_kind(&rewrite.action, &item.action) => {
                rewrites.insert(item.path.clone(), rewrite);
            }
            _ => return Err(restore.outdated(&item.path)),
        }
    }
    Ok(rewrites)
}

/// Whether two actions differ at most in the keys that they change.
fn is_same_kind(one: &Action, other: &Action) -> bool {
    discriminant(one) == discriminant(other) && one.sets_aside() == other.sets_aside()
}

/// A file is worked out twice. Its values may be large, so each time keeps only what it needs.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Needs the keys that change, to show them.
    Planning,
    /// Needs the new file.
    Writing,
}

impl Purpose {
    fn changes(self, merge: &Merge<'_>) -> Vec<KeyChange> {
        if self == Self::Planning { merge.changes() } else { Vec::new() }
    }
}

pub(super) struct SettingsFile<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    path: &'a RelPath,
    /// The path as errors name it.
    full_path: PathBuf,
    /// The keys that the snapshot's rules accept. `None` if they keep the whole file.
    snapshot_keys: Option<KeyRules>,
    /// The same for the target's rules.
    target_keys: Option<KeyRules>,
}

impl<'a> SettingsFile<'a> {
    pub fn new(restore: &'a Restore<'a>, plan: &'a Plan, path: &'a RelPath) -> Self {
        let keys_in = |compiled: &CompiledRules| match compiled.classify(path, false) {
            // An undo puts back the values that were there, whatever they were.
            Class::Keys(rules) if plan.is_undo => Some(rules.without_constraints()),
            Class::Keys(rules) => Some(rules.clone()),
            _ => None,
        };
        let snapshot_keys = keys_in(&plan.made_under);
        let target_keys = keys_in(restore.compiled);
        Self { restore, plan, path, full_path: restore.full_path(path), snapshot_keys, target_keys }
    }

    /// The rules that name the file's lock, if any do.
    ///
    /// Taking a lock makes and removes a directory. The snapshot's rules come from the store, which could name any
    /// directory in the root to have it removed, so they count only if their lock is the file's name with `.lock`.
    pub fn lock_rules(&self) -> Option<&KeyRules> {
        match (&self.target_keys, &self.snapshot_keys) {
            (Some(rules), _) => Some(rules),
            (None, Some(rules)) if rules.lock_dir == self.path.with_suffix(".lock").ok() => Some(rules),
            _ => None,
        }
    }

    pub fn lock(&self) -> Result<Option<LockOutcome>> {
        let Some(rules) = self.lock_rules() else { return Ok(None) };
        lock_settings(self.restore.root, rules, self.restore.system()).map(Some)
    }

    /// What the file calls for as it is now, if anything.
    pub fn action(&self, wanted: Option<&Entry>) -> Result<Option<Action>> {
        Ok(self.rewrite(wanted, Purpose::Planning)?.map(|rewrite| rewrite.action))
    }

    fn rewrite(&self, wanted: Option<&Entry>, purpose: Purpose) -> Result<Option<Rewrite>> {
        let lock = self.lock()?;
        let live = self.read(self.path)?.map(|(file, _)| file);
        drop(lock);
        if let Some(Note::SetAside(aside_number)) = self.note() {
            return self.reinstate(*aside_number, live);
        }
        let stored = self.stored(wanted)?;
        let Some(mut live) = live else {
            let Some(wanted) = wanted else { return Ok(None) };
            let afresh = self.merge(None, &stored)?;
            let file = WholeFile { bytes: afresh.bytes()?, attributes: self.plan.owners.attributes_of_new(wanted) };
            return Ok(Some(Rewrite::new(Action::Merge(purpose.changes(&afresh)), Some(file))));
        };
        if self.plan.is_undo && wanted.is_none() && self.has_only_accepted_keys(&live.bytes) {
            return Ok(Some(Rewrite::new(Action::Remove, None)));
        }
        // The live file may hold secrets that the snapshot knows nothing of, so it keeps its owner and its mode.
        live.attributes.mtime = match wanted {
            Some(wanted) if self.plan.is_undo => wanted.meta.mtime,
            _ => self.restore.system().clock.now().into(),
        };
        let malformed = match self.merged(&live, &stored, purpose) {
            Err(error) if error.kind() == ErrorKind::Invalid => error,
            outcome => return outcome,
        };
        // If this fails too, the fault is in the snapshot and not in the live file.
        let afresh = self.merge(None, &stored)?;
        if self.restore.options.replace_broken || matches!(self.note(), Some(Note::Unmended)) {
            let file = WholeFile { bytes: afresh.bytes()?, attributes: live.attributes };
            Ok(Some(Rewrite::new(Action::ReplaceBroken(purpose.changes(&afresh)), Some(file))))
        } else if self.plan.is_undo {
            Err(malformed.with_hint("mend the file, then undo again"))
        } else {
            Err(malformed.with_remedy(Remedy::ReplaceBrokenSettings))
        }
    }

    /// The live file with the stored keys in it, unless it has them already.
    fn merged(&self, live: &WholeFile, stored: &Accepted, purpose: Purpose) -> Result<Option<Rewrite>> {
        let merge = self.merge(Some(&live.bytes), stored)?;
        if merge.is_empty() {
            return Ok(None);
        }
        if purpose == Purpose::Planning {
            // A merge that cannot be made is refused before the user is asked.
            merge.bytes()?;
            return Ok(Some(Rewrite::new(Action::Merge(merge.changes()), None)));
        }
        // If it can, an undo gives back the very bytes that were there, and not only the same values.
        let original = match (self.note(), &self.target_keys) {
            (Some(Note::Merged(edits)), Some(rules)) => unmerge(&live.bytes, edits, merge.bytes()?, rules),
            _ => None,
        };
        let (bytes, edits) = match original {
            Some(original) => (original, Vec::new()),
            None => merge.bytes_and_edits()?,
        };
        let file = WholeFile { bytes, attributes: live.attributes.clone() };
        Ok(Some(Rewrite { edits, ..Rewrite::new(Action::Merge(Vec::new()), Some(file)) }))
    }

    /// Brings back the file that the restore with this aside number set aside, if it is still there.
    fn reinstate(&self, aside_number: u32, live: Option<WholeFile>) -> Result<Option<Rewrite>> {
        let from = kept_path(self.path, aside_number)?;
        let sets_aside =
            self.target_keys.is_some() && live.is_some_and(|live| !self.has_only_accepted_keys(&live.bytes));
        let Some((file, stat)) = self.read(&from)? else { return Ok(None) };
        let rewrite = Rewrite::new(Action::Reinstate { sets_aside }, Some(file));
        Ok(Some(Rewrite { taken_from: Some((from, stat)), ..rewrite }))
    }

    /// What the restore that is being undone did to the file.
    fn note(&self) -> Option<&Note> {
        self.plan.notes.get(self.path)
    }

    /// A file in the root, with its status. `None` if there is none.
    fn read(&self, path: &RelPath) -> Result<Option<(WholeFile, Stat)>> {
        let read = || -> io::Result<_> {
            let file = self.restore.root.open_one(path)?;
            let stat = *file.stat();
            let bytes = read_whole(&*file, MAX_TEXT)?;
            let xattrs = file.xattrs().map_err(io::Error::other)?;
            Ok((WholeFile { bytes, attributes: Attributes::of(&stat, xattrs) }, stat))
        };
        read().optional().at("read", self.restore.full_path(path))
    }

    /// The keys that the snapshot has.
    fn stored(&self, wanted: Option<&Entry>) -> Result<Accepted> {
        let Some(Entry { node: Node::File(content, form), .. }) = wanted else { return Ok(no_keys()) };
        let text = self.restore.trees.read(content, MAX_TEXT).map_err(|error| error.within(self.path))?;
        let rejected = if let Form::Keys { rejected } = form { rejected.clone() } else { Vec::new() };
        Ok(Accepted { text, rejected })
    }

    fn merge<'m>(&'m self, live: Option<&'m [u8]>, stored: &'m Accepted) -> Result<Merge<'m>> {
        Merge::new(live, stored, self.snapshot_keys.as_ref(), self.target_keys.as_ref(), &self.full_path)
    }

    /// Whether nothing is left of a file once its accepted keys are taken out. A malformed file has more in it.
    fn has_only_accepted_keys(&self, live: &[u8]) -> bool {
        if is_blank(live) {
            return true;
        }
        match self.merge(Some(live), &no_keys()).and_then(|merge| merge.bytes()) {
            Ok(rest) => is_blank(&rest) || rest.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(b"{}"),
            Err(_) => false,
        }
    }
}

fn no_keys() -> Accepted {
    Accepted { text: Vec::new(), rejected: Vec::new() }
}
