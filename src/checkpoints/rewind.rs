//! Rewinding a project, and undoing that. Both are restores in place, of what `target.rs` chooses.

use std::path::{Path, PathBuf};

use super::find::{current_state, no_checkpoints, project_with_checkpoints, real_directory};
use super::lineage::record_unlisted;
use super::lock::wait_for_project;
use super::room::Room;
use super::runs::safety_to_undo;
use super::spared::note_ignored_paths;
use super::target::{Target, TargetFinder, When};
use super::warnings::warn_before_rewind;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::{Context, Project, Source, Sources, Stores, Subject};
use crate::format::store::{History, Listing, Move};
use crate::ops::live::recover;
use crate::ops::restore::{Approve, RestoreOptions, RestoreRun, UndoOptions};
use crate::os::Cursor;
use crate::report::{Action, PlannedChange, RestoreReport};
use crate::restore::Options;
use crate::root::is_in_git;
use crate::snapshot::Selector;
use crate::store::Store;

/// How a project is rewound.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RewindOptions {
    /// Which checkpoint it goes to.
    pub when: When,
    /// Rewind only these paths and what lies beneath them. A relative one starts at the directory that was named.
    pub paths: Vec<PathBuf>,
    /// Rewind each `.git` too, which takes back later commits. One that has gone comes back in any case.
    pub git: bool,
    /// Give the files that come back the present time, so that build tools take them for changed.
    pub touch: bool,
    /// Take no safety snapshot, so that nothing can be undone.
    pub no_undo: bool,
    /// Make the plan, and do not carry it out.
    pub dry_run: bool,
}

pub(crate) fn rewind(
    context: &Context,
    dir: &Path,
    options: &RewindOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    let dir = real_directory(context, dir)?;
    let state = current_state(context)?;
    let project = project_with_checkpoints(context, &state, &dir)?.ok_or_else(|| no_checkpoints(&dir))?;
    if project.root != dir && options.paths.is_empty() {
        let message = format!("this rewinds all of {}, not only {}", escape_path(&project.root), escape_path(&dir));
        context.warn(Topic::Project, message);
    }
    let context = &context.about(Subject::Project(project.clone()));
    let run = RewindRun { touches: options.touch, ..RewindRun::new(context, &project, options.dry_run)? };
    let paths = run.relative_paths(&options.paths)?;
    let restore = Options { paths, with_git: options.git, no_undo: options.no_undo, ..Options::default() };
    run.go_to(|_| Ok(options.when.clone()), restore, approve)
}

/// The verb for sources, when it is given a project.
pub(crate) fn restore(
    context: &Context,
    project: &Project,
    selector: &Selector,
    options: &RestoreOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    if options.into.is_some() {
        return Err(Error::new(
            ErrorKind::Usage,
            "a checkpoint goes back into its project or a new directory, not a source",
        ));
    }
    let run = RewindRun::new(context, project, options.dry_run)?;
    let restore = Options { paths: run.relative_paths(&options.paths)?, ..options.without_paths() };
    run.go_to(|_| Ok(When::Selected(selector.clone())), restore, approve)
}

pub(crate) fn undo(
    context: &Context,
    project: &Project,
    options: &UndoOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    let when = |history: &History| {
        let safety = match options.safety {
            Some(named) => named,
            None => safety_to_undo(project, history)?,
        };
        Ok(When::Selected(Selector::safety(safety)))
    };
    RewindRun::new(context, project, options.dry_run)?.go_to(when, Options::default(), approve)
}

/// One rewind or undo.
struct RewindRun<'a> {
    context: &'a Context,
    project: &'a Project,
    source: Source,
    dry_run: bool,
    touches: bool,
}

impl<'a> RewindRun<'a> {
    fn new(context: &'a Context, project: &'a Project, dry_run: bool) -> Result<Self> {
        Ok(Self {
            context,
            project,
            source: Sources::new(context).get(&project.history.name)?,
            dry_run,
            touches: false,
        })
    }

    fn relative_paths(&self, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
        let mut paths = typed.iter().map(|path| self.source.relative_path(path)).collect::<Result<Vec<_>>>()?;
        paths.sort();
        if paths.first().is_some_and(RelPath::is_root) {
            paths.clear();
        }
        Ok(paths)
    }

    /// The project is not locked while the user is asked, or an agent's hooks would wait for the answer and save nothing.
    /// So the plan is made a second time, and shown again if it has changed.
    fn go_to(
        &self,
        when: impl FnOnce(&History) -> Result<When>,
        options: Options,
        approve: Approve<'_>,
    ) -> Result<RestoreReport> {
        let Self { context, project, source, .. } = self;
        let lock = wait_for_project(context, project, &|| false)?;
        let store = Stores::new(context).main()?;
        // A rewind that was cut short is rolled back first, and then does not count.
        recover(context, source, Some(&store))?;
        let state = store.state();
        let history = state.histories.get(&project.history).ok_or_else(|| no_checkpoints(&project.root))?;
        let Target { chosen, mut options } =
            TargetFinder { context, project, source, store: &store, history }.find(&when(history)?, &options)?;
        let run = |dry_run| RestoreRun { context, chosen: &chosen, target: source, dry_run };
        let mut shown = run(true).approve_and_apply(&options, &mut |_| Ok(()))?;
        drop(lock);

        warn_before_rewind(context, project, &chosen, &options.paths);
        if self.dry_run {
            return Ok(shown);
        }
        shown.dry_run = false;
        approve(&shown)?;
        if !shown.changes_root {
            return Ok(shown);
        }

        let _lock = wait_for_project(context, project, &|| false)?;
        store.refresh()?;
        options.safety_allowance = Some(Room::measure(context, &store)?.for_undo());
        let what = |change: &PlannedChange| (change.path.clone(), change.action);
        let report = run(false).approve_and_apply(&options, &mut |plan| {
            if !plan.changes.iter().map(what).eq(shown.changes.iter().map(what)) {
                context.warn(Topic::Project, "the project has changed since that plan was made");
                approve(plan)?;
            }
            note_ignored_paths(context, project, source, &chosen)
        })?;
        if options.no_undo
            && report.changes_root
            && let Some(moved) = &options.moved
        {
            self.note_move(&store, moved);
        }
        if self.touches {
            self.touch_restored_files(&store, &report);
        }
        Ok(report)
    }

    /// The files are in place by now, so a failure is no failure of the rewind.
    fn note_move(&self, store: &Store, moved: &Move) {
        let id = &self.project.history;
        let noted = store.making_room(|| {
            store.commit(|state| {
                Ok(state
                    .histories
                    .get(id)
                    .map(|history| record_unlisted(id, history, moved.clone()))
                    .unwrap_or_default())
            })
        });
        if let Err(error) = noted {
            self.context.warn(
                Topic::Project,
                format!("name the checkpoint for the next rewind, as this one is not on record: {error}"),
            );
        }
    }

    /// They get the time of the safety snapshot, by which an undo knows them for the rewind's.
    fn touch_restored_files(&self, store: &Store, report: &RestoreReport) {
        let context = self.context;
        let state = store.state();
        let is_its_safety = |listing: &&Listing| report.undo == Some(listing.version.to_string());
        let safety = state.snapshots(&self.project.history).iter().rfind(is_its_safety);
        let time = safety.map_or_else(|| context.system.clock.now().into(), |safety| safety.created);

        let Ok(root) = context.system.disk.open_dir(&report.root) else { return };
        let mut cursor = Cursor::new(&root);
        for change in &report.changes {
            if matches!(change.action, Action::Add | Action::Change)
                && !is_in_git(&change.path)
                && let Err(cause) = cursor.parent(&change.path).and_then(|(dir, name)| dir.touch(name, time))
            {
                context.warn(Topic::Project, format!("{} keeps its old time: {cause}", change.path));
            }
        }
    }
}
