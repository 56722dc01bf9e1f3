//! Rewinding a project, and undoing that. Both are restores in place; this chooses what is put back.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::find::{no_checkpoints, open_store, project_with_checkpoints, real_directory};
use super::lineage::{next_to_undo, way_back};
use super::lock::wait_for_project;
use super::steps::Steps;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::{Context, Project, Source, Sources, Stores, Subject};
use crate::format::store::{Listing, Move, Version};
use crate::ops::choose::Chosen;
use crate::ops::live::recover;
use crate::ops::restore::{Approve, Mode, RestoreOptions, RestoreRun, UndoOptions, restore_in_place};
use crate::os::{Cursor, File};
use crate::report::{self, RestoreReport};
use crate::restore::{Action, Item, Options};
use crate::snapshot::{Pick, Selector, select};
use crate::store::Store;

/// Which checkpoint a rewind goes to. It is parsed from `prompt`, or from any [`Selector`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum When {
    /// The newest that would change something or, after a rewind, the next one further back.
    #[default]
    StepBack,
    /// The state before the last prompt.
    Prompt,
    /// This one. A timestamp means the last checkpoint up to then.
    Selected(Selector),
}

impl FromStr for When {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "prompt" { Ok(Self::Prompt) } else { text.parse().map(Self::Selected) }
    }
}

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
    let state = open_store(context)?.map(|store| store.state()).unwrap_or_default();
    let project = project_with_checkpoints(&state, &dir)?.ok_or_else(|| no_checkpoints(&dir))?;
    if project.root != dir && options.paths.is_empty() {
        let message = format!("This rewinds all of {}, not only {}.", escape_path(&project.root), escape_path(&dir));
        context.warn(Topic::Project, message);
    }
    let context = &context.about(Subject::Project(project.clone()));
    let run = RewindRun::begin(context, &project, options.dry_run)?;
    let restore = Options { paths: run.relative_paths(&options.paths)?, with_git: options.git, ..Options::default() };
    let report = run.go_to(&options.when, restore, approve)?;
    if options.touch && !options.dry_run {
        touch_restored_files(context, &report);
    }
    Ok(report)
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
    let RestoreOptions { no_delete, no_undo, owner, dry_run, .. } = *options;
    let run = RewindRun::begin(context, project, dry_run)?;
    let restore =
        Options { paths: run.relative_paths(&options.paths)?, no_delete, no_undo, owner, ..Options::default() };
    run.go_to(&When::Selected(selector.clone()), restore, approve)
}

pub(crate) fn undo(
    context: &Context,
    project: &Project,
    options: &UndoOptions,
    approve: Approve<'_>,
) -> Result<RestoreReport> {
    let run = RewindRun::begin(context, project, options.dry_run)?;
    let Some(safety) = options.safety.or_else(|| next_to_undo(run.store.state().snapshots(&project.history))) else {
        let message = format!("there is no rewind of {} to undo", escape_path(&project.root));
        return Err(Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SeeTimeline));
    };
    run.go_to(&When::Selected(Selector::safety(safety)), Options::default(), approve)
}

/// One rewind or undo, of a project that takes no checkpoints meanwhile.
struct RewindRun<'a> {
    context: &'a Context,
    project: &'a Project,
    source: Source,
    store: Store,
    dry_run: bool,
    _turn: File,
}

impl<'a> RewindRun<'a> {
    fn begin(context: &'a Context, project: &'a Project, dry_run: bool) -> Result<Self> {
        let turn = wait_for_project(context, project, &|| false)?;
        let store = Stores::new(context).main()?;
        let source = Sources::new(context).get(&project.history.name)?;
        // A rewind that was cut short is rolled back first, and then does not count.
        recover(context, &source, Some(&store))?;
        Ok(Self { context, project, source, store, dry_run, _turn: turn })
    }

    fn relative_paths(&self, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
        let mut paths = typed.iter().map(|path| self.source.relative_path(path)).collect::<Result<Vec<_>>>()?;
        paths.sort();
        if paths.first().is_some_and(RelPath::is_root) {
            paths.clear();
        }
        Ok(paths)
    }

    fn go_to(&self, when: &When, options: Options, approve: Approve<'_>) -> Result<RestoreReport> {
        let Self { context, project, store, .. } = self;
        let state = store.state();
        let listings = state.snapshots(&project.history);
        let target = match when {
            When::StepBack => self.step_back(listings, &options)?,
            When::Prompt => self.before_last_prompt(listings)?,
            When::Selected(Selector(Pick::At(moment))) => {
                select(&state, &project.history, &Selector::as_of(moment.clone()), &context.now())?
            }
            When::Selected(selector) => select(&state, &project.history, selector, &context.now())?,
        };
        let chosen = Chosen::load(store, &project.history, target)?;
        self.check_paths_are_known(&chosen, &options.paths)?;

        let mut options = options_for(target, &options);
        let moved = match target.version {
            Version::Safety(safety) => Move::Undo { safety },
            _ => Move::Rewind {
                checkpoint: target.checkpoint().unwrap_or(0),
                paths: options.paths.clone(),
                continues: continues_last_rewind(listings, when, &options.paths, target),
            },
        };
        options.safety_fields.set(&Listing::MOVE, &moved);
        RestoreRun { context, chosen: &chosen, target: &self.source, dry_run: self.dry_run }
            .approve_and_apply(&options, approve)
    }

    /// If no checkpoint would change anything, it is the one that the files are at.
    fn step_back<'l>(&self, listings: &'l [Listing], options: &Options) -> Result<&'l Listing> {
        let way = way_back(listings, &options.paths);
        for listing in &way {
            let chosen = Chosen::load(&self.store, &self.project.history, listing)?;
            let (plan, _) =
                restore_in_place(self.context, &chosen, &self.source, &options_for(listing, options), Mode::DryRun)?;
            if !plan.items.iter().all(changes_only_times) {
                return Ok(listing);
            }
        }
        let here = way.first().ok_or_else(|| no_checkpoints(&self.project.root))?;
        self.context.note(Topic::Project, "No earlier checkpoint would change anything.");
        Ok(here)
    }

    fn before_last_prompt<'l>(&self, listings: &'l [Listing]) -> Result<&'l Listing> {
        let number = Steps::load(self.context, &self.project.history, listings).before_last_prompt();
        let named = listings.iter().find(|listing| listing.name.as_ref().is_some_and(|name| name.as_str() == "prompt"));
        let found = named.or(listings.iter().find(|listing| number.is_some() && listing.checkpoint() == number));
        found.ok_or_else(|| {
            let message = format!("no agent's hook has told of a prompt in {}", escape_path(&self.project.root));
            Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SeeTimeline)
        })
    }

    /// A mistyped path must not read as "nothing to change".
    fn check_paths_are_known(&self, chosen: &Chosen, paths: &[RelPath]) -> Result<()> {
        let Chosen { trees, snapshot } = chosen;
        for path in paths {
            let is_live = self.project.root.join(path.to_path()).symlink_metadata().is_ok();
            if !is_live && trees.find(&snapshot.record.root, path)?.is_none() {
                let message = format!("{path} is neither in the project nor in {}", snapshot.listing.version_text());
                return Err(Error::new(ErrorKind::NotFound, message)
                    .with_path(path.to_path())
                    .with_remedy(Remedy::SeeHistory));
            }
        }
        Ok(())
    }
}

/// A checkpoint that overlaps a command may lack a file that the command was moving.
fn options_for(target: &Listing, options: &Options) -> Options {
    Options { no_delete: options.no_delete || target.overlaps(), ..options.clone() }
}

fn changes_only_times(item: &Item) -> bool {
    match (&item.action, &item.live, &item.wanted) {
        (Action::SetMtime, _, _) => true,
        (_, Some(live), Some(wanted)) => {
            live.holds_the_same(wanted) && live.meta.mode == wanted.meta.mode && live.meta.xattrs == wanted.meta.xattrs
        }
        _ => false,
    }
}

/// Whether no work lies between the last rewind and this one: stepping back has passed over the checkpoint that the
/// last one ended at, or none has been taken since.
fn continues_last_rewind(listings: &[Listing], when: &When, paths: &[RelPath], target: &Listing) -> bool {
    let Some(last) = listings.iter().rposition(|listing| listing.version.is_safety()) else { return false };
    match when {
        When::StepBack => way_back(&listings[..=last], paths).first().is_some_and(|end| target.version < end.version),
        _ => last + 1 == listings.len(),
    }
}

fn touch_restored_files(context: &Context, report: &RestoreReport) {
    let Ok(root) = context.system.disk.open_dir(&report.root) else { return };
    let mut cursor = Cursor::new(&root);
    for change in &report.changes {
        if matches!(change.action, report::Action::Add | report::Action::Change)
            && let Err(cause) = cursor.parent(&change.path).and_then(|(dir, name)| dir.touch(name))
        {
            context.warn(Topic::Project, format!("{} keeps its old time: {cause}", change.path));
        }
    }
}
