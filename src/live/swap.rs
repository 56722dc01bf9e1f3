//! Exchanging live files for staged ones by renames, and taking that back.
//!
//! Step N's new file waits as `new/N`, and the file that it displaces is kept as `old/N`. So where
//! the files lie tells how far a swap got. No rename replaces anything, and a file that differs
//! from what the journal expects is never removed.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{JOURNAL_SUFFIXES, STAGING, Unmet, kept_path};
use crate::disk::{self, Attributes, Cursor, Dir, Stat, Time};
use crate::error::{At, Error, ErrorKind, Optional, Result};
use crate::path::RelPath;
use crate::text::escape_path;

/// One restore's directory in a root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Staging {
    /// Random. A root without a directory of this name is not the one that the restore began in.
    pub token: u64,
    /// What the root is left with once the directory is gone, if it still has this inode.
    pub root_inode: u64,
    pub root_mode: u16,
    pub root_mtime: Time,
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
        RelPath::new(format!("{STAGING}/{}", self.name()).into_bytes())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Swap {
    /// In path order.
    pub steps: Vec<Step>,
    /// In path order: whatever gets new attributes, and every directory that a step changes.
    pub touches: Vec<Touch>,
}

/// A path that is emptied, filled, or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub path: RelPath,
    pub old: Option<Stat>,
    /// The staged file. A directory is not staged, but made in place.
    pub new: Option<Stat>,
    pub make_dir: bool,
    /// The old file is to stay in the root, under another name.
    pub keep_old: bool,
}

impl Step {
    fn had_dir(&self) -> bool {
        self.old.is_some_and(|old| old.is_dir())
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

/// A rename changes ctime, and on an overlay filesystem it may change the inode.
fn looks_like(a: &Stat, b: &Stat) -> bool {
    (a.file_type, a.size, a.mtime) == (b.file_type, b.size, b.mtime)
}

/// A root with its staging directory open.
pub(super) struct Stage<'a> {
    root: &'a Dir,
    shown: &'a Path,
    mark: u32,
    pub new: Dir,
    old: Dir,
}

impl<'a> Stage<'a> {
    pub fn begin(root: &Dir, staging: &Staging) -> io::Result<()> {
        let top = root.open_dir_for_changes(".")?.ensure_dir(STAGING, 0o700)?;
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
            let own = root.open_dir(STAGING)?.open_dir(staging.name())?;
            Ok(Self { root, shown, mark: staging.mark(), new: own.open_dir("new")?, old: own.open_dir("old")? })
        };
        disk::unless_gone(open()).at("open", shown.join(STAGING))
    }

    /// Acts on `path` through its directory and its name in that.
    fn at<T>(
        &self,
        cursor: &mut Cursor<'_>,
        path: &RelPath,
        act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> Result<T> {
        cursor.parent(path).and_then(|(dir, name)| act(dir, &name)).at("change", self.shown.join(path))
    }

    fn look(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> Result<Option<Stat>> {
        match cursor.parent(path).and_then(|(dir, name)| dir.stat(name)) {
            // A database's name may leave no room for its journal's.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidFilename => Ok(None),
            looked => disk::unless_gone(looked).at("read", self.shown.join(path)),
        }
    }

    fn waiting(&self, dir: &Dir, step: usize) -> Result<Option<Stat>> {
        dir.stat(step.to_string()).optional().at("read", self.shown.join(STAGING))
    }

    fn sync(&self) -> Result<()> {
        self.root.sync_filesystem().at("sync", self.shown)
    }

    pub fn seal(&self, steps: usize) -> Result<Vec<Option<Stat>>> {
        self.sync()?;
        (0..steps).map(|step| self.waiting(&self.new, step)).collect()
    }

    /// Lets us change the directories that the swap touches, whatever their modes.
    fn unlock(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for Touch { path, .. } in &swap.touches {
            let opened = cursor.parent(path).and_then(|(dir, name)| dir.open_dir_for_changes(name));
            disk::unless_gone(opened).at("change", self.shown.join(path))?;
        }
        Ok(())
    }

    fn check_expectations(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let stepped = swap.steps.iter().map(|step| (&step.path, step.old));
        let touched = swap.touches.iter().filter_map(|touch| Some((&touch.path, Some(touch.old.as_ref()?.0))));
        for (path, expected) in stepped.chain(touched) {
            let as_expected = match (expected, self.look(&mut cursor, path)?) {
                (Some(then), Some(now)) => {
                    if then.is_dir() {
                        now.is_dir()
                    } else {
                        then.unchanged(&now)
                    }
                }
                (then, now) => then == now,
            };
            if !as_expected {
                let message =
                    format!("{} changed while the restore was being prepared", escape_path(&self.shown.join(path)));
                return Err(
                    Error::new(ErrorKind::Busy, message).with_hint("stop whatever writes to it, then restore again")
                );
            }
        }
        Ok(())
    }

    pub fn swap(&self, swap: &Swap) -> Result<Vec<Unmet>> {
        self.check_expectations(swap)?;
        self.unlock(swap)?;
        let mut cursor = Cursor::new(self.root);
        for (number, step) in swap.steps.iter().enumerate().rev() {
            match step.old {
                Some(old) if old.is_dir() => self.at(&mut cursor, &step.path, |dir, name| dir.remove_dir(name))?,
                Some(_) => {
                    self.at(&mut cursor, &step.path, |dir, name| dir.rename(name, &self.old, number.to_string()))?
                }
                None => {}
            }
        }
        let mut cursor = Cursor::new(self.root);
        for (number, step) in swap.steps.iter().enumerate() {
            if step.make_dir {
                self.at(&mut cursor, &step.path, |dir, name| dir.make_dir(name, 0o700))?;
            } else if step.new.is_some() {
                self.at(&mut cursor, &step.path, |dir, name| self.new.rename(number.to_string(), dir, name))?;
            }
        }
        let mut unmet = Vec::new();
        for touch in swap.touches.iter().rev() {
            if let Some(new) = &touch.new {
                let whats = self.set(&mut cursor, &touch.path, new)?;
                unmet.extend(Unmet::all(&touch.path, whats).filter(|_| !touch.incidental));
            }
        }
        self.sync()?;
        Ok(unmet)
    }

    fn set(&self, cursor: &mut Cursor<'_>, path: &RelPath, attributes: &Attributes) -> Result<Vec<String>> {
        // The root has to stay open to us until the staging directory is gone.
        let mode = attributes.mode | if path.is_root() { 0o700 } else { 0 };
        self.at(cursor, path, |dir, name| {
            dir.open(name)?.set_attributes(&Attributes { mode, ..attributes.clone() }, false)
        })
    }

    pub fn roll_back(&self, swap: &Swap) -> Result<Vec<Kept>> {
        self.unlock(swap)?;
        let mut kept = self.set_aside_used_databases(swap)?;
        for (number, step) in swap.steps.iter().enumerate().rev() {
            kept.extend(self.withdraw(number, step)?);
        }
        self.put_dirs_back(swap, &mut kept)?;
        for (number, step) in swap.steps.iter().enumerate().filter(|(_, step)| !step.had_dir()) {
            kept.extend(self.put_back(number, step)?);
        }
        for Touch { path, old, new, .. } in swap.touches.iter().rev() {
            let mut cursor = Cursor::new(self.root);
            let (Some((then, old)), Some(now)) = (old, self.look(&mut cursor, path)?) else { continue };
            let ours = now.inode == then.inode
                && (now.mtime == old.mtime || new.as_ref().is_some_and(|new| new.mtime == now.mtime));
            if now.file_type == then.file_type && (now.is_dir() || ours) {
                self.set(&mut cursor, path, old)?;
            }
        }
        self.sync()?;
        Ok(kept)
    }

    /// Does so durably, or a power cut could take a directory away with the old files that are back in it.
    fn put_dirs_back(&self, swap: &Swap, kept: &mut Vec<Kept>) -> Result<()> {
        for (number, step) in swap.steps.iter().enumerate().filter(|(_, step)| step.had_dir()) {
            kept.extend(self.put_back(number, step)?);
        }
        if swap.steps.iter().any(Step::had_dir) { self.sync() } else { Ok(()) }
    }

    /// Moves aside each database that has gained a journal since the swap, and that journal with it.
    /// Its latest rows are in the journal, which would ruin the old database.
    fn set_aside_used_databases(&self, swap: &Swap) -> Result<Vec<Kept>> {
        let (mut kept, mut cursor) = (Vec::new(), Cursor::new(self.root));
        for (number, step) in swap.steps.iter().enumerate() {
            let mut used = Vec::new();
            for suffix in JOURNAL_SUFFIXES {
                let path = step.path.with_suffix(suffix)?;
                if let Ok(journal) = swap.steps.binary_search_by(|other| other.path.cmp(&path))
                    && swap.steps[journal].new.is_none()
                    && self.waiting(&self.old, number)?.is_some()
                    && self.look(&mut cursor, &path)?.is_some_and(|now| now.is_file())
                {
                    used.push(journal);
                }
            }
            if !used.is_empty() && self.look(&mut cursor, &step.path)?.is_some_and(|now| now.is_file()) {
                used.insert(0, number);
            }
            for number in used {
                let path = &swap.steps[number].path;
                let (dir, name) = cursor.parent(path).at("change", self.shown.join(path))?;
                kept.push(self.keep(dir, &name, number, path)?);
            }
        }
        Ok(kept)
    }

    /// Takes a step's new file out of the root again, unless it has changed there.
    fn withdraw(&self, number: usize, step: &Step) -> Result<Option<Kept>> {
        let mut cursor = Cursor::new(self.root);
        let Some(now) = self.look(&mut cursor, &step.path)? else { return Ok(None) };
        let displaces_a_file = step.old.is_some_and(|old| !old.is_dir());
        if displaces_a_file && self.waiting(&self.old, number)?.is_none() {
            return Ok(None);
        }
        match step.new {
            // What keeps it from being empty has been named, or is someone else's.
            None if step.make_dir && now.is_dir() => {
                self.at(&mut cursor, &step.path, |dir, name| match dir.remove_dir(name) {
                    Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(None),
                    other => other.map(|()| None),
                })
            }
            Some(new) if self.waiting(&self.new, number)?.is_none() => {
                if now.inode == new.inode && looks_like(&now, &new) {
                    self.at(&mut cursor, &step.path, |dir, name| dir.rename(name, &self.new, number.to_string()))?;
                    return Ok(None);
                }
                Ok(step.old.is_none().then(|| Kept { path: step.path.clone(), now_at: step.path.clone() }))
            }
            _ => Ok(None),
        }
    }

    /// Returns a step's old file or directory to its path, moving aside whatever has taken that.
    fn put_back(&self, number: usize, step: &Step) -> Result<Option<Kept>> {
        let Some(old) = step.old else { return Ok(None) };
        let mut cursor = Cursor::new(self.root);
        let now = self.look(&mut cursor, &step.path)?;
        let in_place =
            if old.is_dir() { now.is_some_and(|now| now.is_dir()) } else { self.waiting(&self.old, number)?.is_none() };
        if in_place {
            return Ok(None);
        }
        let parent = step.path.parent().unwrap_or_default();
        if !self.look(&mut cursor, &parent)?.is_some_and(|stat| stat.is_dir()) {
            return (!old.is_dir())
                .then(|| self.keep(&self.old, number.to_string().as_ref(), number, &step.path))
                .transpose();
        }
        let (dir, name) = cursor.parent(&step.path).at("change", self.shown.join(&step.path))?;
        let kept = now.map(|_| self.keep(dir, &name, number, &step.path)).transpose()?;
        let returned =
            if old.is_dir() { dir.make_dir(&name, 0o700) } else { self.old.rename(number.to_string(), dir, &name) };
        returned.at("put back", self.shown.join(&step.path))?;
        Ok(kept)
    }

    /// Moves a file to a new name beside `path` or, where that cannot be, in the root.
    fn keep(&self, dir: &Dir, name: &Path, number: usize, path: &RelPath) -> Result<Kept> {
        let move_to = |to: RelPath| {
            let mut cursor = Cursor::new(self.root);
            cursor.parent(&to).and_then(|(to_dir, to_name)| dir.rename(name, to_dir, to_name))?;
            Ok(Kept { path: path.clone(), now_at: to })
        };
        let in_root = kept_path(&RelPath::new(number.to_string().into_bytes())?, self.mark)?;
        let moved: io::Result<Kept> = move_to(kept_path(path, self.mark)?).or_else(|_| move_to(in_root));
        moved.at("move aside", self.shown.join(path))
    }

    /// Brings back into the root the displaced files that were written to after the safety snapshot.
    pub fn rescue(&self, swap: &Swap) -> Result<Vec<Kept>> {
        let mut kept = Vec::new();
        for (number, step) in swap.steps.iter().enumerate() {
            let Some(old) = step.old.filter(|old| !old.is_dir()) else { continue };
            if self.waiting(&self.old, number)?.is_some_and(|now| step.keep_old || !looks_like(&now, &old)) {
                kept.push(self.keep(&self.old, number.to_string().as_ref(), number, &step.path)?);
            }
        }
        if !kept.is_empty() {
            self.sync()?;
        }
        Ok(kept)
    }
}

/// Removes a restore's staging directory, and gives the root back the mode and time that this disturbs.
pub(super) fn remove_staging(root: &Dir, staging: &Staging) -> io::Result<()> {
    if let Some(top) = disk::unless_gone(root.open_dir(STAGING))? {
        top.remove_tree(staging.name())?;
        match root.open_dir_for_changes(".")?.remove_dir(STAGING) {
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => top.sync()?,
            other => other?,
        }
    }
    let now = root.as_file().stat()?;
    if now.inode == staging.root_inode && now.mode == staging.root_mode | 0o700 {
        let mtime = staging.root_mtime;
        let xattrs = root.as_file().xattrs()?;
        root.as_file().set_attributes(&Attributes { mode: staging.root_mode, owner: None, mtime, xattrs }, false)?;
    }
    root.sync()
}

/// Whether any staging directory in the root holds displaced files.
pub(super) fn holds_displaced_files(root: &Dir) -> io::Result<bool> {
    let Some(top) = disk::unless_gone(root.open_dir(STAGING))? else { return Ok(false) };
    for name in top.names()? {
        let displaced = disk::unless_gone(top.open_dir(name).and_then(|own| own.open_dir("old")?.names()))?;
        if displaced.is_some_and(|names| !names.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}
