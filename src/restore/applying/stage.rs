//! Writing the new files into the staging directory, where each waits under the number of its step.

use tracing::debug;

use crate::base::error::{Error, Result};
use crate::base::remedy::Remedy;
use crate::format::snapshot::Entry;
use crate::os::Phase;
use crate::restore::fill::Filler;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::restore::settings::Rewrites;
use crate::root::{Put, Refused, Staging, StepNumber, SwapStep, Unmet};

/// Returns what the target could not hold, by the paths in the root. Any damage fails the restore.
pub(super) fn stage_new_files(
    restore: &Restore<'_>,
    plan: &Plan,
    rewrites: &Rewrites,
    staging: &Staging,
    steps: &[SwapStep],
) -> Result<Vec<Unmet>> {
    let sizes = steps.iter().filter_map(|step| entry_to_stage(plan, step)).map(|entry| entry.size());
    let bytes = sizes.fold(0, u64::saturating_add);
    debug!(steps = steps.len(), bytes, "staging the new files");
    restore.system().progress.begin(Phase::Restoring, bytes);

    let put = |batch: &[(StepNumber, Put<'_, StepNumber>)]| restore.root.stage_steps(staging, batch);
    let on_damage = |number: &StepNumber, error: Error| {
        let path = number.path_in(steps);
        Err(error.within(&path).with_path(path.to_path()).with_remedy(Remedy::ExtractUndamaged))
    };
    let mut filler = Filler::new(restore.trees, &plan.owners, &put, &on_damage);
    let mut unmet = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let staged = StepNumber(number);
        if let Some(wanted) = entry_to_stage(plan, step) {
            filler.add(staged, &wanted)?;
        } else if let Some(rewrite) = rewrites.get(&step.path)
            && let Some(file) = &rewrite.file
        {
            unmet.extend(put(&[(staged, Put::File(&file.bytes, file.attributes.clone()))])?);
        }
    }
    unmet.extend(filler.finish(&Refused::default())?.unmet);
    Ok(unmet.into_iter().map(|one| Unmet { path: one.path.path_in(steps), what: one.what }).collect())
}

/// The snapshot's entry, if the step puts it in the root as it is. A directory is made in place, and a settings
/// file comes from its rewrite.
fn entry_to_stage(plan: &Plan, step: &SwapStep) -> Option<Entry> {
    let item = plan.item(&step.path)?;
    if item.is_settings || step.make_dir { None } else { item.wanted() }
}
