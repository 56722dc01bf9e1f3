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

/// It never holds back more for repacking than one part in this many of its own size.
const REPACKING_PARTS: u64 = 3;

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
        bytes += sizes.max().unwrap_or(0).min(total / REPACKING_PARTS);
    }
    room.reserve(bytes);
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
