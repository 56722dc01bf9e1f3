//! The steps of a restore in place, in order. The journal always says enough to undo the step that follows it.

use std::error::Error as _;
use std::io;

use tracing::debug;

use super::locks::lock_for_swap;
use super::stage::stage_new_files;
use super::unstaged::keep_what_has_no_replacement;
use super::{safety, steps};
use crate::base::error::{Error, Result};
use crate::base::remedy::Remedy;
use crate::format::journal::RestoreState;
use crate::restore::journal::{Journal, JournalStatus, safety_mark};
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::root::{Kept, Staging, Swap, Touch, Unmet};
use crate::snapshot::Snapshot;

/// What a restore in place did.
#[derive(Default)]
pub(crate) struct Applied {
    /// The snapshot that undoes it.
    pub safety: Option<Snapshot>,
    pub unmet: Vec<Unmet>,
    pub kept: Vec<Kept>,
    /// The root is restored, but this error left its staging directory for the next command to remove.
    pub untidy: Option<Error>,
}

/// Carries out a plan, or rolls it back. `last_check` runs just before the swap, and can still stop it.
pub(crate) fn apply(
    restore: &Restore<'_>,
    plan: &Plan,
    journal: &Journal,
    last_check: &mut dyn FnMut() -> Result<()>,
) -> Result<Applied> {
    // A database that is open would stop the swap, so it is better to fail before all the work.
    drop(restore.lock_databases(plan)?);
    let applying = Applying { restore, plan, journal };
    match applying.run(last_check) {
        Ok(applied) => Ok(applied),
        Err(error) => Err(applying.roll_back(error)),
    }
}

struct Applying<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    journal: &'a Journal,
}

impl Applying<'_> {
    fn run(&self, last_check: &mut dyn FnMut() -> Result<()>) -> Result<Applied> {
        let Self { restore, plan, journal } = *self;
        let staging = self.choose_staging()?;
        let created = restore.system().clock.now().into();
        let mut status = JournalStatus { state: RestoreState::Staging, staging: staging.clone(), safety: None };
        if !restore.options.no_undo {
            status.safety = Some(safety_mark(restore.trees.store(), restore.target, created));
        }
        journal.write(&status, &Swap::default())?;

        let saved = safety::save(restore, plan, created, staging.aside_number())?;
        let mut swap = steps::lay_out(restore, plan, &saved)?;

        restore.root.begin_staging(&staging)?;
        let mut unmet = stage_new_files(restore, plan, &saved.rewrites, &staging, &swap.steps)?;
        let staged = restore.root.sync_staging(&staging, swap.steps.len())?;
        for (step, new) in swap.steps.iter_mut().zip(staged) {
            step.new = new;
        }
        unmet.extend(keep_what_has_no_replacement(restore, plan, &saved, &mut swap)?);

        last_check()?;
        restore.system().check_interrupt()?;
        unmet.extend(self.swap(&mut status, &swap)?);

        let mut applied = Applied { safety: saved.safety, unmet: Unmet::without_left_out(unmet), ..Applied::default() };
        applied.unmet.sort();
        // The restore is done and durable, so a failure from here on must not roll it back.
        match journal.close(restore.root, &status, &swap) {
            Ok(kept) => applied.kept = kept,
            Err(error) => applied.untidy = Some(error),
        }
        debug!(unmet = applied.unmet.len(), kept = applied.kept.len(), tidy = applied.untidy.is_none(), "restored");
        Ok(applied)
    }

    /// Names the staging directory, and notes the attributes of its base, which making it will disturb.
    fn choose_staging(&self) -> Result<Staging> {
        let base = self.plan.base.clone();
        let stat = self.restore.root.stat(&base)?.ok_or_else(|| self.restore.root_gone())?;
        let token = u64::from_le_bytes(self.restore.system().random_bytes());
        Ok(Staging { token, base, base_inode: stat.inode, base_mode: stat.mode, base_mtime: stat.mtime })
    }

    /// Puts the staged files in place. On success, `status` and the journal say that the restore is done.
    fn swap(&self, status: &mut JournalStatus, swap: &Swap) -> Result<Vec<Unmet>> {
        let _locks = lock_for_swap(self.restore, self.plan)?;
        debug!(steps = swap.steps.len(), attribute_changes = swap.touches.len(), "swapping");
        let swapping = JournalStatus { state: RestoreState::Swapping, ..status.clone() };
        self.journal.write(&swapping, swap)?;
        let unmet = self.restore.root.swap(&swapping.staging, swap)?;

        status.state = RestoreState::Done;
        // Once the staging directory is removed, the base has to get the restored attributes, not its former ones.
        if let Some(Touch { new: Some(new), .. }) = swap.touches.iter().find(|touch| touch.path == self.plan.base) {
            status.staging.base_mode = new.mode;
            status.staging.base_mtime = new.mtime;
        }
        if let Err(error) = self.journal.write(status, swap) {
            // The write may have landed all the same. Recovery would then keep a restore that is reported as failed.
            let _ = self.journal.write(&swapping, swap);
            return Err(error);
        }
        Ok(unmet)
    }

    /// Puts the root back as it was, and returns the error to report.
    fn roll_back(&self, mut error: Error) -> Error {
        debug!(kind = ?error.kind(), "the restore failed, and is being rolled back");
        let recovered = match self.journal.recover(self.restore.root) {
            Ok(recovered) => recovered,
            Err(failure) => {
                debug!(kind = ?failure.kind(), "the rollback failed, so the journal stays");
                return both_failed(&error, &failure);
            }
        };
        // Should this fail, the next command on the source tries again.
        let _ = self.journal.forget_needless_safety(self.restore.trees.store());
        for kept in &recovered.kept {
            error = error.within(kept);
        }
        error
    }
}

/// The error for a restore whose rollback failed too. Its kind, path and cause are those of the first failure.
fn both_failed(error: &Error, failure: &Error) -> Error {
    let mut both = Error::new(error.kind(), format!("{error}; and rolling back failed: {failure}"))
        .with_remedy(Remedy::RollBackLater);
    if let Some(path) = error.path() {
        both = both.with_path(path);
    }
    if let Some(cause) = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        both = both.with_cause(cause);
    }
    both
}
