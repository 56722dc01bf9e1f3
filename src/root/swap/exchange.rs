//! The swap itself: exchanging live files for staged ones by renames.
//!
//! It first checks that the root is as the plan saw it, so that no file is displaced that the safety snapshot lacks.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use tracing::debug;

use super::plan::{StepNumber, Swap, SwapStep};
use super::staging_dir::{OWNER_ACCESS, StagingDir};
use super::unmet::{Limitation, Refused, Unmet};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::os::{self, Cursor, Stat};

/// The paths that lose what they hold, whatever their case. They are kept as hashes, as a path can be very long.
struct Emptied(BTreeSet<[u8; blake3::OUT_LEN]>);

impl Emptied {
    fn by(swap: &Swap) -> Self {
        Self(swap.steps.iter().filter(|step| step.empties()).map(|step| Self::key(&step.path)).collect())
    }

    fn contains_in_any_case(&self, path: &RelPath) -> bool {
        self.0.contains(&Self::key(path))
    }

    fn key(path: &RelPath) -> [u8; blake3::OUT_LEN] {
        blake3::hash(&path.folded().bytes()).into()
    }
}

impl StagingDir<'_> {
    pub fn swap(&self, swap: &Swap) -> Result<Vec<Unmet>> {
        debug!(steps = swap.steps.len(), touches = swap.touches.len(), "swapping");
        self.check_unchanged(swap)?;
        let emptied = Emptied::by(swap);
        self.check_still_absent(swap, &emptied)?;
        self.make_dirs_writable(swap)?;
        self.empty_paths(swap)?;

        let mut cursor = Cursor::new(self.root);
        let refused = Refused::default();
        let mut unmet = Vec::new();
        for (number, step) in swap.numbered_steps() {
            if !step.fills() || refused.covers(&step.path) {
                continue;
            }
            if let Some(what) = self.fill(&mut cursor, number, step, &emptied)? {
                if step.make_dir && what == Limitation::NameTaken {
                    self.check_twin_is_untouched(swap, &step.path)?;
                }
                refused.insert(&step.path);
                unmet.push(Unmet { path: step.path.clone(), what });
            }
        }
        // Children come first, since a directory's new mode may shut us out of it.
        for touch in swap.touches.iter().rev() {
            let Some(attributes) = &touch.new else { continue };
            if refused.covers(&touch.path) {
                continue;
            }
            let lacking = self.set_attributes(&mut cursor, &touch.path, attributes)?;
            if !touch.incidental {
                for what in lacking {
                    unmet.push(Unmet { path: touch.path.clone(), what: Limitation::Other(what) });
                }
            }
        }
        self.sync()?;
        Ok(unmet)
    }

    fn check_unchanged(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for step in &swap.steps {
            if let Some(planned) = &step.old {
                self.check_as_planned(&mut cursor, &step.path, planned)?;
            }
        }
        for touch in &swap.touches {
            if let Some((planned, _)) = &touch.old {
                self.check_as_planned(&mut cursor, &touch.path, planned)?;
            }
        }
        Ok(())
    }

    fn check_as_planned(&self, cursor: &mut Cursor<'_>, path: &RelPath, planned: &Stat) -> Result<()> {
        let is_as_planned = match self.live(cursor, path)? {
            // The times of a directory change with any entry, such as the staging directory.
            Some(now) if planned.is_dir() => now.is_dir(),
            Some(now) => planned.unchanged(&now),
            None => false,
        };
        if is_as_planned { Ok(()) } else { Err(self.changed_meanwhile(path)) }
    }

    /// Checks that nothing has appeared where the plan saw nothing.
    fn check_still_absent(&self, swap: &Swap, emptied: &Emptied) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        let mut new_dir = None;
        for step in &swap.steps {
            // Nothing can be beneath a directory that the swap has yet to make.
            if new_dir.is_some_and(|new_dir| step.path.starts_with(new_dir)) {
                continue;
            }
            if step.make_dir {
                new_dir = Some(&step.path);
            }
            if step.old.is_some() || self.live(&mut cursor, &step.path)?.is_none() {
                continue;
            }
            // What was found may be another file, whose name differs only in case. That is harmless if the file is
            // about to go. If it stays, a new file of this name is refused and reported. But a step that only makes
            // sure that a database has no journal must fail, as the journal would stay beside the new database.
            let may_be_harmless = step.fills() || step.keep_old || emptied.contains_in_any_case(&step.path);
            if !may_be_harmless || self.is_listed(&step.path)? {
                return Err(self.changed_meanwhile(&step.path));
            }
        }
        Ok(())
    }

    fn changed_meanwhile(&self, path: &RelPath) -> Error {
        let path = self.full_path(path);
        Error::new(ErrorKind::Busy, format!("{} changed while the restore was being prepared", escape_path(&path)))
            .with_path(path)
            .with_hint("stop whatever writes to it, then restore again")
    }

    /// Whether the directory has an entry of exactly this name. Where case is ignored, `stat` finds others too.
    fn is_listed(&self, path: &RelPath) -> Result<bool> {
        let Some((parent, name)) = path.split() else { return Ok(true) };
        let names = Cursor::new(self.root).dir(&parent).and_then(|dir| dir.open_dir(".")?.names());
        Ok(names.at("read", self.full_path(&parent))?.contains(&name))
    }

    /// Moves the old files into the staging directory, and removes the old directories once they are empty.
    fn empty_paths(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for (number, step) in swap.numbered_steps().rev().filter(|(_, step)| step.empties()) {
            self.change(&mut cursor, &step.path, |dir, name| {
                if step.had_dir() { dir.remove_dir(name) } else { dir.rename(name, &self.old, number.file_name()) }
            })?;
        }
        Ok(())
    }

    /// Puts a step's new file or directory in place. If the filesystem does not take its name, and nothing is lost by
    /// going on without it, returns what is unmet.
    fn fill(
        &self,
        cursor: &mut Cursor<'_>,
        number: StepNumber,
        step: &SwapStep,
        emptied: &Emptied,
    ) -> Result<Option<Limitation>> {
        let full_path = self.full_path(&step.path);
        let (dir, name) = cursor.parent(&step.path).at("change", &full_path)?;
        let filled = if step.make_dir {
            dir.make_dir(&name, OWNER_ACCESS.into())
        } else {
            self.new.rename(number.file_name(), dir, &name)
        };
        let Err(cause) = filled else { return Ok(None) };
        let failure = Error::io("change", &full_path, &cause);
        if step.old.is_some() {
            return Err(failure);
        }
        // A name that held a file a moment ago, in whatever case, is one that the filesystem takes.
        // To go on without it would remove that file and put nothing in its place.
        let was_in_use = emptied.contains_in_any_case(&step.path);
        let may_have_been_in_use = step.path.ancestors().any(|path| emptied.contains_in_any_case(&path));
        if cause.kind() == io::ErrorKind::AlreadyExists && !may_have_been_in_use && !self.is_listed(&step.path)? {
            return Ok(Some(Limitation::NameTaken));
        }
        if !os::is_bad_name(&cause) || !self.has_both_ends(number, step)? {
            return Err(failure);
        }
        if was_in_use || (may_have_been_in_use && !self.is_refused_anywhere(number, &name)?) {
            return Err(
                failure.with_hint("a program may have it open under another spelling; stop that, then restore again")
            );
        }
        Ok(Some(Limitation::BadName))
    }

    /// A disk may tell case apart and yet ignore Unicode normalisation, which the plan cannot know. To go on without a
    /// directory would then remove the files of its live spelling, and put nothing in their place.
    fn check_twin_is_untouched(&self, swap: &Swap, dir: &RelPath) -> Result<()> {
        let folded = dir.folded();
        if !swap.steps.iter().any(|step| step.empties() && step.path.folded().starts_with(&folded)) {
            return Ok(());
        }
        let path = self.full_path(dir);
        Err(Error::new(ErrorKind::Refused, format!("{} is there under another spelling", escape_path(&path)))
            .with_path(path)
            .with_hint("rename it to the spelling in the snapshot, then restore again"))
    }

    /// Whether the staged file and the directory for it are still there. Some filesystems report a name that they do
    /// not allow as "not found", which must not be confused with the loss of either.
    fn has_both_ends(&self, number: StepNumber, step: &SwapStep) -> Result<bool> {
        let parent = self.live(&mut Cursor::new(self.root), &step.path.parent().unwrap_or_default())?;
        Ok(parent.is_some() && (step.make_dir || self.staged(number)?.is_some()))
    }

    /// Whether the filesystem refuses a name even in a new directory, where no file has ever had it.
    fn is_refused_anywhere(&self, number: StepNumber, name: &Path) -> Result<bool> {
        let trial = self.new.ensure_dir(format!("trial-{}", number.0), OWNER_ACCESS.into());
        let trial = trial.at("write in", self.own_path())?;
        Ok(trial.make_dir(name, OWNER_ACCESS.into()).is_err_and(|cause| os::is_bad_name(&cause)))
    }
}
