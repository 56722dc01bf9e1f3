//! The share of the store that one run reads back. Each sample starts where the last one ended, and is as large as
//! the time since then, so that all of the store is read about once a month however often the job runs.

use jiff::SignedDuration;

use crate::base::error::Result;
use crate::config::Context;
use crate::maintain::{Verified, verify_share};
use crate::ops::runs::{Runs, note_verify};
use crate::store::Store;

/// The time in which the samples add up to the whole store.
const PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);

/// One night's share.
const LEAST_SHARE: f64 = 1.0 / 30.0;

/// A machine that has been off for months does not read everything at once.
const GREATEST_SHARE: f64 = 1.0 / 4.0;

pub(super) fn verify_next_sample(context: &Context, store: &Store) -> Result<Verified> {
    let runs = Runs::load(context)?;
    let due = match runs.last_verify {
        Some(last) => context.system.clock.now().duration_since(last.time).div_duration_f64(PERIOD),
        None => 0.0,
    };
    let start = runs.verified_up_to.rem_euclid(1.0);
    let share = due.clamp(LEAST_SHARE, GREATEST_SHARE);
    let verified = verify_share(store, start, share)?;
    note_verify(context, &verified, Some((start + share).fract()))?;
    Ok(verified)
}
