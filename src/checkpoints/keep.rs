//! Which checkpoints stay as they age, and which the budget must never take.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::steps::Steps;
use crate::config::Context;
use crate::format::ObjectId;
use crate::format::store::{Listing, State};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
pub(super) const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Where a project's checkpoints since its last prompt begin or, without a prompt, where its newest stands.
pub(super) fn start_of_last_turn(listings: &[Listing], steps: &Steps) -> usize {
    let last_prompt = steps.before_last_prompt();
    let begins_it = |listing: &Listing| {
        listing.checkpoint().is_some() && (last_prompt.is_none() || listing.checkpoint() == last_prompt)
    };
    listings.iter().rposition(begins_it).unwrap_or(0)
}

/// What the budget never takes: each project's last turn, the safety snapshot of its last rewind, and what has a name.
pub(super) fn protected(context: &Context, state: &State) -> HashSet<ObjectId> {
    let mut ids = HashSet::new();
    for (id, history) in &state.histories {
        let listings = &history.snapshots;
        let last_turn = start_of_last_turn(listings, &Steps::load(context, id, listings));
        ids.extend(listings[last_turn..].iter().map(|listing| listing.id));
        ids.extend(listings.iter().filter(|listing| listing.name.is_some()).map(|listing| listing.id));
        ids.extend(listings.iter().rfind(|listing| listing.version.is_safety()).map(|listing| listing.id));
    }
    ids
}

/// Those of a project that have become too old: all stay for a day, the last of each hour for a week, and the last of
/// each day for a month. The newest stays for good, and so do those at the start of the last turn.
pub(super) fn aged_out(listings: &[Listing], last_turn: usize, now: Timestamp) -> Vec<ObjectId> {
    let newest = listings.iter().rposition(|listing| listing.checkpoint().is_some());
    let mut periods = HashSet::new();
    let mut going = Vec::new();
    for (at, listing) in listings.iter().enumerate().rev() {
        let created = listing.created.timestamp();
        let age = now.duration_since(created);
        let period = if age < WEEK { HOUR } else { DAY };
        let is_last_of_period =
            periods.insert((listing.version.is_safety(), period, created.as_second().div_euclid(period.as_secs())));
        // A prompt that found nothing changed is noted in the listing that follows.
        let is_needed = Some(at) == newest || at == last_turn || at == last_turn + 1 || listing.name.is_some();
        if !(is_needed || age < DAY || (age < MONTH && is_last_of_period)) {
            going.push(listing.id);
        }
    }
    going
}
