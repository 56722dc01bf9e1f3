//! Names, messages and tags at the destination: later edits follow their snapshots, and a name picks only one.

use std::collections::{HashMap, HashSet};

use super::histories::{is_same_snapshot, saved};
use crate::format::store::{History, Listing, StoreFormat, Version};
use crate::format::{Label, ObjectId};
use crate::snapshot::copy_edits;

/// The destination's listings that have been edited more often in `ours`, as they should be now.
pub(super) fn newer_edits(ours: &History, theirs: &[Listing], format: StoreFormat) -> Vec<Listing> {
    let edited: HashMap<Version, &Listing> = saved(ours)
        .filter(|(_, listing)| listing.edits() > 0 || listing.renames() > 0)
        .map(|(_, listing)| (listing.version, listing))
        .collect();
    let mut updated = Vec::new();
    for old in theirs {
        let Some(ours) = edited.get(&old.version).filter(|ours| is_same_snapshot(ours, old)) else { continue };
        let mut new = old.clone();
        match format {
            StoreFormat::Two => copy_edits(ours, &mut new),
            // It keeps no count of edits, and no message or tag.
            StoreFormat::One if ours.renames() > 0 => new.name = ours.name.clone(),
            StoreFormat::One => {}
        }
        if new != *old {
            updated.push(new);
        }
    }
    updated
}

/// The destination's listings that have a name which one of `arriving` has now, without it.
pub(super) fn unnamed_for(arriving: &[Listing], theirs: &[Listing]) -> Vec<Listing> {
    let ids: HashSet<ObjectId> = arriving.iter().map(|listing| listing.id).collect();
    let names: HashSet<&Label> = arriving.iter().filter_map(|listing| listing.name.as_ref()).collect();
    let mut unnamed = Vec::new();
    for listing in theirs {
        if !ids.contains(&listing.id) && listing.name.as_ref().is_some_and(|name| names.contains(name)) {
            unnamed.push(Listing { name: None, ..listing.clone() });
        }
    }
    unnamed
}
