//! Exchanging live files for staged ones by renames.
//!
//! Step N's new file waits as `new/N`, and the file that it displaces is kept as `old/N`. So where
//! the files lie tells how far a swap got. No rename replaces anything.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Refused, STAGING, Unmet};
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::{Name, RelPath};
use crate::base::text::escape_path;
use crate::format::{ObjectId, Time};
use crate::os::{self, Attributes, Cursor, Dir, Stat};

/// One restore's directory in a root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Staging {
    /// Random. A root without a directory of this name is not the one that the restore began in.
    pub token: u64,
    /// Where it is made: the root, or the mount point that all changes lie beneath, since no rename crosses one.
    pub base: RelPath,
    /// What the base is left with once the directory is gone, if it still has this inode.
    pub base_inode: u64,
    pub base_mode: u16,
    pub base_mtime: Time,
}

impl Staging {
    fn name(&self) -> String {
        format!("{:016x}", self.token)
    }

    /// What is in the names of the files that this restore moves aside.
    pub fn mark(&self) -> u32 {
        self.token as u32
    }

    /// Where it lies in the root.
    pub fn path(&self) -> Result<RelPath> {
        Ok(self.base.join(&Name::new(STAGING.as_bytes())?).join(&Name::new(self.name().into_bytes())?))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Swap {
    /// In path order.
    pub steps: Vec<Step>,
    /// In path order: whatever gets new attributes, and every directory that a step changes.
    pub touches: Vec<Touch>,
}

impl Swap {
    /// The paths that lose what they hold, as [`any_spelling`] has them.
    fn emptied(&self) -> BTreeSet<ObjectId> {
        self.steps.iter().filter(|step| step.empties()).map(|step| any_spelling(&step.path)).collect()
    }
}

/// Equal for all paths that differ only in case, and short however long they are.
fn any_spelling(path: &RelPath) -> ObjectId {
    ObjectId::of(&path.folded().bytes())
}

/// A path that is emptied, filled, or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub path: RelPath,
    pub old: Option<Stat>,
    /// The staged file. A directory is not staged, but made in place.
    pub new: Option<Stat>,
    pub make_dir: bool,
    /// The old file is to stay in the root: under another name if a new one takes its place.
    pub keep_old: bool,
}

impl Step {
    pub(super) fn had_dir(&self) -> bool {
        self.old.is_some_and(|old| old.is_dir())
    }

    fn empties(&self) -> bool {
        self.old.is_some() && (self.fills() || !self.keep_old)
    }

    fn fills(&self) -> bool {
        self.make_dir || self.new.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Touch {
    pub path: RelPath,
    /// What is there now, with its attributes.
    pub old: Option<(Stat, Attributes)>,
    /// `None` for a directory that is removed.
    pub new: Option<Attributes>,
    /// The restore is not about this directory, so failing to put its time back is no shortfall.
    pub incidental: bool,
}

/// A file that was not what the journal expected, and where it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub path: RelPath,
    pub now_at: RelPath,
}

impl std::fmt::Display for Kept {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path == self.now_at {
            write!(f, "{} has changed since the restore put it there, and stays", self.path)
        } else {
            write!(f, "what was at {} is in no snapshot, and is kept as {}", self.path, self.now_at)
        }
    }
}

/// A root with its staging directory open.
pub(super) struct Stage<'a> {
    pub root: &'a Dir,
    pub shown: &'a Path,
    pub staging: Staging,
    base: Dir,
    pub new: Dir,
    pub old: Dir,
}

impl<'a> Stage<'a> {
    pub fn begin(root: &Dir, staging: &Staging) -> io::Result<()> {
        let top = Cursor::new(root).dir(&staging.base)?.open_dir_for_changes(".")?.ensure_dir(STAGING, 0o700)?;
        let name = staging.name();
        top.make_dir(&name, 0o700)?;
        let own = top.open_dir(name)?;
        own.make_neutral()?;
        own.make_dir("old", 0o700)?;
        own.make_dir("new", 0o700)
    }

    /// `None` if the root has no such staging directory.
    pub fn open(root: &'a Dir, shown: &'a Path, staging: &Staging) -> Result<Option<Self>> {
        let open = || {
            let base = Cursor::new(root).dir(&staging.base)?.open_dir(".")?;
            let own = base.open_dir(STAGING)?.open_dir(staging.name())?;
            Ok(Self {
                root,
                shown,
                staging: staging.clone(),
                base,
                new: own.open_dir("new")?,
                old: own.open_dir("old")?,
            })
        };
        os::unless_gone(open()).at("open", shown.join(staging.base.to_path()).join(STAGING))
    }

    /// Acts on `path` through its directory and its name in that.
    pub fn at<T>(
        &self,
        cursor: &mut Cursor<'_>,
        path: &RelPath,
        act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> Result<T> {
        cursor.parent(path).and_then(|(dir, name)| act(dir, &name)).at("change", self.shown.join(path.to_path()))
    }

    pub fn look(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> Result<Option<Stat>> {
        match cursor.parent(path).and_then(|(dir, name)| dir.stat_uncached(&name)) {
            Err(cause) if os::is_bad_name(&cause) => Ok(None),
            looked => os::unless_gone(looked).at("read", self.shown.join(path.to_path())),
        }
    }

    pub fn waiting(&self, dir: &Dir, step: usize) -> Result<Option<Stat>> {
        dir.stat(step.to_string()).optional().at("read", self.shown.join(self.staging.base.to_path()).join(STAGING))
    }

    pub fn sync(&self) -> Result<()> {
        self.base.sync_filesystem().at("sync", self.shown)
    }

    pub fn seal(&self, steps: usize) -> Result<Vec<Option<Stat>>> {
        self.sync()?;
        (0..steps).map(|step| self.waiting(&self.new, step)).collect()
    }

    /// Lets us change the directories that the swap touches, whatever their modes.
    pub fn unlock(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for Touch { path, .. } in &swap.touches {
            match cursor.parent(path).and_then(|(dir, name)| dir.open_dir_for_changes(name)) {
                Err(cause) if os::is_gone(&cause) || os::is_bad_name(&cause) => {}
                opened => drop(opened.at("change", self.shown.join(path.to_path()))?),
            }
        }
        Ok(())
    }

    /// Whether the directory has an entry of exactly this name. Where case is ignored, a look finds others too.
    fn is_listed(&self, path: &RelPath) -> Result<bool> {
        let Some((parent, name)) = path.split() else { return Ok(true) };
        let names = Cursor::new(self.root).dir(&parent).and_then(|dir| dir.open_dir(".")?.names());
        Ok(names.at("read", self.shown.join(parent.to_path()))?.contains(&name))
    }

    fn changed(&self, path: &RelPath) -> Error {
        let message =
            format!("{} changed while the restore was being prepared", escape_path(&self.shown.join(path.to_path())));
        Error::new(ErrorKind::Busy, message).with_hint("stop whatever writes to it, then restore again")
    }

    fn check_unchanged(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let stepped = swap.steps.iter().filter_map(|step| Some((&step.path, step.old?)));
        let touched = swap.touches.iter().filter_map(|touch| Some((&touch.path, touch.old.as_ref()?.0)));
        for (path, then) in stepped.chain(touched) {
            let now = self.look(&mut cursor, path)?;
            if !now.is_some_and(|now| if then.is_dir() { now.is_dir() } else { then.unchanged(&now) }) {
                return Err(self.changed(path));
            }
        }
        Ok(())
    }

    fn check_still_absent(&self, swap: &Swap, emptied: &BTreeSet<ObjectId>) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let mut new_dir = None;
        for step in &swap.steps {
            if new_dir.is_some_and(|new_dir| step.path.starts_with(new_dir)) {
                continue;
            }
            if step.make_dir {
                new_dir = Some(&step.path);
            }
            if step.old.is_some() || self.look(&mut cursor, &step.path)?.is_none() {
                continue;
            }
            // It may be another file's name in another case. That is harmless if the file is about to go.
            // If it stays, the new file is refused and named; but a journal must not stay beside a new database.
            let may_be_harmless = step.fills() || step.keep_old || emptied.contains(&any_spelling(&step.path));
            if !may_be_harmless || self.is_listed(&step.path)? {
                return Err(self.changed(&step.path));
            }
        }
        Ok(())
    }

    pub fn swap(&self, swap: &Swap) -> Result<Vec<Unmet>> {
        self.check_unchanged(swap)?;
        let emptied = swap.emptied();
        self.check_still_absent(swap, &emptied)?;
        self.unlock(swap)?;
        let mut cursor = Cursor::new(self.root);
        for (number, step) in swap.steps.iter().enumerate().rev().filter(|(_, step)| step.empties()) {
            self.at(&mut cursor, &step.path, |dir, name| {
                if step.had_dir() { dir.remove_dir(name) } else { dir.rename(name, &self.old, number.to_string()) }
            })?;
        }
        let mut cursor = Cursor::new(self.root);
        let refused = Refused::default();
        let mut unmet = Vec::new();
        for (number, step) in swap.steps.iter().enumerate().filter(|(_, step)| step.fills()) {
            if !refused.covers(&step.path)
                && let Some(what) = self.fill(&mut cursor, number, step, &emptied)?
            {
                refused.insert(&step.path);
                unmet.push(Unmet { path: step.path.clone(), what: what.to_owned() });
            }
        }
        for touch in swap.touches.iter().rev().filter(|touch| !refused.covers(&touch.path)) {
            if let Some(new) = &touch.new {
                let whats = self.set(&mut cursor, &touch.path, new)?;
                unmet.extend(Unmet::all(&touch.path, whats).filter(|_| !touch.incidental));
            }
        }
        self.sync()?;
        Ok(unmet)
    }

    /// Puts a step's new file or directory in place, or says why the filesystem does not take its name.
    fn fill(
        &self,
        cursor: &mut Cursor<'_>,
        number: usize,
        step: &Step,
        emptied: &BTreeSet<ObjectId>,
    ) -> Result<Option<&'static str>> {
        let shown = self.shown.join(step.path.to_path());
        let (dir, name) = cursor.parent(&step.path).at("change", &shown)?;
        let filled =
            if step.make_dir { dir.make_dir(&name, 0o700) } else { self.new.rename(number.to_string(), dir, &name) };
        let Err(cause) = filled else { return Ok(None) };
        let failure = Error::io("change", &shown, &cause);
        if step.old.is_some() {
            return Err(failure);
        }
        // A name that held a file a moment ago, in whatever case, is one that the filesystem takes.
        // To go on without it would remove that file and put nothing in its place.
        let was_in_use = emptied.contains(&any_spelling(&step.path));
        let may_have_been_in_use = step.path.ancestors().any(|path| emptied.contains(&any_spelling(&path)));
        if cause.kind() == io::ErrorKind::AlreadyExists && !may_have_been_in_use && !self.is_listed(&step.path)? {
            return Ok(Some(Unmet::NAME_TAKEN));
        }
        if !os::is_bad_name(&cause) || !self.has_both_ends(number, step)? {
            return Err(failure);
        }
        if was_in_use || (may_have_been_in_use && !self.is_refused_anywhere(number, &name)?) {
            return Err(
                failure.with_hint("a program may have it open under another spelling; stop that, then restore again")
            );
        }
        Ok(Some(Unmet::BAD_NAME))
    }

    /// Whether the filesystem refuses a name even in a new directory, where no file has ever had it.
    fn is_refused_anywhere(&self, number: usize, name: &Path) -> Result<bool> {
        let trial = self.new.ensure_dir(format!("trial-{number}"), 0o700);
        let trial = trial.at("write in", self.shown.join(self.staging.base.to_path()).join(STAGING))?;
        Ok(trial.make_dir(name, 0o700).is_err_and(|cause| os::is_bad_name(&cause)))
    }

    /// Whether the staged file and the directory for it are still there, so that "not found" was about the name.
    fn has_both_ends(&self, number: usize, step: &Step) -> Result<bool> {
        let parent = self.look(&mut Cursor::new(self.root), &step.path.parent().unwrap_or_default())?;
        Ok(parent.is_some() && (step.make_dir || self.waiting(&self.new, number)?.is_some()))
    }

    pub fn set(&self, cursor: &mut Cursor<'_>, path: &RelPath, attributes: &Attributes) -> Result<Vec<String>> {
        // The base has to stay open to us until the staging directory is gone.
        let mode = attributes.mode | if *path == self.staging.base { 0o700 } else { 0 };
        self.at(cursor, path, |dir, name| {
            dir.open(name)?.set_attributes(&Attributes { mode, ..attributes.clone() }, false)
        })
    }
}

/// Removes a restore's staging directory, and gives its base back the mode and time that this disturbs.
pub(super) fn remove_staging(root: &Dir, staging: &Staging) -> io::Result<()> {
    let mut cursor = Cursor::new(root);
    let Some(base) = os::unless_gone(cursor.dir(&staging.base))? else { return Ok(()) };
    if let Some(top) = os::unless_gone(base.open_dir(STAGING))? {
        top.remove_tree(staging.name())?;
        match base.open_dir_for_changes(".")?.remove_dir(STAGING) {
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => top.sync()?,
            other => other?,
        }
    }
    let now = base.as_file().stat()?;
    if now.inode == staging.base_inode && now.mode == staging.base_mode | 0o700 {
        let mtime = staging.base_mtime;
        let xattrs = base.as_file().xattrs()?;
        base.as_file().set_attributes(&Attributes { mode: staging.base_mode, owner: None, mtime, xattrs }, false)?;
    }
    base.sync()
}

/// Whether a restore has begun in `dir` and not ended, as far as we may look.
pub(super) fn has_unfinished_restore(root: &Dir, dir: &RelPath) -> io::Result<bool> {
    let look = || {
        let top = Cursor::new(root).dir(dir)?.open_dir(STAGING)?;
        for name in top.names()? {
            if os::unless_gone(top.open_dir(name).and_then(|own| own.stat("old")))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    };
    match os::unless_gone(look()) {
        // Another user's staging directory is closed to us.
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(true),
        other => Ok(other?.unwrap_or(false)),
    }
}

/// Whether any staging directory in the root holds displaced files.
pub(super) fn holds_displaced_files(root: &Dir) -> io::Result<bool> {
    let Some(top) = os::unless_gone(root.open_dir(STAGING))? else { return Ok(false) };
    for name in top.names()? {
        let displaced = os::unless_gone(top.open_dir(name).and_then(|own| own.open_dir("old")?.names()))?;
        if displaced.is_some_and(|names| !names.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}
