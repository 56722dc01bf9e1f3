//! Which checkpoint a project's files descend from.
//!
//! After a rewind the newest checkpoint is no longer the step before, or a second rewind would go forward again. The
//! answer is worked out from the log, in which each safety snapshot says what its restore did.

use std::collections::HashMap;

use crate::base::path::RelPath;
use crate::format::HistoryId;
use crate::format::store::{Change, History, Listing, Move, UnlistedMove, Version};

/// The checkpoints that repeated rewinds of `paths` go through, the first one first.
pub(super) fn way_back<'a>(
    listings: &'a [Listing],
    unlisted: Vec<UnlistedMove>,
    paths: &[RelPath],
) -> Vec<&'a Listing> {
    let checkpoints: Vec<&Listing> = listings.iter().filter(|listing| listing.checkpoint().is_some()).collect();
    let mut descent = Descent { paths, position: None, before: HashMap::new() };
    let mut unlisted = unlisted.into_iter().peekable();
    for listing in listings {
        while let Some(earlier) = unlisted.next_if(|unlisted| comes_after(listing, unlisted)) {
            descent.follow_unlisted(earlier);
        }
        descent.before.insert(listing.version, descent.position);
        if let Some(number) = listing.checkpoint() {
            descent.position = Some(number);
        } else if let Some(moved) = listing.fields.get(&Listing::MOVE) {
            descent.follow(moved);
        }
    }
    for later in unlisted {
        descent.follow_unlisted(later);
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
    /// A later undo may name its safety snapshot, if it had one.
    fn follow_unlisted(&mut self, unlisted: UnlistedMove) {
        self.before.entry(Version::Safety(unlisted.last_safety)).or_insert(self.position);
        self.follow(unlisted.moved);
    }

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

/// The changes that record a restore which took no safety snapshot. No undo may pass over it.
pub(super) fn record_unlisted(id: &HistoryId, history: &History, moved: Move) -> Vec<Change> {
    let History { last_saved, last_safety, .. } = *history;
    let mut moves = history.recent_unlisted_moves();
    moves.push(UnlistedMove { last_saved, last_safety, moved });
    let assignments = [History::UNLISTED_MOVES.set_to(&moves), History::UNDO_BARRIER.set_to(&last_safety)];
    assignments.into_iter().map(|assignment| Change::SetOnHistory(id.clone(), assignment)).collect()
}
