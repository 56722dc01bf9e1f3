//! Retention in an append-only store, where a client chooses how many snapshots it sends and what dates they bear.
//!
//! It keeps what the ordinary rules keep, and more by the one thing that a client cannot choose: when the storage got
//! each snapshot. A day counts once however many arrive in it, and what arrives first in a period stands for it. So no
//! flood and no false date takes an earlier snapshot's place.

use std::collections::{BTreeMap, HashSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::retention::{KeepCounts, KeepReason, Retention, judge, periods};
use crate::format::store::{Listing, Version};

/// All that arrived within this time before a history's last arrival is kept, and takes up none of the policy's counts.
const SPARED: SignedDuration = SignedDuration::from_hours(14 * 24);

/// As [`judge`]. `arrivals` has one time for each snapshot.
pub(crate) fn judge_by_arrival(
    snapshots: &[Listing],
    arrivals: &[Timestamp],
    policy: Option<&Retention>,
    zone: &TimeZone,
    now: Timestamp,
) -> Vec<Vec<KeepReason>> {
    let mut reasons = judge(snapshots, policy, zone, now);
    let last_arrival = arrivals.iter().copied().max().unwrap_or(now).min(now);
    let mut days: BTreeMap<Date, Vec<usize>> = BTreeMap::new();
    for (at, arrival) in arrivals.iter().enumerate() {
        if last_arrival.duration_since(*arrival) <= SPARED {
            reasons[at].push(KeepReason::Recent);
        } else if matches!(snapshots[at].version, Version::Saved(_)) {
            days.entry(zone.to_datetime(*arrival).date()).or_default().push(at);
        }
    }
    let Some(policy) = policy else { return reasons };
    let last_day = zone.to_datetime(last_arrival).date();
    for day in days_to_keep(&days.keys().copied().collect::<Vec<_>>(), last_day, &policy.counts()) {
        // A long history may have come in one push, so a day's snapshots are also judged by their own dates.
        let of_day = &days[&day];
        let listings: Vec<Listing> = of_day.iter().map(|at| snapshots[*at].clone()).collect();
        let first = of_day.iter().min_by_key(|at| arrivals[**at]);
        for (at, own_reasons) in of_day.iter().zip(judge(&listings, Some(policy), zone, now)) {
            if Some(at) == first || !own_reasons.is_empty() {
                reasons[*at].push(KeepReason::Arrival);
            }
        }
    }
    reasons
}

/// `days` ascend.
fn days_to_keep(days: &[Date], last_day: Date, counts: &KeepCounts) -> HashSet<Date> {
    // A flood fills any number of places, and of hours within its day. So those counts are of days too.
    let last_days = counts.last.max(counts.hourly).max(counts.daily);
    let mut kept: HashSet<Date> = days.iter().rev().take(last_days as usize).copied().collect();
    if let Some(span) = counts.within {
        kept.extend(days.iter().filter(|day| last_day.duration_since(**day) <= span.duration() + SPARED));
    }
    for (_, count, period_of) in periods(counts) {
        let period = |day: &Date| period_of((*day).into());
        let firsts = days.chunk_by(|one, next| period(one) == period(next)).map(|period| period[0]);
        kept.extend(firsts.rev().take(count as usize));
    }
    kept
}
