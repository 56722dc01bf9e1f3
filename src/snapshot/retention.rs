//! Which snapshots a policy keeps.
//!
//! A policy counts the days, weeks, months and years that have a snapshot, never time since now.
//! So a machine that was off, or a clock that is wrong, ages nothing out.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::catalog::latest;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Listing, Version};

const SAFETY_SNAPSHOTS_KEPT: usize = 10;

/// How far ahead of our clock a snapshot may be dated and still count as ordinary. It covers any time zone.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(24);

/// A retention policy. Each count is of the periods that have a snapshot, and keeps the newest one in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { daily = 14, monthly = 12 }")]
#[non_exhaustive]
pub struct KeepCounts {
    /// The newest snapshots, whenever they are from.
    pub last: u32,
    /// Days.
    pub daily: u32,
    /// Weeks, from Monday.
    pub weekly: u32,
    /// Months.
    pub monthly: u32,
    /// Years.
    pub yearly: u32,
}

/// A policy that keeps something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "KeepCounts")]
pub(crate) struct Retention(KeepCounts);

impl TryFrom<KeepCounts> for Retention {
    type Error = Error;

    fn try_from(counts: KeepCounts) -> Result<Self> {
        if counts == KeepCounts::default() {
            let message = "this policy keeps nothing: set last, daily, weekly, monthly or yearly above zero";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Self(counts))
    }
}

/// Why a snapshot is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeepReason {
    /// There is no policy.
    NoPolicy,
    /// It is the latest.
    Latest,
    /// It is the last one without gaps.
    LastWhole,
    /// It has a name.
    Named,
    /// A repair found it.
    Salvaged,
    /// It is one of the last ten safety snapshots.
    Safety,
    /// It is dated in the future.
    Future,
    /// It is among the policy's `last`.
    Last,
    /// It is among the policy's `daily`.
    Daily,
    /// It is among the policy's `weekly`.
    Weekly,
    /// It is among the policy's `monthly`.
    Monthly,
    /// It is among the policy's `yearly`.
    Yearly,
    /// It is the last before the source shrank by half.
    BeforeShrink,
    /// It shows that the source shrank.
    AfterShrink,
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoPolicy => "no policy",
            Self::Latest => "latest",
            Self::LastWhole => "the last without gaps",
            Self::Named => "named",
            Self::Salvaged => "salvaged",
            Self::Safety => "one of the last ten safety snapshots",
            Self::Future => "dated in the future",
            Self::Last => "last",
            Self::Daily => "daily",
            Self::Weekly => "weekly",
            Self::Monthly => "monthly",
            Self::Yearly => "yearly",
            Self::BeforeShrink => "the last before a shrink by half",
            Self::AfterShrink => "shows that shrink",
        })
    }
}

/// For each snapshot of one history, the reasons to keep it. One without any is to be forgotten.
pub(crate) fn judge(
    snapshots: &[Listing],
    policy: Option<&Retention>,
    zone: &TimeZone,
    now: Timestamp,
) -> Vec<Vec<KeepReason>> {
    let mut reasons = vec![Vec::new(); snapshots.len()];
    let newest = latest(snapshots).map(|listing| listing.id);
    let mut safety_snapshots = 0;
    // The positions of the snapshots that the policy counts, and of those that follow one another in time.
    let mut counted = Vec::new();
    let mut in_sequence = Vec::new();
    for (at, listing) in snapshots.iter().enumerate().rev() {
        let why = &mut reasons[at];
        if Some(listing.id) == newest {
            why.push(KeepReason::Latest);
        }
        if listing.name.is_some() {
            why.push(KeepReason::Named);
        }
        match listing.version {
            Version::Salvaged => why.push(KeepReason::Salvaged),
            Version::Safety(_) => {
                safety_snapshots += 1;
                if safety_snapshots <= SAFETY_SNAPSHOTS_KEPT {
                    why.push(KeepReason::Safety);
                }
            }
            Version::Saved(_) if policy.is_none() => why.push(KeepReason::NoPolicy),
            Version::Saved(_) => {
                // Either its clock or ours is wrong, so it takes no other snapshot's place.
                if listing.created.timestamp().duration_since(now) > CLOCK_SLACK {
                    why.push(KeepReason::Future);
                } else {
                    counted.push(at);
                }
                if !listing.backdated {
                    in_sequence.push(at);
                }
            }
        }
    }
    if let Some(Retention(counts)) = policy {
        keep_by_counts(snapshots, counted, counts, zone, &mut reasons);
        in_sequence.sort_by_key(|at| snapshots[*at].version);
        keep_last_whole(snapshots, &in_sequence, &mut reasons);
        keep_before_shrinks(snapshots, &in_sequence, &mut reasons);
    }
    reasons
}

/// Numbers the day, week, month or year that a date is in.
type Period = fn(Date) -> (i16, i16);

fn keep_by_counts(
    snapshots: &[Listing],
    mut counted: Vec<usize>,
    counts: &KeepCounts,
    zone: &TimeZone,
    reasons: &mut [Vec<KeepReason>],
) {
    counted.sort_by_key(|at| Reverse((!snapshots[*at].backdated, snapshots[*at].version)));
    for &at in counted.iter().take(counts.last as usize) {
        reasons[at].push(KeepReason::Last);
    }

    counted.sort_by_key(|at| Reverse((snapshots[*at].created, snapshots[*at].version)));
    let periods: [(KeepReason, u32, Period); 4] = [
        (KeepReason::Daily, counts.daily, |date| (date.year(), date.day_of_year())),
        (KeepReason::Weekly, counts.weekly, |date| (date.iso_week_date().year(), date.iso_week_date().week().into())),
        (KeepReason::Monthly, counts.monthly, |date| (date.year(), date.month().into())),
        (KeepReason::Yearly, counts.yearly, |date| (date.year(), 0)),
    ];
    for (reason, count, period_of) in periods {
        let mut seen = HashSet::new();
        for &at in &counted {
            if seen.len() >= count as usize {
                break;
            }
            if seen.insert(period_of(zone.to_datetime(snapshots[at].created.timestamp()).date())) {
                reasons[at].push(reason);
            }
        }
    }
}

/// While every new snapshot has gaps, the last whole one may hold the only copy of what they lack.
fn keep_last_whole(snapshots: &[Listing], in_order: &[usize], reasons: &mut [Vec<KeepReason>]) {
    if let Some(whole) = in_order.iter().rfind(|at| snapshots[**at].gaps == 0)
        && Some(whole) != in_order.last()
    {
        reasons[*whole].push(KeepReason::LastWhole);
    }
}

fn has_shrunk(before: &Listing, after: &Listing) -> bool {
    let halved = |before: u64, after: u64| before > 0 && after <= before / 2;
    halved(before.bytes, after.bytes) || halved(before.files, after.files)
}

/// A source that halves may have been wiped, and the nights after that must not push its last full snapshot out.
fn keep_before_shrinks(snapshots: &[Listing], in_order: &[usize], reasons: &mut [Vec<KeepReason>]) {
    let mut next_kept = None;
    for &[before, after] in in_order.array_windows().rev() {
        if !reasons[after].is_empty() {
            next_kept = Some(&snapshots[after]);
        }
        if has_shrunk(&snapshots[before], &snapshots[after]) {
            reasons[before].push(KeepReason::BeforeShrink);
            // Once the source has grown back, only a small successor tells later runs of the shrink.
            if !next_kept.is_some_and(|next| has_shrunk(&snapshots[before], next)) {
                reasons[after].push(KeepReason::AfterShrink);
            }
        }
    }
}
