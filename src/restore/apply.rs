//! Carrying out a plan: journal, safety snapshot, staging, swap. Any failure leaves the old state.

use std::collections::BTreeSet;

use super::fill::Filler;
use super::journal::{Header, Journal, Phase, SafetyMark};
use super::plan::{Plan, Restore};
use super::safety::{self, Saved};
use super::settings::SettingsFile;
use super::steps;
use super::unstaged::keep_what_has_no_replacement;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::os::Stat;
use crate::root::{Kept, LockOutcome, Put, Refused, Staging, Step, Swap, Touch, Unmet};
use crate::snapshot::{Entry, Snapshot};

#[derive(Default)]
pub(crate) struct Applied {
    pub safety: Option<Snapshot>,
    pub unmet: Vec<Unmet>,
    pub kept: Vec<Kept>,
    /// The root is restored, but its staging directory is left for the next command to remove.
    pub untidy: Option<Error>,
}

/// `last_check` runs just before the swap.
pub(crate) fn apply(
    restore: &Restore<'_>,
    plan: &Plan,
    journal: &Journal,
    last_check: &mut dyn FnMut() -> Result<()>,
) -> Result<Applied> {
    drop(restore.hold_databases(plan)?);
    let job = Applying { restore, plan, journal };
    job.run(last_check).map_err(|error| job.roll_back(error))
}

struct Applying<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    journal: &'a Journal,
}

impl Applying<'_> {
    fn run(&self, last_check: &mut dyn FnMut() -> Result<()>) -> Result<Applied> {
        let Restore { root, trees, target, options, .. } = *self.restore;
        let system = self.restore.system();
        let base = self.plan.base.clone();
        let Stat { inode: base_inode, mode: base_mode, mtime: base_mtime, .. } =
            root.stat(&base)?.ok_or_else(|| self.restore.root_gone())?;
        let token = u64::from_le_bytes(system.random_bytes());
        let staging = Staging { token, base, base_inode, base_mode, base_mtime };
        let created = system.clock.now().into();
        let safety = (!options.no_undo).then(|| SafetyMark::new(trees.store(), target, created));
        let header = Header { phase: Phase::Staging, staging: staging.clone(), safety };
        self.journal.write(&header, &Swap::default())?;

        let saved = safety::save(self.restore, self.plan, created, staging.mark())?;
        let mut swap = steps::lay_out(self.restore, self.plan, &saved)?;
        root.begin_staging(&staging)?;
        let mut unmet = self.stage(&staging, &swap.steps, &saved)?;
        let staged = root.sync_staging(&staging, swap.steps.len())?;
        for (step, new) in swap.steps.iter_mut().zip(staged) {
            step.new = new;
        }
        unmet.extend(keep_what_has_no_replacement(self.restore, self.plan, &saved, &mut swap)?);

        last_check()?;
        system.check_interrupt()?;
        let done = self.swap(header, &swap, &mut unmet)?;
        let mut unmet = Unmet::without_left_out(unmet);
        unmet.sort();
        let closed = self.journal.close(root, &done, &swap);
        let (kept, untidy) = closed.map_or_else(|error| (Vec::new(), Some(error)), |kept| (kept, None));
        Ok(Applied { safety: saved.safety, unmet, kept, untidy })
    }

    fn roll_back(&self, error: Error) -> Error {
        match self.journal.recover(self.restore.root) {
            Ok(recovered) => {
                // Should this fail, the next command on the source tries again.
                let _ = self.journal.forget_needless_safety(self.restore.trees.store());
                recovered.kept.iter().fold(error, |error, kept| error.within(kept))
            }
            Err(failure) => Error::new(error.kind(), format!("{error}; and rolling back failed: {failure}"))
                .with_hint("the next snapkeep command on this source rolls the restore back"),
        }
    }

    /// Writes each step's new file under the step's number.
    fn stage(&self, staging: &Staging, steps: &[Step], saved: &Saved) -> Result<Vec<Unmet>> {
        let Restore { trees, root, .. } = *self.restore;
        let real_path = |at: &RelPath| {
            let step = at.to_string().parse().ok().and_then(|number: usize| steps.get(number));
            step.map_or(at, |step| &step.path).clone()
        };
        let put = |batch: &[(RelPath, Put<'_>)]| root.stage(staging, batch);
        let on_damage =
            |at: &RelPath, error: Error| Err(error.within(real_path(at)).with_remedy(Remedy::ExtractUndamaged));
        let wanted = |step: &Step| {
            self.plan.item(&step.path).filter(|item| !item.is_settings && !step.make_dir)?.wanted.as_ref()
        };
        let bytes = steps.iter().filter_map(wanted).map(Entry::size).fold(0, u64::saturating_add);
        self.restore.system().progress.begin(crate::os::Phase::Restoring, bytes);
        let mut filler = Filler::new(trees, &self.plan.owners, &put, &on_damage);
        let mut unmet = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            let at = RelPath::new(number.to_string().into_bytes())?;
            if let Some(wanted) = wanted(step) {
                filler.add(at, wanted)?;
            } else if let Some((bytes, attributes)) = saved.rewrites.get(&step.path).and_then(|new| new.file.as_ref()) {
                unmet.extend(put(&[(at, Put::File(bytes, attributes.clone()))])?);
            }
        }
        unmet.extend(filler.finish(&Refused::default())?.unmet);
        Ok(unmet.into_iter().map(|one| Unmet { path: real_path(&one.path), ..one }).collect())
    }

    /// Keeps other programs away from the databases and settings files that are swapped.
    fn lock(&self) -> Result<Vec<LockOutcome>> {
        let (mut held, mut taken) = (vec![self.restore.hold_databases(self.plan)?], BTreeSet::new());
        // A lock directory would keep a file's directory from being removed with it.
        for item in self.plan.items.iter().filter(|item| item.is_settings && !item.action.removes()) {
            let file = SettingsFile::new(self.restore, self.plan, &item.path);
            if file.locking().is_some_and(|rules| taken.insert(rules.lock_dir.clone())) {
                held.extend(file.lock()?);
            }
        }
        Ok(held)
    }

    /// Returns the header that says the restore is done.
    fn swap(&self, header: Header, swap: &Swap, unmet: &mut Vec<Unmet>) -> Result<Header> {
        let _held = self.lock()?;
        let swapping = Header { phase: Phase::Swapping, ..header.clone() };
        self.journal.write(&swapping, swap)?;
        unmet.extend(self.restore.root.swap(&header.staging, swap)?);
        let mut done = Header { phase: Phase::Done, ..header };
        if let Some(Touch { new: Some(new), .. }) = swap.touches.iter().find(|touch| touch.path == self.plan.base) {
            done.staging.base_mode = new.mode;
            done.staging.base_mtime = new.mtime;
        }
        // A write that fails may still have landed, and the caller is about to report a failure.
        self.journal.write(&done, swap).inspect_err(|_| drop(self.journal.write(&swapping, swap)))?;
        Ok(done)
    }
}
