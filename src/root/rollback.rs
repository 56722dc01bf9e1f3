//! Taking a swap back, from wherever it had got to.
//!
//! A file that differs from what the journal expects is never removed: it stays, or is moved aside and named.

use std::io;
use std::path::Path;

use super::swap::{Kept, Stage, Step, Swap, Touch};
use super::{JOURNAL_SUFFIXES, kept_path};
use crate::base::error::{At, Result};
use crate::base::path::{Name, RelPath};
use crate::os::{Cursor, Dir, Stat};

/// A rename changes ctime, and on an overlay filesystem it may change the inode.
fn looks_like(a: &Stat, b: &Stat) -> bool {
    (a.file_type, a.size, a.mtime) == (b.file_type, b.size, b.mtime)
}

impl Stage<'_> {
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
                let (dir, name) = cursor.parent(path).at("change", self.shown.join(path.to_path()))?;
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
        let (dir, name) = cursor.parent(&step.path).at("change", self.shown.join(step.path.to_path()))?;
        let kept = now.map(|_| self.keep(dir, &name, number, &step.path)).transpose()?;
        let returned =
            if old.is_dir() { dir.make_dir(&name, 0o700) } else { self.old.rename(number.to_string(), dir, &name) };
        returned.at("put back", self.shown.join(step.path.to_path()))?;
        Ok(kept)
    }

    /// Moves a file to a new name beside `path` or, where that cannot be, beside the staging directory.
    fn keep(&self, dir: &Dir, name: &Path, number: usize, path: &RelPath) -> Result<Kept> {
        let mark = self.staging.mark();
        let move_to = |to: RelPath| {
            let mut cursor = Cursor::new(self.root);
            cursor.parent(&to).and_then(|(to_dir, to_name)| dir.rename(name, to_dir, to_name))?;
            Ok(Kept { path: path.clone(), now_at: to })
        };
        let fallback = kept_path(&self.staging.base.join(&Name::new(number.to_string().into_bytes())?), mark)?;
        let moved: io::Result<Kept> = move_to(kept_path(path, mark)?).or_else(|_| move_to(fallback));
        moved.at("move aside", self.shown.join(path.to_path()))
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
