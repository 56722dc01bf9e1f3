//! Taking a swap back, from wherever it had got to.
//!
//! A file that differs from what the journal expects is never removed: it stays, or is moved aside and reported.

use std::io;
use std::path::Path;

use tracing::debug;

use super::plan::{Kept, StepNumber, Swap, SwapStep, Touch};
use super::staging_dir::{OWNER_ACCESS, StagingDir};
use crate::base::error::{At, Result};
use crate::base::path::{Name, RelPath};
use crate::os::{Cursor, Dir, Stat};
use crate::root::reserved::kept_path;
use crate::root::sqlite::JOURNAL_SUFFIXES;

/// Compares what a rename leaves alone. It changes the ctime, and on an overlay filesystem it may change the inode.
fn looks_like(a: &Stat, b: &Stat) -> bool {
    a.file_type == b.file_type && a.size == b.size && a.mtime == b.mtime
}

impl StagingDir<'_> {
    pub fn roll_back(&self, swap: &Swap) -> Result<Vec<Kept>> {
        debug!(steps = swap.steps.len(), "rolling a swap back");
        self.make_dirs_writable(swap)?;
        let mut kept = Vec::new();
        self.move_aside_used_databases(swap, &mut kept)?;
        for (number, step) in swap.numbered_steps().rev() {
            self.withdraw(number, step, &mut kept)?;
        }
        for (number, step) in swap.numbered_steps().filter(|(_, step)| step.had_dir()) {
            self.put_back(number, step, &mut kept)?;
        }
        // Without this, a power cut could take a directory away with the old files that are back in it.
        let touched = || swap.touches.iter().map(|touch| touch.path.clone());
        if swap.steps.iter().any(SwapStep::had_dir) {
            self.add_dirs_to_batch(touched())?;
            self.sync()?;
        }
        for (number, step) in swap.numbered_steps().filter(|(_, step)| !step.had_dir()) {
            self.put_back(number, step, &mut kept)?;
        }
        // A directory that the swap made may have to stay, and has no old attributes.
        self.add_dirs_to_batch(touched())?;
        for touch in swap.touches.iter().rev() {
            self.put_attributes_back(touch)?;
        }
        self.sync()?;
        Ok(kept)
    }

    /// After a swap that is done, brings back into the root the displaced files that no snapshot has: those that the
    /// plan keeps, and those that were written to after the safety snapshot.
    pub fn rescue_displaced_files(&self, swap: &Swap) -> Result<Vec<Kept>> {
        let mut kept = Vec::new();
        for (number, step) in swap.numbered_steps() {
            let Some(old) = step.old.filter(|old| !old.is_dir()) else { continue };
            let Some(displaced) = self.displaced(number)? else { continue };
            if step.keep_old || !looks_like(&displaced, &old) {
                kept.push(self.keep_displaced(number, step)?);
            }
        }
        if !kept.is_empty() {
            self.add_dirs_to_batch(kept.iter().filter_map(|kept| kept.now_at.parent()))?;
            self.sync()?;
        }
        Ok(kept)
    }

    /// Moves aside each database that has gained a journal since the swap, and that journal with it. The journal has
    /// the new database's latest rows, and would ruin the old database if it stayed beside that.
    fn move_aside_used_databases(&self, swap: &Swap, kept: &mut Vec<Kept>) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for (number, step) in swap.numbered_steps() {
            let mut to_move = self.new_journals(&mut cursor, swap, number)?;
            if !to_move.is_empty() && self.is_live_file(&mut cursor, &step.path)? {
                to_move.insert(0, number);
            }
            for number in to_move {
                let path = &swap.steps[number.0].path;
                let (dir, name) = cursor.parent(path).at("change", self.full_path(path))?;
                kept.push(self.move_aside(dir, &name, number, path)?);
            }
        }
        Ok(())
    }

    /// The steps that were to leave a displaced database without a journal, and at whose paths there is a file now.
    fn new_journals(&self, cursor: &mut Cursor<'_>, swap: &Swap, database: StepNumber) -> Result<Vec<StepNumber>> {
        let mut journals = Vec::new();
        for suffix in JOURNAL_SUFFIXES {
            let path = swap.steps[database.0].path.with_suffix(suffix)?;
            if let Ok(journal) = swap.steps.binary_search_by(|step| step.path.cmp(&path))
                && swap.steps[journal].new.is_none()
                && self.displaced(database)?.is_some()
                && self.is_live_file(cursor, &path)?
            {
                journals.push(StepNumber(journal));
            }
        }
        Ok(journals)
    }

    fn is_live_file(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> Result<bool> {
        Ok(self.live(cursor, path)?.is_some_and(|now| now.is_file()))
    }

    /// Takes a step's new file or directory out of the root again, unless it has changed there.
    fn withdraw(&self, number: StepNumber, step: &SwapStep, kept: &mut Vec<Kept>) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let Some(now) = self.live(&mut cursor, &step.path)? else { return Ok(()) };
        let displaces_a_file = step.old.is_some_and(|old| !old.is_dir());
        if displaces_a_file && self.displaced(number)?.is_none() {
            // The old file never left, or is back already.
            return Ok(());
        }
        let Some(new) = step.new else {
            if step.make_dir && now.is_dir() {
                self.change(&mut cursor, &step.path, remove_dir_if_empty)?;
            }
            return Ok(());
        };
        if self.staged(number)?.is_some() {
            // The new file never entered the root, or has left it already.
            return Ok(());
        }
        if now.inode == new.inode && looks_like(&now, &new) {
            self.change(&mut cursor, &step.path, |dir, name| dir.rename(name, &self.new, number.file_name()))?;
        } else if step.old.is_none() {
            // No old file needs this path back, so the changed file can stay. Otherwise `put_back` moves it aside.
            kept.push(Kept { path: step.path.clone(), now_at: step.path.clone() });
        }
        Ok(())
    }

    /// Returns a step's old file or directory to its path, moving aside whatever has taken that.
    fn put_back(&self, number: StepNumber, step: &SwapStep, kept: &mut Vec<Kept>) -> Result<()> {
        let Some(old) = step.old else { return Ok(()) };
        let mut cursor = Cursor::new(self.root);
        let now = self.live(&mut cursor, &step.path)?;
        let is_in_place =
            if old.is_dir() { now.is_some_and(|now| now.is_dir()) } else { self.displaced(number)?.is_none() };
        if is_in_place {
            return Ok(());
        }
        let parent = step.path.parent().unwrap_or_default();
        if !self.live(&mut cursor, &parent)?.is_some_and(|stat| stat.is_dir()) {
            // Someone has removed its directory. The file must still not go with the staging directory.
            if !old.is_dir() {
                kept.push(self.keep_displaced(number, step)?);
            }
            return Ok(());
        }
        let (dir, name) = cursor.parent(&step.path).at("change", self.full_path(&step.path))?;
        if now.is_some() {
            kept.push(self.move_aside(dir, &name, number, &step.path)?);
        }
        let returned = if old.is_dir() {
            dir.make_dir(&name, OWNER_ACCESS.into())
        } else {
            self.old.rename(number.file_name(), dir, &name)
        };
        returned.at("put back", self.full_path(&step.path))
    }

    /// Gives a path its old attributes, unless it is a file that someone has replaced or written to since.
    fn put_attributes_back(&self, touch: &Touch) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let Some(now) = self.live(&mut cursor, &touch.path)? else { return Ok(()) };
        let Some((before, old)) = &touch.old else { return Ok(()) };
        let has_expected_time = now.mtime == old.mtime || touch.new.as_ref().is_some_and(|new| new.mtime == now.mtime);
        let is_untouched_by_others = now.inode == before.inode && has_expected_time;
        if now.file_type == before.file_type && (now.is_dir() || is_untouched_by_others) {
            self.set_attributes(&mut cursor, &touch.path, old)?;
        }
        Ok(())
    }

    /// Moves a step's old file from the staging directory into the root, under a new name.
    fn keep_displaced(&self, number: StepNumber, step: &SwapStep) -> Result<Kept> {
        self.move_aside(&self.old, number.file_name().as_ref(), number, &step.path)
    }

    /// Moves the file `name` in `dir` to a new name beside `path`. If that fails, as when the name gets too long or
    /// the directory is gone, it goes beside the staging directory under the step's number.
    fn move_aside(&self, dir: &Dir, name: &Path, number: StepNumber, path: &RelPath) -> Result<Kept> {
        let aside_number = self.staging.aside_number();
        let fallback = kept_path(&self.staging.base.join(&Name::new(number.file_name().into_bytes())?), aside_number)?;
        let mut now_at = kept_path(path, aside_number)?;
        if self.move_into_root(dir, name, &now_at).is_err() {
            now_at = fallback;
            self.move_into_root(dir, name, &now_at).at("move aside", self.full_path(path))?;
        }
        Ok(Kept { path: path.clone(), now_at })
    }

    fn move_into_root(&self, dir: &Dir, name: &Path, to: &RelPath) -> io::Result<()> {
        let mut cursor = Cursor::new(self.root);
        let (to_dir, to_name) = cursor.parent(to)?;
        dir.rename(name, to_dir, to_name)
    }
}

/// Whatever keeps the directory from being empty has been reported as kept, or is someone else's.
fn remove_dir_if_empty(dir: &Dir, name: &Path) -> io::Result<()> {
    match dir.remove_dir(name) {
        Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        other => other,
    }
}
