//! Taking snapshots off the list. Their data stays until gc.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use crate::base::error::Result;
use crate::format::HistoryId;
use crate::format::store::{Change, History, Listing, UnlistedMove, Version};
use crate::snapshot::{KeepReason, Retention, judge, judge_by_arrival};
use crate::store::Store;

/// Forgets the snapshots that `choose` picks from the history as it is at the commit, and returns them.
pub(crate) fn forget(
    store: &Store,
    source: &HistoryId,
    mut choose: impl FnMut(&[Listing]) -> Vec<Listing>,
) -> Result<Vec<Listing>> {
    let mut chosen = Vec::new();
    store.making_room(|| {
        store.commit(|state| {
            store.system().check_interrupt()?;
            chosen = choose(state.snapshots(source));
            Ok(state.histories.get(source).map(|history| forgetting(source, history, &chosen)).unwrap_or_default())
        })
    })?;
    Ok(chosen)
}

/// The changes that forget `going`. Where one is a rewind's safety snapshot, they keep its move on record for the next
/// rewind, and keep an undo from passing over it to an older and unrelated one.
pub(crate) fn forgetting(source: &HistoryId, history: &History, going: &[Listing]) -> Vec<Change> {
    let mut changes: Vec<Change> = going.iter().map(|listing| Change::Forget(source.clone(), listing.id)).collect();
    let mut moves = moves_of(history, going);
    if let Some(last) = moves.last() {
        let barrier = history.undo_barrier().max(last.last_safety);
        moves.extend(history.recent_unlisted_moves());
        moves.sort_by_key(|one| one.last_safety);
        for assignment in [History::UNDO_BARRIER.set_to(&barrier), History::UNLISTED_MOVES.set_to(&moves)] {
            changes.push(Change::SetOnHistory(source.clone(), assignment));
        }
    }
    changes
}

/// The moves that are carried by the safety snapshots among `going`, the oldest first.
fn moves_of(history: &History, going: &[Listing]) -> Vec<UnlistedMove> {
    let going: HashSet<Version> = going.iter().map(|listing| listing.version).collect();
    let mut moves = Vec::new();
    let mut last_saved = 0;
    for listing in &history.snapshots {
        match (listing.version, listing.fields.get(&Listing::MOVE)) {
            (Version::Saved(number), _) => last_saved = number,
            (Version::Safety(last_safety), Some(moved)) if going.contains(&listing.version) => {
                moves.push(UnlistedMove { last_saved, last_safety, moved });
            }
            _ => {}
        }
    }
    moves
}

/// The reasons to keep each of a history's snapshots. In an append-only store, their arrivals count too.
pub(crate) fn judge_in(
    store: &Store,
    source: &HistoryId,
    snapshots: &[Listing],
    policy: Option<&Retention>,
    zone: &TimeZone,
) -> Vec<Vec<KeepReason>> {
    let now = store.system().clock.now();
    let Some(arrivals) = store.log().arrivals else { return judge(snapshots, policy, zone, now) };
    let arrival =
        |listing: &Listing| arrivals.get(&(source.clone(), listing.version)).map_or(now, |time| time.timestamp());
    judge_by_arrival(snapshots, &snapshots.iter().map(arrival).collect::<Vec<_>>(), policy, zone, now)
}

/// Those of `snapshots` that the policy does not keep.
pub(crate) fn unkept(
    store: &Store,
    source: &HistoryId,
    snapshots: &[Listing],
    policy: Option<&Retention>,
    zone: &TimeZone,
) -> Vec<Listing> {
    let judged = snapshots.iter().zip(judge_in(store, source, snapshots, policy, zone));
    judged.filter(|(_, reasons)| reasons.is_empty()).map(|(listing, _)| listing.clone()).collect()
}

/// Forgets what the policy does not keep, and returns it. Without one, only old safety snapshots go.
pub(crate) fn apply_retention(
    store: &Store,
    source: &HistoryId,
    policy: Option<&Retention>,
    zone: &TimeZone,
) -> Result<Vec<Listing>> {
    let unkept = |snapshots: &[Listing]| unkept(store, source, snapshots, policy, zone);
    // Most nights there is nothing to forget, and a commit would make a request just to find that out.
    if unkept(store.state().snapshots(source)).is_empty() {
        return Ok(Vec::new());
    }
    forget(store, source, unkept)
}
