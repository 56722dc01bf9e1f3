//! Which checkpoint a project's files descend from, and which rewinds are still to be undone.
//!
//! After a rewind the newest checkpoint is no longer the step before, or a second rewind would go forward again. Both
//! answers are worked out from the log, in which each safety snapshot says what its restore did.

use std::collections::HashMap;

use crate::base::path::RelPath;
use crate::format::store::{Listing, Move, Version};

/// The checkpoints that repeated rewinds of `paths` go through, the first one first.
pub(super) fn way_back<'a>(listings: &'a [Listing], paths: &[RelPath]) -> Vec<&'a Listing> {
    let checkpoints: Vec<&Listing> = listings.iter().filter(|listing| listing.checkpoint().is_some()).collect();
    // The number of the checkpoint that the files descend from, now and just before each snapshot.
    let mut position = None;
    let mut before: HashMap<Version, Option<u64>> = HashMap::new();
    for listing in listings {
        before.insert(listing.version, position);
        position = match (listing.checkpoint(), listing.fields.get(&Listing::MOVE)) {
            (Some(number), _) => Some(number),
            (_, Some(Move::Rewind { checkpoint, paths: rewound, .. })) if rewound.is_empty() || rewound == paths => {
                Some(checkpoint)
            }
            (_, Some(Move::Undo { safety })) => before.get(&Version::Safety(safety)).copied().unwrap_or(position),
            _ => position,
        };
    }

    let mut way = Vec::new();
    // The checkpoint at a position may have been forgotten. The one before it then takes its place.
    while let Some(listing) = checkpoints[..checkpoints.partition_point(|one| one.checkpoint() <= position)].last() {
        way.push(*listing);
        // A position always lies before its checkpoint, unless the log was crafted.
        position = before[&listing.version].filter(|earlier| Some(*earlier) < listing.checkpoint());
    }
    way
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
