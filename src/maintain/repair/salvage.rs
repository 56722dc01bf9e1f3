//! Finding snapshots that no readable log entry names. One that was forgotten is named, and stays forgotten.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::format::snapshot::Origin;
use crate::format::store::{Change, Listing, State, Version};
use crate::format::{HistoryId, ObjectId, ObjectKind};
use crate::maintain::check::affected;
use crate::snapshot::{Trees, listing_of};
use crate::store::{Store, unless_damaged};

/// A snapshot whose record is in the store, and which no readable entry names.
pub(super) struct Orphan {
    pub source: HistoryId,
    pub listing: Listing,
    is_safety: bool,
    /// The log does not name its record's pack, so an entry that listed it may be lost without a trace.
    is_stray: bool,
}

/// Every snapshot that any readable entry lists or forgets.
pub(super) fn named_snapshots(store: &Store) -> Result<HashSet<ObjectId>> {
    let numbers = store.entry_numbers(1)?;
    store.overlapped(|| {
        numbers.par_iter().map(|&number| named_in_entry(store, number)).try_reduce(HashSet::new, |mut all, more| {
            all.extend(more);
            Ok(all)
        })
    })
}

fn named_in_entry(store: &Store, number: u64) -> Result<HashSet<ObjectId>> {
    store.system().check_interrupt()?;
    let mut named = HashSet::new();
    let Some((entry, _)) = store.read_entry(number)? else { return Ok(named) };
    for change in &entry.changes {
        if let Change::AddSnapshot(_, Listing { id, .. }) | Change::Forget(_, id) = change {
            named.insert(*id);
        }
    }
    if let Some(summary) = &entry.summary {
        named.extend(summary.all_snapshots().map(|(_, listing)| listing.id));
    }
    Ok(named)
}

/// The readable records in the packs of `trees` that are not `named`, oldest first. `state` has the live packs.
pub(super) fn orphans(trees: &Trees, state: &State, named: &HashSet<ObjectId>) -> Result<Vec<Orphan>> {
    let index = trees.reader().index();
    // For each record, whether any copy of it is in a stray pack.
    let mut records: BTreeMap<ObjectId, bool> = BTreeMap::new();
    for row in index.rows() {
        let row = row?;
        if row.kind == ObjectKind::Record && !named.contains(&row.id) {
            let is_stray = !state.packs.contains_key(index.pack_name(&row));
            *records.entry(row.id).or_default() |= is_stray;
        }
    }
    let mut orphans = Vec::new();
    for (id, is_stray) in records {
        let Some(record) = unless_damaged(trees.record(&id))? else { continue };
        orphans.push(Orphan {
            // Its name may have been given to another snapshot since.
            listing: Listing { name: None, ..listing_of(&record, id, Version::Salvaged, 0) },
            is_safety: matches!(record.origin, Origin::Safety(_)),
            source: record.source,
            is_stray,
        });
    }
    orphans.sort_by_key(|orphan| orphan.listing.created);
    Ok(orphans)
}

/// The ids of the orphans that need no `lost` object.
pub(super) fn whole_orphans(trees: &Trees, orphans: &[Orphan], lost: &HashSet<ObjectId>) -> Result<Vec<ObjectId>> {
    let snapshots: Vec<_> = orphans.iter().map(|orphan| (&orphan.source, &orphan.listing)).collect();
    let incomplete: HashSet<String> = affected(trees, lost, &snapshots)?.into_iter().map(|one| one.id).collect();
    Ok(orphans.iter().map(|orphan| orphan.listing.id).filter(|id| !incomplete.contains(&id.to_string())).collect())
}

/// Lists the orphans. For each that a lost entry may have given a version to, one is reserved, so that no version ever
/// stands for two snapshots.
pub(super) fn changes(orphans: &[Orphan], state: &State, log_has_lost_entries: bool) -> Vec<Change> {
    let listed: HashSet<ObjectId> = state.all_snapshots().map(|(_, listing)| listing.id).collect();
    let mut changes = Vec::new();
    let mut counters: BTreeMap<&HistoryId, VersionCounters> = BTreeMap::new();
    for orphan in orphans {
        // Its writer may have been alive, and have committed it meanwhile.
        if listed.contains(&orphan.listing.id) {
            continue;
        }
        let source = &orphan.source;
        changes.push(Change::AddSnapshot(source.clone(), orphan.listing.clone()));
        if log_has_lost_entries || orphan.is_stray {
            let counters = counters.entry(source).or_insert_with(|| VersionCounters::of(state, source));
            changes.push(Change::Reserve(source.clone(), counters.next_for(orphan)));
        }
    }
    changes
}

/// The highest versions that one history has given or reserved.
#[derive(Default)]
struct VersionCounters {
    saved: u64,
    safety: u64,
}

impl VersionCounters {
    fn of(state: &State, source: &HistoryId) -> Self {
        match state.histories.get(source) {
            Some(history) => Self { saved: history.last_saved, safety: history.last_safety },
            None => Self::default(),
        }
    }

    fn next_for(&mut self, orphan: &Orphan) -> Version {
        if orphan.is_safety {
            self.safety = self.safety.saturating_add(1);
            Version::Safety(self.safety)
        } else {
            self.saved = self.saved.saturating_add(1);
            Version::Saved(self.saved)
        }
    }
}
