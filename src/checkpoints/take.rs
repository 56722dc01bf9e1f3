//! Taking a checkpoint: wait for the project, capture it, and commit unless nothing has changed.

use std::path::Path;

use tracing::debug;

use super::find::{is_work_tree, project_to_save};
use super::lock::wait_for_project;
use super::room::Room;
use super::steps::{idle_steps, new_step, note_idle_step};
use super::thin::start_thinning_if_due;
use super::watcher::client_for;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::capture::{Capture, Captured, Draft, Extras, SnapshotWriter};
use crate::config::{Context, Project, Sources, Stores, Subject};
use crate::format::Fields;
use crate::format::snapshot::{Origin, Record};
use crate::format::store::{Change, History, Listing, ProjectRoot, Step, Trigger};
use crate::manifest::{LeftOut, Reason};
use crate::ops::create::{avoid_lost_packs, describe_problems, rules_as_applied};
use crate::ops::live::{LiveRoot, enter, foreign_restores, missing_root};
use crate::os::{Lock, Phase};
use crate::report::{CheckpointReport, PathReason};
use crate::root::{Filter, Scan, StatCache};
use crate::snapshot::{Annotations, Trees, latest};
use crate::store::{Store, retry_if_overtaken, unless_damaged};

/// How a checkpoint is taken.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckpointOptions {
    /// What the timeline is to say of it. It is cut short after 300 bytes.
    pub message: Option<String>,
}

/// What asks for a checkpoint.
pub(crate) struct Request<'a> {
    pub step: Step,
    /// Whether the hook that waited for it has returned, so that the agent is at work.
    pub is_late: &'a (dyn Fn() -> bool + Sync),
}

pub(crate) struct Taken {
    pub report: CheckpointReport,
    /// The walk that it was made from.
    pub scan: Scan,
}

impl Taken {
    /// Freeing the walk of a large project takes a while, and nobody need wait for that.
    pub fn into_report(self) -> CheckpointReport {
        let Self { report, scan } = self;
        rayon::spawn(|| drop(scan));
        report
    }
}

pub(crate) fn checkpoint(context: &Context, dir: &Path, options: &CheckpointOptions) -> Result<CheckpointReport> {
    let step = new_step(context, Trigger::Manual, "", "", options.message.as_deref().unwrap_or_default());
    Ok(take(context, dir, &Request { step, is_late: &|| false })?.into_report())
}

/// Takes a checkpoint of the project that `dir` lies in.
pub(crate) fn take(context: &Context, dir: &Path, request: &Request<'_>) -> Result<Taken> {
    let context = &context.about(Subject::Checkpoints);
    let stores = Stores::for_one_create(context);
    let existing = stores.main_if_any()?;
    let project = project_to_save(context, &existing.as_ref().map(Store::state).unwrap_or_default(), dir)?;
    let store = match existing {
        Some(store) => store,
        None => stores.main_for_writing()?,
    };
    let taken = lock_and_take(&context.about(Subject::Project(project.clone())), &store, &project, request);
    context.system.progress.end();
    // A checkpoint that found no room is a reason to make some.
    start_thinning_if_due(context, &store);
    taken
}

fn lock_and_take(context: &Context, store: &Store, project: &Project, request: &Request<'_>) -> Result<Taken> {
    let _project = wait_for_project(context, project, request.is_late)?;
    let source = Sources::new(context).get(&project.history.name)?;
    let live = LiveRoot::open(context, &source)?;
    let _lock = enter(&live, Lock::Shared, Some(store))?;
    // This also reads what others have committed while we waited.
    avoid_lost_packs(context, store)?;

    let run = CheckpointRun { live: &live, store, project, request };
    let room = Room::measure(context, store)?;
    let taken = match retry_if_overtaken(|| run.capture_and_commit(room.unused())) {
        Err(error) if error.is_disk_full() => {
            let allowance =
                room.after_thinning(context, (request.step.trigger == Trigger::Prompt).then_some(&project.history))?;
            if allowance <= room.unused() {
                return Err(room.refusal());
            }
            debug!(allowance, "trying again, with the room that thinning can make");
            let second = retry_if_overtaken(|| run.capture_and_commit(allowance));
            second.map_err(|error| if error.is_disk_full() { room.refusal() } else { error })
        }
        outcome => outcome,
    }?;
    store.save_digest();
    Ok(taken)
}

/// One checkpoint, of a project that is locked.
struct CheckpointRun<'a> {
    live: &'a LiveRoot<'a>,
    store: &'a Store,
    project: &'a Project,
    request: &'a Request<'a>,
}

impl CheckpointRun<'_> {
    /// It may add `allowance` bytes to the store.
    fn capture_and_commit(&self, allowance: u64) -> Result<Taken> {
        let Self { live, store, project, request } = *self;
        let context = live.context;
        let history = &project.history;
        let created = context.system.clock.now().into();
        let trees = Trees::open(store)?;
        let state = store.state();
        let newest = latest(state.snapshots(history));
        let previous = match newest {
            Some(listing) => unless_damaged(trees.record(&listing.id))?,
            None => None,
        };
        let writer = SnapshotWriter::new(&trees)?.within_allowance(allowance).with_small_blocks();
        let stat_cache = StatCache::load(store.cache(), history);
        let mut filter = live.filter()?;
        filter.watcher = client_for(context, project, &filter.own_files);
        let captured = self.capture(&filter, &writer, previous.as_ref(), &stat_cache)?;
        let overlaps = (request.is_late)();

        let Captured { root, totals, scan, problems, visits } = captured;
        let outside = foreign_restores(live, &scan.left_out)?;
        let mut not_saved = describe_problems(context, &problems);
        not_saved.extend(outside.iter().map(|reason| PathReason { path: RelPath::root(), reason: reason.clone() }));

        // One that overlapped a command is recorded again once a hook has waited for it, so that a rewind can trust it.
        let unchanged = newest.filter(|newest| {
            let is_the_same =
                |previous: &Record| previous.root == root && !has_new_large_file(previous, &scan.left_out);
            previous.as_ref().is_some_and(is_the_same) && (overlaps || !newest.overlaps()) && writer.has_added_nothing()
        });
        let listing = if let Some(newest) = unchanged {
            debug!("nothing has changed since {}", newest.version_text());
            note_idle_step(context, history, newest, &request.step)?;
            Listing { added_bytes: 0, ..newest.clone() }
        } else {
            self.note_root()?;
            let draft = Draft {
                source: history.clone(),
                name: None,
                created,
                origin: Origin::Create,
                root,
                totals,
                outside,
                rules: &rules_as_applied(live.source, &scan.left_out),
                extras: self.extras(newest, &scan.left_out, overlaps),
            };
            writer.commit(draft, &mut || Ok(()))?.listing
        };
        stat_cache.save(store.cache(), history);
        if let Some(watcher) = &filter.watcher {
            watcher.report(&scan, visits);
        }
        let report = CheckpointReport {
            root: project.root.clone(),
            checkpoint: listing.version_text(),
            recorded: unchanged.is_none(),
            files: listing.files,
            bytes: listing.bytes,
            added_bytes: listing.added_bytes,
            left_out: PathReason::list(&scan.left_out),
            not_saved,
        };
        Ok(Taken { report, scan })
    }

    /// A path that cannot be read becomes a gap, since most of a project is better than none of it.
    fn capture(
        &self,
        filter: &Filter,
        writer: &SnapshotWriter<'_>,
        previous: Option<&Record>,
        stat_cache: &StatCache,
    ) -> Result<Captured> {
        let capture = Capture {
            root: self.live.root(),
            filter,
            writer,
            previous: previous.map(|record| &record.root),
            stat_cache,
            tolerates: &|_, _| true,
            ignore_constraints: false,
            reuses_directories: true,
            vet: &|_| Ok(()),
        };
        let captured = match capture.run(Phase::Saving) {
            Err(error) if filter.watcher.as_ref().is_some_and(|watcher| watcher.is_distrusted()) => {
                debug!(%error, "walking the whole project");
                capture.run(Phase::Saving)
            }
            outcome => outcome,
        };
        captured?.ok_or_else(|| missing_root(self.live.source))
    }

    /// Tells the store which directory the history is of, unless it knows.
    fn note_root(&self) -> Result<()> {
        let Project { root, history, .. } = self.project;
        let known = self.store.state().project(history);
        if known.is_some_and(|known| known.is_work_tree || !is_work_tree(root)) {
            return Ok(());
        }
        let root =
            ProjectRoot { path: root.as_os_str().as_encoded_bytes().to_vec().into(), is_work_tree: is_work_tree(root) };
        self.store.commit(|_| Ok(vec![Change::SetOnHistory(history.clone(), History::PROJECT.set_to(&root))]))?;
        Ok(())
    }

    fn extras(&self, newest: Option<&Listing>, left_out: &[LeftOut], overlaps: bool) -> Extras<'_> {
        let context = self.live.context;
        let step = &self.request.step;
        let mut in_record = Fields::default();
        in_record.set(&Record::LIMITS, &context.config.checkpoints.limits());
        in_record
            .set(&Record::LEFT_OUT, &left_out.iter().map(|one| (one.path.clone(), one.reason.to_string())).collect());

        let mut in_listing = Fields::default();
        in_listing.set(&Listing::STEP, &Step { message: String::new(), ..step.clone() });
        if let Some(idle) = newest.map(|newest| idle_steps(context, &self.project.history, newest))
            && !idle.steps.is_empty()
        {
            in_listing.set(&Listing::IDLE_STEPS, &idle);
        }
        if overlaps {
            in_listing.set(&Listing::OVERLAPS, &());
        }
        Extras {
            annotations: Annotations::new(Some(&step.message), &[]),
            root: Some(&self.project.root),
            home: Some(&context.places.home),
            real_home: None,
            in_record,
            in_listing,
        }
    }
}

/// Such a file is a change although it is not saved, so that the timeline comes to name it. Build output is none.
fn has_new_large_file(previous: &Record, left_out: &[LeftOut]) -> bool {
    let mut large = left_out.iter().filter(|one| matches!(one.reason, Reason::TooLarge(_))).peekable();
    if large.peek().is_none() {
        return false;
    }
    let known = previous.fields.get(&Record::LEFT_OUT).unwrap_or_default();
    large.any(|one| known.binary_search_by(|(path, _)| path.cmp(&one.path)).is_err())
}
