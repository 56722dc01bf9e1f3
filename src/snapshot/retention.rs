//! Which snapshots a policy keeps.
//!
//! A policy counts the hours, days, weeks, months and years that have a snapshot, never time since now.
//! So a machine that was off, or a clock that is wrong, ages nothing out.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::catalog::latest;
use super::time_span::TimeSpan;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Listing, Version};

const SAFETY_SNAPSHOTS_KEPT: usize = 10;

/// How many of the last shrinks are remembered, besides the largest. A folder of build output that comes and goes
/// makes a shrink each time.
const SHRINKS_KEPT: usize = 3;

/// How far ahead of our clock a snapshot may be dated and still count as ordinary. It covers any time zone.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(24);

/// A retention policy. Each count is of the periods that have a snapshot, and keeps the newest one in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { daily = 14, monthly = 12 }")]
#[non_exhaustive]
pub struct KeepCounts {
    /// The newest snapshots, whenever they are from.
    pub last: u32,
    /// All from this long before the newest snapshot that is not dated ahead.
    pub within: Option<TimeSpan>,
    /// Hours.
    pub hourly: u32,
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

impl Retention {
    pub fn counts(self) -> KeepCounts {
        self.0
    }
}

impl TryFrom<KeepCounts> for Retention {
    type Error = Error;

    fn try_from(counts: KeepCounts) -> Result<Self> {
        if counts == KeepCounts::default() {
            let message =
                "this policy keeps nothing: set within, or last, hourly, daily, weekly, monthly or yearly above zero";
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
    /// It is among the policy's `hourly`.
    Hourly,
    /// It is within the policy's `within`.
    Within,
    /// It has reached an append-only store within 14 days of its history's last arrival.
    Recent,
    /// The policy keeps the day on which it reached an append-only store.
    Arrival,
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
            Self::Within => "within",
            Self::Recent => "arrived in the last 14 days",
            Self::Arrival => "the day of its arrival",
            Self::Hourly => "hourly",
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
        if let Some(span) = counts.within {
            keep_within(snapshots, &counted, span, now, &mut reasons);
        }
        keep_by_counts(snapshots, counted, counts, zone, &mut reasons);
        in_sequence.sort_by_key(|at| snapshots[*at].version);
        keep_last_whole(snapshots, &in_sequence, &mut reasons);
        keep_before_shrinks(snapshots, &in_sequence, &mut reasons);
    }
    reasons
}

fn keep_within(
    snapshots: &[Listing],
    counted: &[usize],
    span: TimeSpan,
    now: Timestamp,
    reasons: &mut [Vec<KeepReason>],
) {
    let created = |at: &usize| snapshots[*at].created.timestamp();
    let newest = counted.iter().map(created).filter(|time| *time <= now).max().unwrap_or(now);
    for at in counted {
        if newest.duration_since(created(at)) <= span.duration() {
            reasons[*at].push(KeepReason::Within);
        }
    }
}

/// Numbers the hour, day, week, month or year that a local time is in.
type Period = fn(DateTime) -> (i16, i16);

fn week_of(time: DateTime) -> (i16, i16) {
    let date = time.date().iso_week_date();
    (date.year(), date.week().into())
}

pub(super) fn periods(counts: &KeepCounts) -> [(KeepReason, u32, Period); 5] {
    [
        (KeepReason::Hourly, counts.hourly, |time| (time.year(), time.day_of_year() * 24 + i16::from(time.hour()))),
        (KeepReason::Daily, counts.daily, |time| (time.year(), time.day_of_year())),
        (KeepReason::Weekly, counts.weekly, week_of),
        (KeepReason::Monthly, counts.monthly, |time| (time.year(), time.month().into())),
        (KeepReason::Yearly, counts.yearly, |time| (time.year(), 0)),
    ]
}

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
    for (reason, count, period_of) in periods(counts) {
        let mut seen = HashSet::new();
        for &at in &counted {
            if seen.len() >= count as usize {
                break;
            }
            if seen.insert(period_of(zone.to_datetime(snapshots[at].created.timestamp()))) {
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

pub(crate) fn has_shrunk(before: &Listing, after: &Listing) -> bool {
    let halved = |before: u64, after: u64| before > 0 && after <= before / 2;
    halved(before.bytes, after.bytes) || halved(before.files, after.files)
}

/// The positions of the snapshots before the last few shrinks, and before the largest by bytes and by files.
fn shrinks_to_keep(snapshots: &[Listing], in_order: &[usize]) -> HashSet<usize> {
    let mut shrinks = Vec::new();
    for &[before, after] in in_order.array_windows() {
        if has_shrunk(&snapshots[before], &snapshots[after]) {
            shrinks.push(before);
        }
    }
    let mut kept: HashSet<usize> = shrinks.iter().rev().take(SHRINKS_KEPT).copied().collect();
    // The size before a shrink stays the same from run to run. What follows it changes as snapshots are forgotten.
    kept.extend(shrinks.iter().max_by_key(|at| snapshots[**at].bytes));
    kept.extend(shrinks.iter().max_by_key(|at| snapshots[**at].files));
    kept
}

/// A source that halves may have been wiped, and the nights after that must not push its last full snapshot out.
fn keep_before_shrinks(snapshots: &[Listing], in_order: &[usize], reasons: &mut [Vec<KeepReason>]) {
    let kept = shrinks_to_keep(snapshots, in_order);
    let mut next_kept = None;
    for &[before, after] in in_order.array_windows().rev() {
        if !reasons[after].is_empty() {
            next_kept = Some(&snapshots[after]);
        }
        if kept.contains(&before) {
            reasons[before].push(KeepReason::BeforeShrink);
            // Once the source has grown back, only a small successor tells later runs of the shrink.
            if !next_kept.is_some_and(|next| has_shrunk(&snapshots[before], next)) {
                reasons[after].push(KeepReason::AfterShrink);
            }
        }
    }
}
