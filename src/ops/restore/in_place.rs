//! The steps of a restore in place: lock and recover, guard, plan, ask, apply. `restore/` does the work of each.

use std::sync::Arc;

use super::lost_excludes::with_known_excludes;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::config::{Context, Source, host_for_writing};
use crate::format::HistoryId;
use crate::manifest::{CompiledRules, Verb};
use crate::ops::choose::Chosen;
use crate::ops::live::{Guards, LiveRoot, check_no_foreign_restore, enter};
use crate::os::Lock;
use crate::restore::{Applied, Options, Plan, Restore, apply};
use crate::root::{CaseCheck, LockRequest, Root, STAGING, StatCache, retry_if_a_mount_ignores_case};
use crate::snapshot::{gaps_outside_root, previous_root};

/// How far a restore goes.
pub(crate) enum Mode<'a> {
    /// It makes the plan, and stops.
    DryRun,
    /// It shows the plan to this function, and carries it out unless that fails.
    Apply(&'a mut dyn FnMut(&Plan) -> Result<()>),
}

/// Returns the plan, and how it went if there was anything to carry out.
pub(crate) fn restore_in_place(
    context: &Context,
    chosen: &Chosen,
    target: &Source,
    options: &Options,
    mode: Mode<'_>,
) -> Result<(Plan, Option<Applied>)> {
    let target = &with_known_excludes(context, target, chosen)?;
    let Chosen { trees, snapshot } = chosen;
    let store = trees.store();
    let live = LiveRoot::open(context, target)?;
    let root = live.writable_root();
    let id = HistoryId { name: target.name.clone(), host: host_for_writing(context)? };
    let mut lock = enter(&live, Lock::Exclusive, Some(store))?;
    let mut guards = Guards::new(&live, Verb::Restore);
    guards.check()?;

    let previous = previous_root(trees, &id)?;
    let restore = Restore {
        trees,
        snapshot,
        options,
        root,
        target: &id,
        compiled: &target.compiled,
        own_files: &live.own_files()?,
        project: &live.project_filter_for(trees, &snapshot.record, options)?,
        previous: previous.as_ref(),
        stat_cache: &StatCache::load(store.cache(), &id),
    };
    let root_ignores_case = root.ignores_case(&RelPath::root())?;
    let mut compiled = target.compiled.clone();
    if root_ignores_case == Some(true) {
        compiled = Arc::new(compiled.ignoring_case_in(vec![RelPath::root()])?);
    }
    let plan_under = |compiled: &Arc<CompiledRules>, check: &CaseCheck<'_>| {
        make_plan(&Restore { compiled, ..restore }, &guards, check)
    };
    let mut plan = retry_if_a_mount_ignores_case(root, &mut compiled, plan_under)?;
    let Mode::Apply(approve) = mode else { return Ok((plan, None)) };
    approve(&plan)?;
    if plan.items.is_empty() {
        return Ok((plan, None));
    }

    root.make()?;
    lock.lock_root_itself(&live, Lock::Exclusive)?;
    // An empty disk could not show whether it ignores case without being written to, which had to wait until now.
    let base = plan.base.clone();
    let base_ignores_case = if base.is_root() { root_ignores_case } else { root.ignores_case(&base)? };
    if base_ignores_case.is_none() && proves_to_ignore_case(root, &base)? {
        compiled = Arc::new(compiled.ignoring_case_in(vec![base])?);
        plan = retry_if_a_mount_ignores_case(root, &mut compiled, plan_under)?;
    }
    let applied = apply(&Restore { compiled: &compiled, ..restore }, &plan, &live.journal(), &mut || guards.check());
    context.system.progress.end();
    Ok((plan, Some(applied?)))
}

fn make_plan(restore: &Restore<'_>, guards: &Guards<'_>, check: &CaseCheck<'_>) -> Result<Plan> {
    let mut plan = restore.plan(check)?;
    check_no_foreign_restore(restore.root, &plan.left_as_it_is)?;
    // State that had been moved out of the root is lacking only from a restore of the whole snapshot.
    if restore.options.paths.is_empty() {
        plan.gaps.extend(gaps_outside_root(&restore.snapshot.record));
    }
    plan.left_as_it_is.retain(|left_out| !guards.made.contains(&left_out.path));
    // A database that is in use refuses the restore now, and not only after the user has said yes.
    drop(restore.lock_databases(&plan)?);
    Ok(plan)
}

/// Puts a directory on the disk for a moment, and looks for it under another spelling.
fn proves_to_ignore_case(root: &dyn Root, dir: &RelPath) -> Result<bool> {
    let _made = root.lock(&LockRequest::Directory(dir.join(&Name::new(STAGING.as_bytes())?)))?;
    Ok(root.ignores_case(dir)? == Some(true))
}
