//! How much room a local store holds back, so that forget and gc can still write when its disk is full.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::storage::Storage;
use crate::base::error::Result;
use crate::format::store::State;

/// Enough for the log's entries and the base of a small store, with the folders that they may need.
const LEAST: u64 = 128 << 10;

/// For each snapshot and each pack: the change that removes it and its place in a base, each stored twice.
const PER_ITEM: u64 = 256;

/// With less than this free, the store also holds back what repacking one pack takes.
const NEARLY_FULL: u64 = 1 << 30;

/// For repacking it holds back at most a fifth of its own size. A small store has few packs to choose from, so it may
/// hold back a third, up to this much.
const MOST_FOR_SMALL_STORE: u64 = 16 << 20;

/// A store of this size holds back the same however much is free, as that is under a hundredth of it.
const LARGE_STORE: u64 = 4 << 30;

/// Holds back what a store in this state needs, unless its reserve is being spent.
pub(super) fn top_up(storage: &Storage, state: &State) {
    let Some(room) = storage.backend.room() else { return };
    if storage.is_spending_reserve.load(Ordering::Relaxed) {
        return;
    }
    let snapshots: usize = state.histories.values().map(|history| history.snapshots.len()).sum();
    let mut bytes = LEAST + PER_ITEM * (snapshots + state.packs.len()) as u64;
    let sizes = state.packs.values().map(|pack| pack.size);
    let total = sizes.clone().fold(0, u64::saturating_add);
    if total >= LARGE_STORE || room.free_bytes().is_some_and(|free| free < NEARLY_FULL) {
        let most = (total / 5).max((total / 3).min(MOST_FOR_SMALL_STORE));
        bytes += sizes.max().unwrap_or(0).min(most);
    }
    room.reserve(bytes);
}

/// Gives back what a store that has shrunk no longer needs.
pub(super) fn renew(storage: &Storage, state: &State) {
    if let Some(room) = storage.backend.room() {
        room.release();
        top_up(storage, state);
    }
}

/// Runs work that leads to more free space. If the disk is full, the work runs again with the reserve to spend.
pub(super) fn making_room<T>(
    storage: &Storage,
    state: impl Fn() -> Arc<State>,
    mut work: impl FnMut() -> Result<T>,
) -> Result<T> {
    let outcome = work();
    let (Err(error), Some(room)) = (&outcome, storage.backend.room()) else { return outcome };
    if !error.is_disk_full() {
        return outcome;
    }
    storage.is_spending_reserve.store(true, Ordering::Relaxed);
    room.release();
    let outcome = work();
    storage.is_spending_reserve.store(false, Ordering::Relaxed);
    top_up(storage, &state());
    outcome
}
