//! Which checkpoints stay as they age, and which the budget must never take.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::steps::Steps;
use crate::config::Context;
use crate::format::store::{Listing, State};
use crate::format::{HistoryId, ObjectId};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
pub(super) const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Age never takes so many of a project's newest checkpoints, which is a few turns' worth. They count in the order of
/// their commits, so they stay whatever the clock says, and whatever it said when they were made.
const AGELESS_CHECKPOINTS: usize = 50;

/// Likewise for safety snapshots, of which a source keeps as many.
const AGELESS_SAFETY_SNAPSHOTS: usize = 10;

/// A project's checkpoints since its last prompt, with the one before that prompt or, without a prompt, its newest.
pub(super) fn last_turn<'a>(listings: &'a [Listing], steps: &Steps) -> Vec<&'a Listing> {
    let mut checkpoints = listings.iter().filter(|listing| listing.checkpoint().is_some());
    match steps.before_last_prompt() {
        Some(first) => checkpoints.filter(|listing| listing.checkpoint() >= Some(first)).collect(),
        None => Vec::from_iter(checkpoints.next_back()),
    }
}

/// What the budget never takes: each project's last turn, and what has a name. In the project that is `prompted` just
/// now, that turn is over, and only the newest counts.
pub(super) fn protected(context: &Context, state: &State, prompted: Option<&HistoryId>) -> HashSet<ObjectId> {
    let mut ids = HashSet::new();
    for (id, history) in &state.histories {
        let listings = &history.snapshots;
        let turn = last_turn(listings, &Steps::load(context, id, listings));
        let staying = if prompted == Some(id) { 1 } else { turn.len() };
        ids.extend(turn.iter().rev().take(staying).map(|listing| listing.id));
        ids.extend(listings.iter().filter(|listing| listing.name.is_some()).map(|listing| listing.id));
    }
    ids
}

/// A rewind has to work however much junk it removes, and has to be undoable for a while. So for an hour the budget
/// neither takes its safety snapshot nor counts it.
pub(super) fn is_fresh_undo(listing: &Listing, now: Timestamp) -> bool {
    listing.version.is_safety() && now.duration_since(listing.created.timestamp()).abs() < HOUR
}

/// Those of a project that have become too old: all stay for a day, the last of each hour for a week, and the last of
/// each day for a month. The newest stay for good, and so do those at the start of the last turn. Each other safety
/// snapshot stays for the month, since it holds only what its own rewind changed.
pub(super) fn aged_out(listings: &[Listing], last_turn: &[&Listing], now: Timestamp) -> Vec<Listing> {
    // `rewind prompt` goes to the first of the turn. A prompt that found nothing changed is noted in the second.
    let mut needed: HashSet<ObjectId> =
        last_turn.iter().take(2).chain(last_turn.last()).map(|listing| listing.id).collect();
    for (is_safety, count) in [(false, AGELESS_CHECKPOINTS), (true, AGELESS_SAFETY_SNAPSHOTS)] {
        let newest_first = listings.iter().rev().filter(|listing| listing.version.is_safety() == is_safety);
        needed.extend(newest_first.take(count).map(|listing| listing.id));
    }
    let mut periods = HashSet::new();
    let mut going = Vec::new();
    for listing in listings.iter().rev() {
        let created = listing.created.timestamp();
        let age = now.duration_since(created);
        let period = if age < WEEK { HOUR } else { DAY };
        let stays_for_a_month =
            listing.version.is_safety() || periods.insert((period, created.as_second().div_euclid(period.as_secs())));
        let is_needed = needed.contains(&listing.id) || listing.name.is_some();
        if !(is_needed || age < DAY || (age < MONTH && stays_for_a_month)) {
            going.push(listing.clone());
        }
    }
    going
}
