//! Finding snapshots that no readable log entry names. One that is known to be forgotten stays so.

use std::collections::{BTreeMap, HashSet};

use super::remembered::Remembered;
use crate::base::error::Result;
use crate::format::snapshot::Origin;
use crate::format::store::{Change, Listing, State, Version};
use crate::format::{HistoryId, ObjectId, ObjectKind};
use crate::maintain::check::affected;
use crate::maintain::rewrite::{holds_taken_out, replaced_records, taken_out_since};
use crate::snapshot::{Trees, listing_of};
use crate::store::unless_damaged;

/// A snapshot whose record is in the store, and which no readable entry names.
pub(super) struct Orphan {
    pub source: HistoryId,
    pub listing: Listing,
    pub is_safety: bool,
    /// The log does not name its record's pack, so an entry that listed it may be lost without a trace.
    pub is_stray: bool,
}

#[derive(Default)]
pub(super) struct Orphans {
    pub to_list: Vec<Orphan>,
    /// Those that hold a path which a rewrite has taken out.
    pub withheld: Vec<Orphan>,
}

/// The readable records in the packs of `trees` that the log does not account for, oldest first. `state` has the live
/// packs.
pub(super) fn orphans(trees: &Trees, state: &State, remembered: &Remembered) -> Result<Orphans> {
    let index = trees.reader().index();
    // For each record, whether any copy of it is in a stray pack.
    let mut records: BTreeMap<ObjectId, bool> = BTreeMap::new();
    let mut forgotten = HashSet::new();
    for row in index.rows() {
        let row = row?;
        if row.kind != ObjectKind::Record || remembered.named.contains(&row.id) {
            continue;
        }
        let pack = index.pack_name(&row);
        let is_stray = !state.packs.contains_key(pack);
        // The entries that told of the base's packs are gone. A stray pack from before the floor may be one that a
        // killed gc had retired, but it may as well be that of a lost entry, and hold the only copy of a snapshot.
        if remembered.base.packs.contains_key(pack) {
            forgotten.insert(row.id);
        }
        *records.entry(row.id).or_default() |= is_stray;
    }
    let replaced = if records.is_empty() { HashSet::new() } else { replaced_records(trees, state)? };
    let mut orphans = Orphans::default();
    for (id, is_stray) in records {
        let Some(record) = unless_damaged(trees.record(&id))? else { continue };
        let is_safety = matches!(record.origin, Origin::Safety(_));
        if let Some((source, listing)) = remembered.relisted.get(&id) {
            orphans.to_list.push(Orphan { source: source.clone(), listing: listing.clone(), is_safety, is_stray });
            continue;
        }
        if forgotten.contains(&id) {
            continue;
        }
        // Its name may have been taken away since.
        let mut listing = Listing { name: None, ..listing_of(&record, id, Version::Salvaged, 0) };
        if replaced.contains(&id) || holds_taken_out(trees, state, &record.source, &listing)? {
            orphans.withheld.push(Orphan { source: record.source, listing, is_safety, is_stray });
            continue;
        }
        let taken_out = taken_out_since(state, &record.source, &listing);
        if !taken_out.is_empty() {
            listing.fields.set(&Listing::TAKEN_OUT, &taken_out);
        }
        orphans.to_list.push(Orphan { source: record.source, listing, is_safety, is_stray });
    }
    orphans.to_list.sort_by_key(|orphan| orphan.listing.created);
    Ok(orphans)
}

/// The ids of the orphans that need no `lost` object.
pub(super) fn whole_orphans(trees: &Trees, orphans: &[Orphan], lost: &HashSet<ObjectId>) -> Result<Vec<ObjectId>> {
    let snapshots: Vec<_> = orphans.iter().map(|orphan| (&orphan.source, &orphan.listing)).collect();
    let incomplete: HashSet<String> = affected(trees, lost, &snapshots)?.into_iter().map(|one| one.id).collect();
    Ok(orphans.iter().map(|orphan| orphan.listing.id).filter(|id| !incomplete.contains(&id.to_string())).collect())
}

/// Lists the orphans. For each that a lost entry may have given an unknown version to, one is reserved, so that no
/// version ever stands for two snapshots.
pub(super) fn changes(orphans: &[Orphan], state: &State, log_has_lost_entries: bool) -> Vec<Change> {
    let mut ids: HashSet<ObjectId> = HashSet::new();
    let mut versions = HashSet::new();
    let mut names = HashSet::new();
    for (source, listing) in state.all_snapshots() {
        ids.insert(listing.id);
        versions.insert((source, listing.version));
        names.extend(listing.name.as_ref().map(|name| (source, name)));
    }
    let mut changes = Vec::new();
    let mut without_version = Vec::new();
    for orphan in orphans {
        // Its writer may have been alive, and have committed it meanwhile.
        if !ids.insert(orphan.listing.id) {
            continue;
        }
        let source = &orphan.source;
        let mut listing = orphan.listing.clone();
        if !versions.insert((source, listing.version)) {
            listing.version = Version::Salvaged;
        }
        if orphan.listing.name.as_ref().is_some_and(|name| !names.insert((source, name))) {
            listing.name = None;
        }
        if listing.version == Version::Salvaged && (log_has_lost_entries || orphan.is_stray) {
            without_version.push(orphan);
        }
        changes.push(Change::AddSnapshot(source.clone(), listing));
    }
    let state = state.after(&changes);
    let mut counters: BTreeMap<&HistoryId, VersionCounters> = BTreeMap::new();
    for orphan in without_version {
        let counters = counters.entry(&orphan.source).or_insert_with(|| VersionCounters::of(&state, &orphan.source));
        changes.push(Change::Reserve(orphan.source.clone(), counters.next_for(orphan)));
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
