//! Taking snapshots off the list. Their data stays until gc.

use jiff::tz::TimeZone;

use crate::base::error::Result;
use crate::format::HistoryId;
use crate::format::store::{Change, History, Listing, Version};
use crate::snapshot::{Retention, judge};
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

/// The changes that forget `going`. Where one is a rewind's safety snapshot, they also keep an undo from passing over
/// that rewind to an older and unrelated one.
pub(crate) fn forgetting(source: &HistoryId, history: &History, going: &[Listing]) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut barrier = history.undo_barrier();
    for listing in going {
        changes.push(Change::Forget(source.clone(), listing.id));
        if let Version::Safety(number) = listing.version
            && listing.fields.has(&Listing::MOVE)
        {
            barrier = barrier.max(number);
        }
    }
    if barrier > history.undo_barrier() {
        changes.push(Change::SetOnHistory(source.clone(), History::UNDO_BARRIER.set_to(&barrier)));
    }
    changes
}

/// Forgets what the policy does not keep, and returns it. Without one, only old safety snapshots go.
pub(crate) fn apply_retention(
    store: &Store,
    source: &HistoryId,
    policy: Option<&Retention>,
    zone: &TimeZone,
) -> Result<Vec<Listing>> {
    let unkept = |snapshots: &[Listing]| -> Vec<Listing> {
        let judged = snapshots.iter().zip(judge(snapshots, policy, zone, store.system().clock.now()));
        judged.filter(|(_, reasons)| reasons.is_empty()).map(|(listing, _)| listing.clone()).collect()
    };
    // Most nights there is nothing to forget, and a commit would make a request just to find that out.
    if unkept(store.state().snapshots(source)).is_empty() {
        return Ok(Vec::new());
    }
    forget(store, source, unkept)
}
