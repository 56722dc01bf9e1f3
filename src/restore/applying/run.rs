//! The steps of a restore in place, in order. The journal always says enough to undo the step that follows it.

use std::error::Error as _;
use std::io;

use tracing::debug;

use super::locks::lock_for_swap;
use super::safety::BeforeRestore;
use super::stage::stage_new_files;
use super::unstaged::keep_what_has_no_replacement;
use super::work::RootWork;
use super::{safety, steps};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::format::journal::RestoreState;
use crate::restore::journal::{JournalStatus, safety_mark};
use crate::restore::request::Restore;
use crate::root::{Kept, Staging, Swap, Touch, Unmet};
use crate::snapshot::{Snapshot, in_snapshot};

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

/// Carries out the plans of a source's roots, or rolls them all back. No root is final before all have been swapped.
///
/// `first` is the restore of the source's first root, whether or not that has work. `last_check` runs just before the
/// swap, and can still stop it. The paths in the result are those of the snapshot.
pub(crate) fn apply(
    first: &Restore<'_>,
    roots: &[RootWork<'_>],
    last_check: &mut dyn FnMut() -> Result<()>,
) -> Result<Applied> {
    // A database that is open would stop the swap, so it is better to fail before all the work.
    for work in roots {
        drop(work.restore.lock_databases(work.plan)?);
    }
    run(first, roots, last_check).map_err(|error| roll_back(roots, error))
}

/// A root whose new files are staged.
struct Staged<'a> {
    work: &'a RootWork<'a>,
    status: JournalStatus,
    swap: Swap,
    unmet: Vec<Unmet>,
}

fn run(first: &Restore<'_>, roots: &[RootWork<'_>], last_check: &mut dyn FnMut() -> Result<()>) -> Result<Applied> {
    let stagings = roots.iter().map(choose_staging).collect::<Result<Vec<_>>>()?;
    let created = first.system().clock.now().into();
    // Only the root that becomes final first names the safety snapshot, since from then on that has to stay.
    let mut mark = (!first.options.no_undo).then(|| safety_mark(first.safety_store(), first.target, created));
    let mut statuses = Vec::new();
    for (work, staging) in roots.iter().zip(&stagings) {
        let status = JournalStatus { state: RestoreState::Staging, staging: staging.clone(), safety: mark.take() };
        work.journal.write(&status, &Swap::default())?;
        statuses.push(status);
    }

    let (safety, saved) = safety::save(first, roots, &stagings, created)?;
    let mut staged = Vec::new();
    for ((work, status), saved) in roots.iter().zip(statuses).zip(saved) {
        staged.push(stage(work, status, &saved)?);
    }

    last_check()?;
    first.system().check_interrupt()?;
    swap_all(&mut staged)?;

    // The restore is done and durable, so a failure from here on must not roll it back.
    let mut applied = Applied { safety, ..Applied::default() };
    for Staged { work, status, swap, unmet } in staged {
        let whole = |path: &RelPath| in_snapshot(work.restore.root_name(), path);
        applied
            .unmet
            .extend(Unmet::without_left_out(unmet).into_iter().map(|one| Unmet { path: whole(&one.path), ..one }));
        match work.journal.close(work.restore.root, &status, &swap) {
            Ok(kept) => {
                applied.kept.extend(kept.iter().map(|one| Kept { path: whole(&one.path), now_at: whole(&one.now_at) }))
            }
            Err(error) => applied.untidy = Some(error),
        }
    }
    applied.unmet.sort();
    debug!(unmet = applied.unmet.len(), kept = applied.kept.len(), tidy = applied.untidy.is_none(), "restored");
    Ok(applied)
}

/// Names the staging directory, and notes the attributes of its base, which making it will disturb.
fn choose_staging(RootWork { restore, plan, .. }: &RootWork<'_>) -> Result<Staging> {
    let base = plan.base.clone();
    let stat = restore.root.stat(&base)?.ok_or_else(|| restore.root_gone())?;
    let token = u64::from_le_bytes(restore.system().random_bytes());
    Ok(Staging { token, base, base_inode: stat.inode, base_mode: stat.mode, base_mtime: stat.mtime })
}

fn stage<'a>(work: &'a RootWork<'a>, status: JournalStatus, saved: &BeforeRestore) -> Result<Staged<'a>> {
    let RootWork { restore, plan, .. } = work;
    let staging = &status.staging;
    let mut swap = steps::lay_out(restore, plan, saved)?;
    restore.root.begin_staging(staging)?;
    let mut unmet = stage_new_files(restore, plan, &saved.rewrites, staging, &swap.steps)?;
    let staged = restore.root.sync_staging(staging, swap.steps.len())?;
    for (step, new) in swap.steps.iter_mut().zip(staged) {
        step.new = new;
    }
    unmet.extend(keep_what_has_no_replacement(restore, plan, saved, &mut swap)?);
    Ok(Staged { work, status, swap, unmet })
}

/// Puts the staged files in place. On success, each status and each journal says that the restore is done.
fn swap_all(roots: &mut [Staged<'_>]) -> Result<()> {
    let mut locks = Vec::new();
    for Staged { work, .. } in roots.iter() {
        locks.push(lock_for_swap(&work.restore, work.plan)?);
    }
    for Staged { work, status, swap, unmet } in roots.iter_mut() {
        debug!(steps = swap.steps.len(), attribute_changes = swap.touches.len(), "swapping");
        status.state = RestoreState::Swapping;
        work.journal.write(status, swap)?;
        unmet.extend(work.restore.root.swap(&status.staging, swap)?);
    }
    for (at, root) in roots.iter().enumerate() {
        if let Err(error) = root.work.journal.write(&done(root), &root.swap) {
            // The write may have landed all the same. Recovery would then keep a restore that is reported as failed.
            for Staged { work, status, swap, .. } in roots[..=at].iter().rev() {
                let _ = work.journal.write(status, swap);
            }
            return Err(error);
        }
    }
    for root in roots {
        root.status = done(root);
    }
    Ok(())
}

fn done(root: &Staged<'_>) -> JournalStatus {
    let mut status = JournalStatus { state: RestoreState::Done, ..root.status.clone() };
    // Once the staging directory is removed, the base has to get the restored attributes, not its former ones.
    if let Some(Touch { new: Some(new), .. }) = root.swap.touches.iter().find(|touch| touch.path == root.work.plan.base)
    {
        status.staging.base_mode = new.mode;
        status.staging.base_mtime = new.mtime;
    }
    status
}

/// Puts the roots back as they were, and returns the error to report.
fn roll_back(roots: &[RootWork<'_>], mut error: Error) -> Error {
    debug!(kind = ?error.kind(), "the restore failed, and is being rolled back");
    for RootWork { restore, journal, .. } in roots.iter().rev() {
        match journal.recover(restore.root) {
            Ok(recovered) => {
                // Should this fail, the next command on the source tries again.
                let _ = journal.forget_needless_safety(restore.safety_store());
                for kept in &recovered.kept {
                    error = error.within(kept);
                }
            }
            Err(failure) => {
                debug!(kind = ?failure.kind(), "the rollback failed, so the journal stays");
                error = both_failed(&error, &failure);
            }
        }
    }
    error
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
