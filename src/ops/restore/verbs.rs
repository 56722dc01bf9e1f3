//! A restore in place and an undo as a caller sees them: which snapshot, which root, the approval, and the report.

use std::path::PathBuf;

use super::in_place::{Mode, restore_in_place};
use super::relocate::{Destination, PathMove, relocate_if_asked};
use super::target::Target;
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::text::escape;
use crate::config::{Context, Source, Sources, Stores};
use crate::ops::adopt::add_after_use;
use crate::ops::choose::{Chosen, choose_to_restore, choose_undo};
use crate::ops::live::recover;
use crate::report::{KeptFile, PathReason, PlannedChange, RestoreReport, RootInfo, SnapshotInfo, Unmet};
use crate::restore::{Options, Owner, Plan};
use crate::snapshot::{Selector, SourceRef, in_snapshot, other_hosts};

/// How a snapshot is restored in place.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// Restore into this source instead of the snapshot's own, under this source's rules too.
    pub into: Option<SourceRef>,
    /// Restore only these paths and what lies beneath them. Each is relative to the root, or absolute inside it.
    /// One that the snapshot lacks is read as a glob.
    pub paths: Vec<PathBuf>,
    /// Leave as it is what matches these patterns, as in `.gitignore`.
    pub excludes: Vec<String>,
    /// Only add what the root lacks, and change nothing that it has.
    pub missing_only: bool,
    /// Rewrite the absolute paths that the source's manifest knows of: by these moves, and from the home and the roots
    /// that the snapshot was made in to those of this machine.
    pub relocate: Option<Vec<PathMove>>,
    /// Keep the files that the snapshot lacks.
    pub no_delete: bool,
    /// Take no safety snapshot, so that nothing can be undone.
    pub no_undo: bool,
    /// Move a malformed settings file aside, and write a new one.
    pub replace_broken: bool,
    /// Give the files to this owner.
    pub owner: Option<Owner>,
    /// Make the plan, and do not carry it out.
    pub dry_run: bool,
}

impl RestoreOptions {
    pub(crate) fn without_paths(&self) -> Options {
        let Self { missing_only, no_delete, no_undo, replace_broken, owner, .. } = *self;
        let excludes = self.excludes.clone();
        Options { excludes, missing_only, no_delete, no_undo, replace_broken, owner, ..Options::default() }
    }
}

/// Which restore is undone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoOptions {
    /// The number of the safety snapshot to put back, such as 3 for `u3`. By default it is the newest.
    /// [`Selector::safety_number`] gives it for the `undo` of a report.
    pub safety: Option<u64>,
    /// Make the plan, and do not carry it out.
    pub dry_run: bool,
}

/// Sees the plan while the root is locked. An error ends the restore with nothing changed.
pub(crate) type Approve<'a> = &'a mut dyn FnMut(&RestoreReport) -> Result<()>;

pub(crate) fn restore(
    context: &Context,
    source: &SourceRef,
    selector: &Selector,
    options: &RestoreOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    let chosen = choose_to_restore(context, source, selector)?;
    let target = match &options.into {
        Some(into) => Target::named(context, into)?,
        None => Target::of(context, &chosen.snapshot)?,
    };
    let mut paths = Vec::new();
    for typed in &options.paths {
        // With `into`, an absolute path may be in either source's root.
        let in_own_root = |_| Sources::new(context).relative_path(&source.name, typed);
        paths.push(target.source.relative_path(typed).or_else(in_own_root)?);
    }
    let chosen = relocate_if_asked(context, chosen, &target.source, Destination::InPlace, options.relocate.as_deref())?;
    let dry_run = options.dry_run;
    let options = Options { paths, ..options.without_paths() };
    warn_before_restore(context, &target.source);
    let run = RestoreRun { context, chosen: &chosen, target: &target.source, dry_run };
    let mut report = run.approve_and_apply(&options, approve)?;
    if !dry_run && let Some(new) = &target.new {
        report.added_source = add_after_use(context, &target.source.name, new);
    }
    Ok(report)
}

/// Passes on what the source's manifest wants known before any restore.
fn warn_before_restore(context: &Context, target: &Source) {
    if let Some(warning) = &target.manifest.warning {
        context.warn(Topic::Source, escape(warning));
    }
}

pub(crate) fn undo(
    context: &Context,
    source: &SourceRef,
    options: &UndoOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    let store = Stores::new(context).main()?;
    let target = Sources::new(context).get(&source.name)?;
    // A restore that was cut short is rolled back first, and then is not the one to undo.
    recover(context, &target, Some(&store))?;
    let chosen = choose_undo(context, &store, source, options.safety)?;
    let run = RestoreRun { context, chosen: &chosen, target: &target, dry_run: options.dry_run };
    run.approve_and_apply(&Options::default(), approve)
}

pub(crate) struct RestoreRun<'a> {
    pub context: &'a Context,
    pub chosen: &'a Chosen,
    pub target: &'a Source,
    pub dry_run: bool,
}

impl RestoreRun<'_> {
    pub fn approve_and_apply(&self, options: &Options, approve: Approve<'_>) -> Result<RestoreReport> {
        let mut approve_plan = |plan: &Plan| approve(&self.report(plan));
        let mode = if self.dry_run { Mode::DryRun } else { Mode::Apply(&mut approve_plan) };
        let (plan, applied) = restore_in_place(self.context, self.chosen, self.target, options, mode)?;
        // On an empty disk that turns out to ignore case, the plan that was carried out is not the one approved.
        let mut report = self.report(&plan);
        if let Some(applied) = applied {
            report.undo = applied.safety.map(|safety| safety.listing.version.to_string());
            report.unmet.extend(Unmet::list(&applied.unmet));
            report.kept = KeptFile::list(&applied.kept);
            report.untidy = applied.untidy.map(|error| self.context.reword(error));
        }
        Ok(report)
    }

    fn report(&self, plan: &Plan) -> RestoreReport {
        let Chosen { trees, snapshot } = self.chosen;
        let state = trees.store().state();
        let is_undo = plan.each_root().any(|(_, plan)| plan.is_undo);
        let advice = if is_undo { None } else { self.target.compiled.rules().advice.as_ref() };
        let mut report = RestoreReport {
            snapshot: SnapshotInfo::of(snapshot),
            target: self.target.name.clone(),
            root: self.target.root.clone(),
            dry_run: self.dry_run,
            not_restored: Vec::new(),
            left_as_it_is: Vec::new(),
            gaps: Vec::new(),
            unmet: Vec::new(),
            kept: Vec::new(),
            undo: None,
            advice: advice.map(escape),
            changes: Vec::new(),
            roots: Vec::new(),
            changes_root: plan.changes_anything(),
            is_undo,
            is_of_project: self.target.project.is_some(),
            removes_nothing: snapshot.listing.overlaps(),
            owners: plan.owners.describe(),
            namesakes: other_hosts(&state, &snapshot.source).iter().map(ToString::to_string).collect(),
            untidy: None,
            added_source: None,
        };
        for (name, plan) in plan.each_root() {
            let Some(source) = self.target.each_root().find(|root| root.root_name.as_ref() == name) else { continue };
            if let Some(name) = name {
                report.roots.push(RootInfo::new(name, source));
            }
            report.not_restored.extend(PathReason::list_in(name, &plan.not_restored));
            report.left_as_it_is.extend(PathReason::list_in(name, &plan.left_as_it_is));
            report.gaps.extend(PathReason::list_in(name, &plan.gaps));
            let unmet = Unmet::list(&plan.unmet).into_iter();
            report.unmet.extend(unmet.map(|one| Unmet { path: in_snapshot(name, &one.path), ..one }));
            report.changes.extend(plan.items.iter().filter_map(|item| PlannedChange::of(item, source)));
        }
        report.changes.sort_by(|one, other| one.path.cmp(&other.path));
        report
    }
}
