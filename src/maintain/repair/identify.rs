//! What another store knows of the snapshots whose log entries are lost here: their versions, names and tags.

use super::remembered::Remembered;
use super::salvage::Orphan;
use crate::format::HistoryId;
use crate::format::store::{Listing, State, StoreFormat, Version};
use crate::maintain::rewrite::taken_out_since;
use crate::snapshot::copy_edits;
use crate::transfer::{is_same_history, is_same_snapshot};

/// Gives a salvaged snapshot the version that it has in `other`, and what was said about it there. Returns whether it
/// did, which it does not if `ours` has given that version to another snapshot.
pub(super) fn identify(
    source: &HistoryId,
    listing: &mut Listing,
    ours: &State,
    other: &State,
    format: StoreFormat,
) -> bool {
    // Only the lost listing knew the id that a rewritten snapshot had at first.
    let may_be_rewritten = listing.fields.get(&Listing::TAKEN_OUT).is_some();
    let is_match = |theirs: &&Listing| {
        matches!(theirs.version, Version::Saved(_))
            && (is_same_snapshot(listing, theirs) || (may_be_rewritten && theirs.created == listing.created))
    };
    let Some(theirs) = other.snapshots(source).iter().find(is_match) else { return false };
    if ours.snapshots(source).iter().any(|listed| listed.version == theirs.version) {
        return false;
    }
    listing.version = theirs.version;
    listing.backdated = theirs.backdated;
    if listing.name.is_none() {
        listing.name = theirs.name.clone();
    }
    if format == StoreFormat::Two {
        copy_edits(theirs, listing);
    }
    if may_be_rewritten && theirs.original_id() != listing.id {
        listing.fields.set(&Listing::ORIGINAL_ID, &theirs.original_id());
    }
    true
}

/// The snapshots in `other` with versions that were given out here, and of which nothing is left here but a gap in
/// the numbers. Later versions are for a pull to bring.
pub(super) fn lost_without_trace(
    ours: &State,
    other: &State,
    remembered: &Remembered,
    format: StoreFormat,
) -> Vec<Orphan> {
    let mut lost = Vec::new();
    for (source, history) in &ours.histories {
        let Some(theirs) = other.histories.get(source).filter(|theirs| is_same_history(history, theirs)) else {
            continue;
        };
        for listing in &theirs.snapshots {
            if let Version::Saved(number) = listing.version
                && number <= history.last_saved
                && !remembered.accounts_for(source, number)
                && !remembered.named.contains(&listing.id)
                && taken_out_since(ours, source, listing).is_empty()
                && (format == StoreFormat::Two || listing.fields.is_empty())
            {
                lost.push(Orphan {
                    source: source.clone(),
                    listing: listing.clone(),
                    is_safety: false,
                    is_stray: false,
                });
            }
        }
    }
    lost
}
