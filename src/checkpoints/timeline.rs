//! A project's checkpoints with what happened after each, and the list of all projects.

use std::path::Path;

use rayon::prelude::*;
use tracing::debug;

use super::failures::{failures_of, recent_failures};
use super::find::{open_store, project_with_checkpoints, real_directory};
use super::room::bytes_used;
use super::steps::Steps;
use super::thin::is_gone;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::config::{Context, Project, Sources, Subject, root_of};
use crate::format::snapshot::Record;
use crate::format::store::{Listing, Move, Trigger};
use crate::maintain::Scale;
use crate::ops::changes::{LeftOutPaths, count_changes, left_out_of};
use crate::ops::live::look_whole;
use crate::ops::timeline::TimelineOptions;
use crate::report::{Changes, Checkpoint, CheckpointStep, PathReason, ProjectInfo, Projects, Timeline};
use crate::snapshot::{Trees, latest};
use crate::store::unless_damaged;

/// A directory without checkpoints has an empty timeline, whose failures may say why.
pub(crate) fn timeline(context: &Context, dir: &Path, options: &TimelineOptions) -> Result<Timeline> {
    let dir = real_directory(context, dir)?;
    let mut timeline = Timeline { checkpoints: Vec::new(), total: 0, root: dir.clone(), failures: Vec::new() };
    if let Some(store) = open_store(context)?
        && let Some(project) = project_with_checkpoints(context, &store.state(), &dir)?
    {
        let context = &context.about(Subject::Project(project.clone()));
        let state = store.state();
        let listings = state.snapshots(&project.history);
        let steps = Steps::load(context, &project.history, listings);
        let reader = TimelineReader { context, project: &project, trees: &Trees::open(&store)?, listings, steps };
        let all: Vec<usize> = (0..listings.len()).filter(|at| listings[*at].checkpoint().is_some()).collect();
        let shown = &all[options.shown(all.len())];
        timeline.total = all.len();
        timeline.checkpoints = shown.par_iter().map(|at| reader.checkpoint(*at)).collect::<Result<_>>()?;
        timeline.root = project.root;
    }
    timeline.failures = failures_of(context, &timeline.root);
    Ok(timeline)
}

struct TimelineReader<'a> {
    context: &'a Context,
    project: &'a Project,
    trees: &'a Trees,
    listings: &'a [Listing],
    steps: Steps,
}

impl TimelineReader<'_> {
    /// The checkpoint at this place in the listings. Damage costs only what it hides.
    fn checkpoint(&self, at: usize) -> Result<Checkpoint> {
        let listing = &self.listings[at];
        let steps = self.steps.at(listing.checkpoint().unwrap_or(0)).iter().cloned();
        let steps: Vec<CheckpointStep> = steps.map(CheckpointStep::of).collect();
        let about_to_run = steps.iter().rfind(|step| matches!(step.trigger, Trigger::Prompt | Trigger::Tool));
        let main_step = about_to_run.or(steps.first());

        let record = unless_damaged(self.trees.record(&listing.id))?;
        let mut left_out = record.as_ref().map(left_out_of).unwrap_or_default();
        let later = &self.listings[at + 1..];
        let last_move = later.iter().map_while(|later| later.fields.get(&Listing::MOVE)).last();
        let changes = match (&record, later.first()) {
            (Some(record), Some(next)) if last_move.is_none() => unless_damaged(self.changes_up_to(record, next))?,
            (Some(record), None) => self.changes_up_to_now(record, &mut left_out)?,
            _ => None,
        };
        Ok(Checkpoint {
            checkpoint: listing.version_text(),
            created: listing.created.timestamp(),
            message: main_step.and_then(|step| step.message.clone()),
            agent: main_step.and_then(|step| step.agent.clone()),
            session: main_step.and_then(|step| step.session.clone()),
            steps,
            changes,
            rewound_to: last_move.map(|moved| match moved {
                Move::Rewind { checkpoint, .. } => format!("c{checkpoint}"),
                Move::Undo { safety } => format!("u{safety}"),
            }),
            overlapping: listing.overlaps(),
            left_out: left_out.into_iter().map(|(path, reason)| PathReason { path, reason }).collect(),
            files: listing.files,
            bytes: listing.bytes,
            gaps: listing.gaps,
        })
    }

    fn changes_up_to(&self, record: &Record, next: &Listing) -> Result<Changes> {
        let next = self.trees.record(&next.id)?;
        count_changes(self.trees, &record.root, &next.root, &left_out_of(&next))
    }

    /// What has been left out since is no change that a checkpoint would record, so it is added to `left_out`.
    fn changes_up_to_now(&self, record: &Record, left_out: &mut LeftOutPaths) -> Result<Option<Changes>> {
        let Self { context, project, trees, .. } = *self;
        let source = Sources::new(context).get(&project.history.name)?;
        let changes = look_whole(context, trees, &source, &RelPath::root(), |_, _, seen| {
            let now: LeftOutPaths =
                seen.scan.left_out.iter().map(|one| (one.path.clone(), one.reason.to_string())).collect();
            for (path, reason) in &now {
                if trees.find(&record.root, path)?.is_none() {
                    left_out.insert(path.clone(), reason.clone());
                }
            }
            count_changes(trees, &record.root, &seen.root, &now)
        });
        context.system.check_interrupt()?;
        Ok(changes.inspect_err(|error| debug!(%error, "cannot look at the project")).ok())
    }
}

pub(crate) fn projects(context: &Context) -> Result<Projects> {
    let mut all = Projects {
        projects: Vec::new(),
        used_bytes: 0,
        budget_bytes: context.config.checkpoints.budget.0,
        failures: recent_failures(context),
    };
    let Some(store) = open_store(context)? else { return Ok(all) };
    let trees = Trees::open(&store)?;
    let mut scale = Scale::new(&trees)?;
    let state = store.state();
    for history in state.histories.values() {
        let (Some(root), Some(newest)) = (root_of(history), latest(&history.snapshots)) else { continue };
        scale.clear();
        all.projects.push(ProjectInfo {
            checkpoints: history.snapshots.iter().filter_map(Listing::checkpoint).count() as u64,
            latest: newest.created.timestamp(),
            stored_bytes: scale.add(history.snapshots.iter().map(|listing| listing.id))?,
            gone: is_gone(&root),
            root,
        });
    }
    all.projects.sort_by(|a, b| a.root.cmp(&b.root));
    all.used_bytes = bytes_used(&state);
    Ok(all)
}
