//! Which snapshots a policy keeps.
//!
//! A policy counts the days, weeks, months and years that have a snapshot, never time since now.
//! So a machine that was off, or a clock that is wrong, ages nothing out.

use std::collections::HashSet;
use std::fmt;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::latest;
use crate::base::error::{Error, ErrorKind, Result};
use crate::store::{Listing, Version};

const SAFETY_SNAPSHOTS_KEPT: usize = 10;

/// A policy as it is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { daily = 14, monthly = 12 }")]
pub(crate) struct Counts {
    pub last: u32,
    pub daily: u32,
    pub weekly: u32,
    pub monthly: u32,
    pub yearly: u32,
}

/// A policy that keeps something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Counts")]
pub(crate) struct Retention(Counts);

impl TryFrom<Counts> for Retention {
    type Error = Error;

    fn try_from(counts: Counts) -> Result<Self> {
        if counts == Counts::default() {
            let message = "this policy keeps nothing: set last, daily, weekly, monthly or yearly above zero";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Self(counts))
    }
}

/// Why a snapshot is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeepReason {
    NoPolicy,
    Latest,
    LastWhole,
    Named,
    Salvaged,
    Safety,
    Future,
    Last,
    Daily,
    Weekly,
    Monthly,
    Yearly,
    BeforeShrink,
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
    let (mut safety, mut dated, mut in_order) = (0, Vec::new(), Vec::new());
    for (at, one) in snapshots.iter().enumerate().rev() {
        let why = &mut reasons[at];
        why.extend((Some(one.id) == newest).then_some(KeepReason::Latest));
        why.extend(one.name.as_ref().map(|_| KeepReason::Named));
        match one.version {
            Version::Salvaged => why.push(KeepReason::Salvaged),
            Version::Safety(_) => {
                safety += 1;
                why.extend((safety <= SAFETY_SNAPSHOTS_KEPT).then_some(KeepReason::Safety));
            }
            Version::Saved(_) if policy.is_none() => why.push(KeepReason::NoPolicy),
            Version::Saved(_) => {
                // Either its clock or ours is wrong, so it takes no other snapshot's place.
                let future = one.created.timestamp().duration_since(now) > SignedDuration::from_hours(24);
                if future {
                    why.push(KeepReason::Future)
                } else {
                    dated.push(at)
                }
                in_order.extend((!one.backdated).then_some(at));
            }
        }
    }
    let Some(Retention(counts)) = policy else { return reasons };

    dated.sort_by_key(|at| std::cmp::Reverse((!snapshots[*at].backdated, snapshots[*at].version)));
    dated.iter().take(counts.last as usize).for_each(|at| reasons[*at].push(KeepReason::Last));

    dated.sort_by_key(|at| std::cmp::Reverse((snapshots[*at].created, snapshots[*at].version)));
    type Period = fn(Date) -> (i16, i16);
    let periods: [(KeepReason, u32, Period); 4] = [
        (KeepReason::Daily, counts.daily, |date| (date.year(), date.day_of_year())),
        (KeepReason::Weekly, counts.weekly, |date| (date.iso_week_date().year(), date.iso_week_date().week().into())),
        (KeepReason::Monthly, counts.monthly, |date| (date.year(), date.month().into())),
        (KeepReason::Yearly, counts.yearly, |date| (date.year(), 0)),
    ];
    for (reason, count, period) in periods {
        let mut seen = HashSet::new();
        let opens = |at: &&usize| seen.insert(period(zone.to_datetime(snapshots[**at].created.timestamp()).date()));
        dated.iter().filter(opens).take(count as usize).for_each(|at| reasons[*at].push(reason));
    }

    in_order.sort_by_key(|at| snapshots[*at].version);
    if let Some(at) = in_order.iter().rfind(|at| snapshots[**at].gaps == 0).filter(|at| Some(*at) != in_order.last()) {
        reasons[*at].push(KeepReason::LastWhole);
    }
    keep_before_shrinks(snapshots, &in_order, &mut reasons);
    reasons
}

fn has_shrunk(before: &Listing, after: &Listing) -> bool {
    let halved = |before: u64, after: u64| before > 0 && after <= before / 2;
    halved(before.bytes, after.bytes) || halved(before.files, after.files)
}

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
