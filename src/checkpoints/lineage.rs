//! Which checkpoint a project's files descend from, and which rewinds are still to be undone.
//!
//! After a rewind the newest checkpoint is no longer the step before, or a second rewind would go forward again. Both
//! answers are worked out from the log, in which each safety snapshot says what its restore did.

use std::collections::HashMap;

use crate::base::path::RelPath;
use crate::format::HistoryId;
use crate::format::store::{Change, History, Listing, Move, UnlistedMove, Version};

/// The checkpoints that repeated rewinds of `paths` go through, the first one first.
pub(super) fn way_back<'a>(
    listings: &'a [Listing],
    mut unlisted: Option<UnlistedMove>,
    paths: &[RelPath],
) -> Vec<&'a Listing> {
    let checkpoints: Vec<&Listing> = listings.iter().filter(|listing| listing.checkpoint().is_some()).collect();
    let mut descent = Descent { paths, position: None, before: HashMap::new() };
    for listing in listings {
        if let Some(earlier) = unlisted.take_if(|unlisted| comes_after(listing, unlisted)) {
            descent.follow(earlier.moved);
        }
        descent.before.insert(listing.version, descent.position);
        if let Some(number) = listing.checkpoint() {
            descent.position = Some(number);
        } else if let Some(moved) = listing.fields.get(&Listing::MOVE) {
            descent.follow(moved);
        }
    }
    if let Some(last) = unlisted {
        descent.follow(last.moved);
    }

    let Descent { mut position, before, .. } = descent;
    let mut way = Vec::new();
    // The checkpoint at a position may have been forgotten. The one before it then takes its place.
    while let Some(listing) = checkpoints[..checkpoints.partition_point(|one| one.checkpoint() <= position)].last() {
        way.push(*listing);
        // A position always lies before its checkpoint, unless the log was crafted.
        position = before[&listing.version].filter(|earlier| Some(*earlier) < listing.checkpoint());
    }
    way
}

/// The number of the checkpoint that the files at `paths` descend from, now and just before each snapshot.
struct Descent<'a> {
    paths: &'a [RelPath],
    position: Option<u64>,
    before: HashMap<Version, Option<u64>>,
}

impl Descent<'_> {
    fn follow(&mut self, moved: Move) {
        match moved {
            Move::Rewind { checkpoint, paths, .. } if paths.is_empty() || paths == self.paths => {
                self.position = Some(checkpoint);
            }
            Move::Rewind { .. } => {}
            Move::Undo { safety } => {
                self.position = self.before.get(&Version::Safety(safety)).copied().unwrap_or(self.position);
            }
        }
    }
}

fn comes_after(listing: &Listing, unlisted: &UnlistedMove) -> bool {
    match listing.version {
        Version::Saved(number) => number > unlisted.last_saved,
        Version::Safety(number) => number > unlisted.last_safety,
        Version::Salvaged => false,
    }
}

/// The changes that record a restore which took no safety snapshot.
pub(super) fn record_unlisted(id: &HistoryId, history: &History, moved: Move) -> Vec<Change> {
    let unlisted = UnlistedMove { last_saved: history.last_saved, last_safety: history.last_safety, moved };
    let mut changes = vec![Change::SetOnHistory(id.clone(), History::UNLISTED_MOVE.set_to(&unlisted))];
    changes.extend(bar_undo_up_to(id, history, history.last_safety));
    changes
}

/// The change that keeps an undo from passing over a rewind that it cannot take back, to an older and unrelated one.
pub(super) fn bar_undo_up_to(id: &HistoryId, history: &History, safety: u64) -> Option<Change> {
    (!is_barred(history, safety)).then(|| Change::SetOnHistory(id.clone(), History::UNDO_BARRIER.set_to(&safety)))
}

pub(super) fn is_barred(history: &History, safety: u64) -> bool {
    safety <= history.fields.get(&History::UNDO_BARRIER).unwrap_or(0)
}

/// The safety snapshot that an undo puts back: that of the last rewind in the latest run of them which is not undone.
/// If all are, it is the newest, so that a further undo redoes, as with a source.
pub(super) fn next_to_undo(listings: &[Listing]) -> Option<u64> {
    let mut to_undo = Vec::new();
    let mut newest = None;
    for listing in listings {
        let Version::Safety(number) = listing.version else { continue };
        newest = Some(number);
        match listing.fields.get(&Listing::MOVE) {
            Some(Move::Undo { safety }) if to_undo.contains(&safety) => to_undo.retain(|other| *other != safety),
            Some(Move::Rewind { continues: false, .. }) => to_undo = vec![number],
            _ => to_undo.push(number),
        }
    }
    to_undo.pop().or(newest)
}
