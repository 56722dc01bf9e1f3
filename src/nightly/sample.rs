//! The share of the store that one run reads back. Each sample starts where the last one ended, and is as large as
//! the time since then, so that all of the store is read about once a month however often the job runs.

use jiff::SignedDuration;

use crate::base::error::Result;
use crate::config::Context;
use crate::maintain::Share;
use crate::ops::runs::Runs;
use crate::store::Store;

/// The time in which the samples add up to the whole store.
const PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);

/// One night's share.
const LEAST_SHARE: f64 = 1.0 / 30.0;

/// A machine that has been off for months does not read everything at once.
const GREATEST_SHARE: f64 = 1.0 / 4.0;

/// A local disk reads this much in seconds, so no sample of a local store is smaller.
const LEAST_LOCAL_BYTES: f64 = 1e9;

pub(super) fn next_sample(context: &Context, store: &Store) -> Result<Share> {
    let runs = Runs::load(context)?;
    let due = match runs.last_verify {
        Some(last) => context.system.clock.now().duration_since(last.time).div_duration_f64(PERIOD),
        None => 0.0,
    };
    let state = store.state();
    let mut width = due.clamp(LEAST_SHARE, GREATEST_SHARE);
    if !store.is_slow() {
        let bytes: f64 = state.packs.values().map(|pack| pack.size as f64).sum();
        width = width.max(LEAST_LOCAL_BYTES / bytes.max(LEAST_LOCAL_BYTES));
    }
    Ok(Share { start: runs.verified_up_to.rem_euclid(1.0), width }.with_one_of(state.packs.keys()))
}
