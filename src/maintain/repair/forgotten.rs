//! Snapshots that have been forgotten and that gc has not yet taken: finding them, and listing one again.
//!
//! What a rewrite has taken out does not come back this way.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::remembered::Remembered;
use super::salvage::{Orphan, whole_orphans};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::Origin;
use crate::format::store::{Change, Listing, State, Version};
use crate::format::{HistoryId, ObjectId, ObjectKind};
use crate::maintain::needs::Needs;
use crate::maintain::rewrite::{holds_taken_out, replaced_records, taken_out_since};
use crate::snapshot::{Trees, check_name_is_free, listing_of};
use crate::store::{Reader, Store, unless_damaged};

/// A state that lists the whole ones, and nothing else. Where gc has shortened the log since, one has lost its version.
pub(crate) fn forgotten(store: &Store) -> Result<State> {
    let remembered = Remembered::read(store)?;
    let trees = Trees::open(store)?;
    let index = trees.reader().index();
    let state = index.state();
    let listed: HashSet<ObjectId> = state.all_snapshots().map(|(_, listing)| listing.id).collect();
    let mut rewritten = replaced_records(&trees, state)?;
    rewritten.extend(&remembered.rewritten);
    let mut unlisted = BTreeSet::new();
    for row in index.rows() {
        let row = row?;
        if row.kind == ObjectKind::Record && !listed.contains(&row.id) && !rewritten.contains(&row.id) {
            unlisted.insert(row.id);
        }
    }
    let mut candidates = Vec::new();
    for id in unlisted {
        let Some(record) = unless_damaged(trees.record(&id))? else { continue };
        let known = remembered.last_listings.get(&id).cloned();
        let (source, listing) =
            known.unwrap_or_else(|| (record.source.clone(), listing_of(&record, id, Version::Salvaged, 0)));
        if !matches!(record.origin, Origin::Safety(_)) {
            candidates.push(Orphan { source, listing, is_safety: false, is_stray: false });
        }
    }
    let needs = Needs::of(&trees, candidates.iter().map(|one| one.listing.id))?;
    let mut lost: HashSet<ObjectId> = needs.absent_from(&index)?.into_iter().map(|(id, _)| id).collect();
    lost.extend(&needs.unreadable);
    let whole: HashSet<ObjectId> = whole_orphans(&trees, &candidates, &lost)?.into_iter().collect();

    candidates.sort_by_key(|one| one.listing.created);
    let mut changes = Vec::new();
    for Orphan { source, mut listing, .. } in candidates {
        if whole.contains(&listing.id) && !holds_taken_out(&trees, state, &source, &listing)? {
            let taken_out = taken_out_since(state, &source, &listing);
            if !taken_out.is_empty() {
                listing.fields.set(&Listing::TAKEN_OUT, &taken_out);
            }
            changes.push(Change::AddSnapshot(source, listing));
        }
    }
    Ok(State::default().after(&changes))
}

/// Lists forgotten snapshots again, all or none, and returns their listings. A name that another has now stays with that.
pub(crate) fn unforget(store: &Store, source: &HistoryId, listings: &[Listing]) -> Result<Vec<Listing>> {
    let state = store.commit(|state| {
        let trees = Trees::new(Arc::new(Reader::at(store, Arc::new(state.clone()))?));
        if !Needs::of(&trees, listings.iter().map(|listing| listing.id))?.are_met_by(&trees.reader().index())? {
            return Err(Error::new(ErrorKind::NotFound, format!("gc has taken a snapshot of {source} meanwhile")));
        }
        let mut after = state.clone();
        let mut changes = Vec::new();
        for mut listing in listings.iter().cloned() {
            if after.snapshots(source).iter().any(|listed| listed.id == listing.id) {
                continue;
            }
            if after.snapshots(source).iter().any(|listed| listed.version == listing.version) {
                listing.version = Version::Salvaged;
            }
            if check_name_is_free(&after, source, listing.name.as_ref()).is_err() {
                listing.name = None;
            }
            changes.push(Change::AddSnapshot(source.clone(), listing));
            after.apply(changes.last());
        }
        store.system().check_interrupt()?;
        Ok(changes)
    })?;
    let is_back = |listed: &&Listing| listings.iter().any(|listing| listing.id == listed.id);
    Ok(state.snapshots(source).iter().filter(is_back).cloned().collect())
}
