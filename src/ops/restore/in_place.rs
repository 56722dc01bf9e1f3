//! The steps of a restore in place: lock and recover, guard, plan, ask, apply. `restore/` does the work of each.

use std::sync::Arc;

use super::lost_excludes::with_known_excludes;
use super::shares::{Share, share_out};
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::capture::OtherRoot;
use crate::config::{Context, OwnPaths, Source, check_effective, host_for_writing};
use crate::format::HistoryId;
use crate::format::snapshot::Entry;
use crate::manifest::{CompiledRules, Verb};
use crate::ops::choose::Chosen;
use crate::ops::live::{Guards, LiveRoot, RootLock, check_all, check_no_foreign_restore, enter};
use crate::os::{FileId, Lock};
use crate::restore::{Applied, Options, Plan, Restore, RootWork, apply};
use crate::root::{CaseCheck, LockRequest, ProjectFilter, Root, STAGING, StatCache, retry_if_a_mount_ignores_case};
use crate::snapshot::{Trees, gaps_outside_root};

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
    let mut target = with_known_excludes(context, target, chosen)?;
    if !options.excludes.is_empty() {
        let home = target.home(&context.places);
        check_effective(&target, &options.excludes, home)?;
        target = target.excluding(&options.excludes, home)?;
    }
    let trees = &chosen.trees;
    let id = HistoryId { name: target.name.clone(), host: host_for_writing(context)? };
    let (shares, homeless) = share_out(&context.places, chosen, &target, options)?;
    let lives = shares.iter().map(|share| LiveRoot::open(context, share.source)).collect::<Result<Vec<_>>>()?;
    let mut locks = Vec::new();
    let mut guards = Vec::new();
    for live in &lives {
        locks.push(enter(live, Lock::Exclusive, Some(options.safety_store.as_ref().unwrap_or(trees.store())))?);
        guards.push(Guards::new(live, Verb::Restore));
    }
    check_all(&mut guards)?;

    let stat_cache = StatCache::load(trees.store().cache(), &id);
    let mut roots = Vec::new();
    let mut plans = Vec::new();
    for ((share, live), guards) in shares.iter().zip(&lives).zip(&guards) {
        let mut root = RootRestore::new(share, live, trees, &id, &stat_cache)?;
        plans.push(root.plan(guards)?);
        roots.push(root);
    }
    let mut plan = plans.remove(0);
    plan.others = shares[1..].iter().filter_map(|share| share.source.root_name.clone()).zip(plans).collect();
    homeless.add_to(&mut plan);
    let Mode::Apply(approve) = mode else { return Ok((plan, None)) };
    approve(&plan)?;
    if !plan.changes_anything() {
        return Ok((plan, None));
    }

    for (at, root) in roots.iter_mut().enumerate() {
        let own = if at == 0 { &mut plan } else { &mut plan.others[at - 1].1 };
        if let Some(mut again) = root.make_ready(own, &mut locks[at], &guards[at])? {
            again.others = std::mem::take(&mut own.others);
            *own = again;
            if at == 0 {
                homeless.add_to(&mut plan);
            }
        }
    }
    let mut work = Vec::new();
    for (root, (_, plan)) in roots.iter().zip(plan.each_root()).filter(|(_, (_, plan))| !plan.items.is_empty()) {
        work.push(RootWork { restore: root.restore(), plan, journal: root.live.journal() });
    }
    let applied = apply(&roots[0].restore(), &work, &mut || check_all(&mut guards));
    context.system.progress.end();
    drop(work);
    Ok((plan, Some(applied?)))
}

/// All that the restore of one root is made of.
struct RootRestore<'a> {
    share: &'a Share<'a>,
    live: &'a LiveRoot<'a>,
    trees: &'a Trees,
    target: &'a HistoryId,
    stat_cache: &'a StatCache,
    other_root: Option<OtherRoot>,
    own_files: Vec<FileId>,
    own_paths: OwnPaths,
    project: ProjectFilter,
    previous: Option<Entry>,
    root_ignores_case: Option<bool>,
    /// The root's rules, as they fit its disks.
    compiled: Arc<CompiledRules>,
}

impl<'a> RootRestore<'a> {
    fn new(
        share: &'a Share<'a>,
        live: &'a LiveRoot<'a>,
        trees: &'a Arc<Trees>,
        target: &'a HistoryId,
        stat_cache: &'a StatCache,
    ) -> Result<Self> {
        let previous = live.previous(trees, target)?;
        let own_files = live.own_files()?;
        let project = live.project_filter_for(trees, &share.snapshot.record, &share.options)?;
        let root_ignores_case = live.root().ignores_case(&RelPath::root())?;
        let mut compiled = live.source.compiled.clone();
        if root_ignores_case == Some(true) {
            compiled = Arc::new(compiled.ignoring_case_in(vec![RelPath::root()])?);
        }
        let other_root = live.as_other_root();
        Ok(Self {
            share,
            live,
            trees,
            target,
            stat_cache,
            other_root,
            own_files,
            own_paths: OwnPaths::in_root(live.context, live.source),
            project,
            previous,
            root_ignores_case,
            compiled,
        })
    }

    fn restore(&self) -> Restore<'_> {
        Restore {
            trees: self.trees,
            snapshot: &self.share.snapshot,
            options: &self.share.options,
            root: self.live.writable_root(),
            other_root: self.other_root.as_ref(),
            target: self.target,
            compiled: &self.compiled,
            own_files: &self.own_files,
            own_paths: &self.own_paths,
            project: &self.project,
            previous: self.previous.as_ref(),
            stat_cache: self.stat_cache,
        }
    }

    fn plan(&mut self, guards: &Guards<'_>) -> Result<Plan> {
        let mut compiled = self.compiled.clone();
        let plan_under = |compiled: &Arc<CompiledRules>, check: &CaseCheck<'_>| {
            make_plan(&Restore { compiled, ..self.restore() }, guards, check)
        };
        let mut plan = retry_if_a_mount_ignores_case(self.live.root(), &mut compiled, plan_under)?;
        self.compiled = compiled;
        plan.left_as_it_is.retain(|left_out| self.live.source.concerns(&left_out.path));
        Ok(plan)
    }

    /// Makes the root if the plan needs it. Returns another plan if this one turns out not to fit the disk.
    fn make_ready(&mut self, plan: &Plan, lock: &mut RootLock, guards: &Guards<'_>) -> Result<Option<Plan>> {
        if plan.items.is_empty() {
            return Ok(None);
        }
        let root = self.live.writable_root();
        root.make()?;
        lock.lock_root_itself(self.live, Lock::Exclusive)?;
        // An empty disk could not show whether it ignores case without being written to, which had to wait until now.
        let base = &plan.base;
        let base_ignores_case = if base.is_root() { self.root_ignores_case } else { root.ignores_case(base)? };
        if base_ignores_case.is_some() || !proves_to_ignore_case(root, base)? {
            return Ok(None);
        }
        self.compiled = Arc::new(self.compiled.ignoring_case_in(vec![base.clone()])?);
        self.plan(guards).map(Some)
    }
}

fn make_plan(restore: &Restore<'_>, guards: &Guards<'_>, check: &CaseCheck<'_>) -> Result<Plan> {
    let mut plan = restore.plan(check)?;
    check_no_foreign_restore(restore.root, &plan.left_as_it_is)?;
    // State that had been moved out of the root is lacking only from a restore of the whole snapshot.
    if restore.options.paths.is_empty() && !restore.options.passes_over_root {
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
