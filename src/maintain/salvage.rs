//! Finding snapshots that no readable log entry names. One that was forgotten is named, and stays forgotten.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::format::{ObjectId, ObjectKind, SourceId};
use crate::snapshot::{Origin, Record, Trees};
use crate::store::{Change, Listing, State, Store, Version, unless_damaged};

pub(super) struct Orphan {
    pub source: SourceId,
    pub listing: Listing,
    is_safety: bool,
    /// The log does not name its record's pack, so an entry that listed it may be lost without a trace.
    is_stray: bool,
}

/// Every snapshot that any readable entry lists or forgets.
pub(super) fn named_snapshots(store: &Store) -> Result<HashSet<ObjectId>> {
    let named_in = |number: &u64| {
        store.system().check_interrupt()?;
        let Some((entry, _)) = store.read_entry(*number)? else { return Ok(HashSet::new()) };
        let changed = entry.changes.iter().filter_map(|change| match change {
            Change::AddSnapshot(_, listing) => Some(listing.id),
            Change::Forget(_, id) => Some(*id),
            _ => None,
        });
        Ok(changed.chain(entry.summary.iter().flat_map(State::all_snapshots).map(|(_, one)| one.id)).collect())
    };
    let join = |mut all: HashSet<ObjectId>, more| {
        all.extend(more);
        Ok(all)
    };
    let numbers = store.entry_numbers(1)?;
    store.overlapped(|| numbers.par_iter().map(named_in).try_reduce(HashSet::new, join))
}

/// The readable records in the packs of `trees` that are not `named`, oldest first.
pub(super) fn orphans(trees: &Trees, state: &State, named: &HashSet<ObjectId>) -> Result<Vec<Orphan>> {
    let (index, mut found) = (trees.reader().index(), BTreeMap::new());
    for row in index.rows() {
        let row = row?;
        if row.kind == ObjectKind::Record && !named.contains(&row.id) {
            *found.entry(row.id).or_default() |= !state.packs.contains_key(&index.pack(&row).0);
        }
    }
    let mut orphans = Vec::new();
    for (id, is_stray) in found {
        orphans.extend(unless_damaged(Record::load(trees, &id))?.map(|record| Orphan {
            // Its name may have been given to another snapshot since.
            listing: Listing { name: None, ..record.listing(id, Version::Salvaged, 0) },
            is_safety: matches!(record.origin, Origin::Safety(_)),
            source: record.source,
            is_stray,
        }));
    }
    orphans.sort_by_key(|orphan| orphan.listing.created);
    Ok(orphans)
}

/// Lists the orphans, and reserves a version for each that a lost entry may have given one to.
pub(super) fn changes(orphans: &[Orphan], state: &State, log_has_gaps: bool) -> Vec<Change> {
    let listed: HashSet<ObjectId> = state.all_snapshots().map(|(_, listing)| listing.id).collect();
    let (mut changes, mut given) = (Vec::new(), BTreeMap::new());
    for Orphan { source, listing, is_safety, is_stray } in
        orphans.iter().filter(|one| !listed.contains(&one.listing.id))
    {
        changes.push(Change::AddSnapshot(source.clone(), listing.clone()));
        if log_has_gaps || *is_stray {
            let history = state.histories.get(source);
            let last = history.map_or(0, |history| if *is_safety { history.last_safety } else { history.last_saved });
            let number = given.entry((source, is_safety)).or_insert(last);
            *number = number.saturating_add(1);
            let version = if *is_safety { Version::Safety(*number) } else { Version::Saved(*number) };
            changes.push(Change::Reserve(source.clone(), version));
        }
    }
    changes
}
