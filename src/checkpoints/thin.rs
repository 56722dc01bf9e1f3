//! Keeping the store of checkpoints small: forgetting by age and by the budget, and then collecting.
//!
//! A checkpoint starts this in a process of its own now and then, so that no turn waits for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::background::start_in_background;
use super::failures::note_failure;
use super::find::open_store;
use super::keep::{MONTH, aged_out, is_fresh_undo, last_turn, protected};
use super::lock::{lock_file, wait_for};
use super::room::{Room, bytes_used};
use super::steps::{Steps, remove_idle_steps};
use crate::base::error::{ErrorKind, Result};
use crate::config::{Context, Subject, root_of};
use crate::format::store::{Change, History, Listing, State};
use crate::format::{HistoryId, ObjectId};
use crate::maintain::{self, Scale, Share};
use crate::ops::upkeep::GcOptions;
use crate::os::{self, Lock};
use crate::report::{Collected, GcReport};
use crate::snapshot::Trees;
use crate::store::Store;

/// What the snapkeep command is given to run [`thin_unless_running`].
pub(crate) const THIN_ARGUMENTS: [&str; 2] = ["background", "thin"];

const LOCK: &str = "thinning";

/// Each commit leaves a few files that are far smaller than a block. They are gathered after so many commits, and one
/// more for each `BYTES_PER_COMMIT` of the store, since gc takes time for all of that.
const FEWEST_COMMITS: u64 = 32;
const BYTES_PER_COMMIT: u64 = 16 << 20;

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// A store that is over its limit is thinned to this share of it, so that the next checkpoints fit at once.
const SHARE_OF_LIMIT: f64 = 0.8;

/// Beyond that, a checkpoint stays if it costs no more than `SMALL_SHARE`, so that junk does not push out cheap ones.
const SMALL_SHARE: f64 = 0.02;
const SHARE_WITH_SMALL_ONES: f64 = 0.9;

/// When thinning last began.
#[derive(Serialize, Deserialize)]
struct LastStart {
    time: Timestamp,
    head: u64,
}

fn path_of_last_start(context: &Context) -> PathBuf {
    context.places.checkpoints().join("thinned.json")
}

/// Without a snapkeep command to start, it thins here and now.
pub(super) fn start_thinning_if_due(context: &Context, store: &Store) {
    const MAX_FILE: u64 = 4096;
    let disk = &context.system.disk;
    let path = path_of_last_start(context);
    let now = LastStart { time: context.system.clock.now(), head: store.log().head };
    let last = disk.read(&path, MAX_FILE).ok().and_then(|bytes| serde_json::from_slice::<LastStart>(&bytes).ok());
    let is_due = last.as_ref().is_some_and(|last| is_due(context, store, last, &now));
    if last.is_none() || is_due {
        let _ = disk.save_lazily(&path, &serde_json::to_vec(&now).expect("plain fields"));
    }
    if !is_due {
        return;
    }
    if let Err(cause) = start_in_background(context, &THIN_ARGUMENTS.map(OsStr::new)) {
        debug!(%cause, "cannot start thinning in the background");
        thin_unless_running(context);
    }
}

fn is_due(context: &Context, store: &Store, last: &LastStart, now: &LastStart) -> bool {
    let commits = now.head.abs_diff(last.head);
    let is_short_of_room = || Room::measure(context, store).is_ok_and(|room| room.unused() == 0);
    now.time.duration_since(last.time).abs() >= LONGEST_PAUSE
        || commits >= FEWEST_COMMITS + bytes_used(&store.state()) / BYTES_PER_COMMIT
        || (commits > 0 && is_short_of_room())
}

/// Nobody is waiting for it, so a failure is noted.
pub(crate) fn thin_unless_running(context: &Context) {
    // The user may have deleted all checkpoints since this was started.
    if !context.places.checkpoint_store().exists() {
        return;
    }
    let outcome = lock_file(context, LOCK).and_then(|lock| {
        if lock.try_lock(Lock::Exclusive).unwrap_or(true) {
            thin_locked(context, &GcOptions::default())?;
        }
        Ok(())
    });
    // gc that was overtaken by busy writers has done no harm, and is tried again soon.
    if let Err(error) = outcome
        && error.kind() != ErrorKind::Overtaken
    {
        note_failure(context, None, None, error.within("cannot thin the checkpoints"));
    }
}

/// Waits for any thinning that is under way, and thins again.
pub(crate) fn thin(context: &Context, options: &GcOptions) -> Result<GcReport> {
    let _lock = wait_for(context, LOCK)?;
    thin_locked(context, options)
}

fn thin_locked(context: &Context, options: &GcOptions) -> Result<GcReport> {
    let context = &context.about(Subject::Checkpoints);
    let GcOptions { now, full, dry_run } = *options;
    let Some(store) = open_store(context)? else {
        return Ok(GcReport { collected: Collected::of(&maintain::Collected::default()), dry_run });
    };
    let forget_and_collect = || {
        if !dry_run {
            forget_by_age(context, &store)?;
            forget_by_budget(context, &store)?;
        }
        maintain::gc(&store, maintain::GcOptions { now, full, dry_run })
    };
    let collected = match forget_and_collect() {
        // No nightly job looks after this store.
        Err(error) if error.kind() == ErrorKind::Damaged && !dry_run => {
            maintain::repair(&store, &[], Share::ALL).and_then(|_| forget_and_collect())
        }
        outcome => outcome,
    };
    Ok(GcReport { collected: Collected::of(&collected?), dry_run })
}

fn forget_by_age(context: &Context, store: &Store) -> Result<()> {
    let state = store.making_room(|| {
        store.commit(|state| {
            Ok(state.histories.iter().flat_map(|(id, history)| ageing_of(context, id, history)).collect())
        })
    })?;
    for (id, history) in &state.histories {
        if history.snapshots.is_empty() {
            remove_idle_steps(context, id);
        }
    }
    Ok(())
}

/// What time does to one project: its checkpoints age, and it expires a month after it was found gone.
fn ageing_of(context: &Context, id: &HistoryId, history: &History) -> Vec<Change> {
    let now = context.system.clock.now();
    let listings = &history.snapshots;
    let Some(root) = root_of(history) else { return Vec::new() };
    let set = |assignment| Change::SetOnHistory(id.clone(), assignment);

    let mut changes = Vec::new();
    // A checkpoint since then shows that the project was back, though no thinning saw that.
    let was_back = |since| listings.last().is_some_and(|last| last.created > since);
    match (history.fields.get(&History::GONE_SINCE), is_gone(&root)) {
        (Some(since), true) if !was_back(since) => {
            if now.duration_since(since.timestamp()) >= MONTH {
                changes.extend(listings.iter().map(|listing| Change::Forget(id.clone(), listing.id)));
                changes
                    .extend([History::GONE_SINCE.unset(), History::PROJECT.unset(), History::SPARED.unset()].map(set));
                return changes;
            }
        }
        (_, true) => changes.push(set(History::GONE_SINCE.set_to(&now.into()))),
        (Some(_), false) => changes.push(set(History::GONE_SINCE.unset())),
        (None, false) => {}
    }
    let turn = last_turn(listings, &Steps::load(context, id, listings));
    changes.extend(maintain::forgetting(id, history, &aged_out(listings, &turn, now)));
    changes
}

/// A directory that merely cannot be reached is not gone.
pub(super) fn is_gone(root: &Path) -> bool {
    root.symlink_metadata().is_err_and(|cause| os::is_gone(&cause))
}

/// If the store is over its limit, keeps as many of the newest as fit, and of the older ones those that cost little.
fn forget_by_budget(context: &Context, store: &Store) -> Result<()> {
    let room = Room::measure(context, store)?;
    if room.unused() > 0 {
        return Ok(());
    }
    let trees = Trees::open(store)?;
    let state = store.state();
    let staying = protected(context, &state, None);
    let mut scale = Scale::new(&trees)?;
    let mut kept = scale.add(staying.iter().copied())?;
    let limit = room.limit(kept);
    if room.used < limit {
        return Ok(());
    }
    let share = |share: f64| (limit as f64 * share) as u64;
    let mut by_project: BTreeMap<&HistoryId, HashSet<ObjectId>> = BTreeMap::new();
    for (id, listing) in newest_first(&state, &staying) {
        if is_fresh_undo(listing, context.system.clock.now()) {
            continue;
        }
        let most = share(SHARE_OF_LIMIT).max((kept + share(SMALL_SHARE)).min(share(SHARE_WITH_SMALL_ONES)));
        if let Some(total) = scale.add_within(listing.id, most)? {
            kept = total;
        } else {
            by_project.entry(id).or_default().insert(listing.id);
        }
    }
    debug!(limit, kept, "the checkpoints are over their limit");
    for (id, going) in by_project {
        maintain::forget(store, id, |listings| {
            listings.iter().filter(|one| going.contains(&one.id)).cloned().collect()
        })?;
    }
    Ok(())
}

/// Within a project the order of commits counts, since the clock may have been set back.
fn newest_first<'a>(state: &'a State, except: &HashSet<ObjectId>) -> Vec<(&'a HistoryId, &'a Listing)> {
    let mut all = Vec::new();
    for (id, history) in &state.histories {
        let mut latest = None;
        for (position, listing) in history.snapshots.iter().enumerate() {
            latest = latest.max(Some(listing.created));
            if !except.contains(&listing.id) {
                all.push(((latest, position), (id, listing)));
            }
        }
    }
    all.sort_by_key(|(order, _)| Reverse(*order));
    all.into_iter().map(|(_, listed)| listed).collect()
}
