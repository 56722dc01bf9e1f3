//! Whether the nightly job's gc has enough to do.

use tracing::debug;

use super::grace::Grace;
use super::survey::Survey;
use super::usage::{WASTE_PARTS, packs_to_gather};
use crate::base::error::Result;
use crate::format::store::State;
use crate::maintain::inventory::Inventory;
use crate::store::Store;

/// The name in the cache of the [`waste_counter`] at the last survey that found too little to be worth a gc.
pub(super) const LAST_WASTE_COUNTER: &str = "gc/signs";

/// A survey walks every snapshot, so it is taken only if the log and the listing suggest that there may be work.
pub(super) fn survey_if_worthwhile(store: &Store, inventory: &Inventory, grace: Grace) -> Result<Option<Survey>> {
    let state = &inventory.state;
    let spared = grace.spared_packs(state);
    let leftover_bytes = grace.leftovers(inventory).bytes();
    let pack_bytes: u64 = state.packs.values().map(|pack| pack.size).sum();
    let tolerated_waste = (pack_bytes + leftover_bytes) / WASTE_PARTS;

    let small = packs_to_gather(state.packs.iter().filter(|(name, _)| !spared.contains(name)));
    let has_damage = state.packs.values().any(|pack| pack.damaged);
    if !small.is_empty() || has_damage || leftover_bytes > tolerated_waste {
        debug!(small_packs = small.len(), has_damage, leftover_bytes, "gc is due");
        return Ok(Some(Survey::take(store, inventory, grace)?));
    }

    let cache = store.cache();
    let counter = waste_counter(state, spared.len());
    if counter == 0 || cache.get(LAST_WASTE_COUNTER).is_some_and(|last| last == counter.to_le_bytes()) {
        debug!("gc is skipped, as no data can have become waste since the last survey");
        return Ok(None);
    }
    let survey = Survey::take(store, inventory, grace)?;
    let waste = survey.usage.waste() + leftover_bytes;
    if waste > tolerated_waste {
        return Ok(Some(survey));
    }
    debug!(waste, tolerated_waste, "gc is skipped, as there is too little waste");
    cache.put(LAST_WASTE_COUNTER, &counter.to_le_bytes());
    Ok(None)
}

/// A number that grows whenever data may have become waste: when a snapshot is forgotten or rewritten, and when the packs of a
/// resume point are no longer spared. Its arithmetic wraps, since a crafted log may hold any version numbers.
fn waste_counter(state: &State, spared_packs: usize) -> u64 {
    let mut versions_given = 0u64;
    let mut rewrites = 0u64;
    for history in state.histories.values() {
        versions_given = versions_given.wrapping_add(history.last_saved).wrapping_add(history.last_safety);
        rewrites += history.rewrites().len() as u64;
    }
    let forgotten = versions_given.wrapping_sub(state.all_snapshots().count() as u64);
    let no_longer_spared = state.packs.values().filter(|pack| pack.resume_point.is_some()).count() - spared_packs;
    forgotten.wrapping_add(rewrites).wrapping_add(no_longer_spared as u64)
}
