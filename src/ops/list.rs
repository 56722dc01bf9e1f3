//! Listing snapshots.

use jiff::{SignedDuration, Timestamp};

use super::live::recover_if_possible;
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::config::{Context, Sources, Stores, host_for_reading};
use crate::format::store::{Listing, State};
use crate::format::{HistoryId, Label, Time};
use crate::maintain;
use crate::report::{SnapshotInfo, SnapshotList};
use crate::snapshot::is_config_history;
use crate::snapshot::{SourceRef, latest, other_hosts};
use crate::store::Store;

/// How old a source's latest snapshot may be: a night, and some slack.
pub(crate) const MAX_AGE: SignedDuration = SignedDuration::from_hours(26);

/// Which snapshots are listed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListOptions {
    /// Only this source's. If this host has none, a bare name lists every other host's.
    pub source: Option<SourceRef>,
    /// Safety snapshots too.
    pub all: bool,
    /// Only those that have all of these tags.
    pub tags: Vec<Label>,
    /// Instead, those that have been forgotten and that gc has not yet taken. A bare name then means every host's.
    pub forgotten: bool,
}

/// A snapshot that is dated more than `max_age` ahead counts as overdue too. Otherwise a clock that was once wrong
/// would hide every missed night until that date.
pub(crate) fn is_overdue(latest: &Listing, now: Timestamp, max_age: SignedDuration) -> bool {
    now.duration_since(latest.created.timestamp()).abs() > max_age
}

pub(crate) fn list(context: &Context, options: &ListOptions) -> Result<SnapshotList> {
    let store = Stores::new(context).main_if_any()?;
    if let Some(store) = store.as_ref().filter(|_| options.forgotten) {
        return list_forgotten(store, options);
    }
    if let Some(source) = &options.source {
        recover_if_possible(context, &source.name, store.as_ref());
    }
    let state = store.map(|store| store.state()).unwrap_or_default();
    let host = host_for_reading(context)?;
    let histories = match &options.source {
        Some(source) => histories_named(context, &state, source, &host, options.all)?,
        None => state.histories.keys().filter(|history| !is_config_history(history)).cloned().collect(),
    };

    let mut overdue = Vec::new();
    for history in &histories {
        if history.host == host
            && !context.is_about_checkpoints()
            && Sources::new(context).contains(&history.name)
            && let Some(latest) = latest(state.snapshots(history))
            && is_overdue(latest, context.system.clock.now(), MAX_AGE)
        {
            overdue.push(SnapshotInfo::new(history, latest));
        }
    }
    let namesakes = match histories.as_slice() {
        [only] => other_hosts(&state, only).iter().map(ToString::to_string).collect(),
        _ => Vec::new(),
    };
    Ok(SnapshotList { snapshots: oldest_first(&state, &histories, options), overdue, namesakes })
}

fn list_forgotten(store: &Store, options: &ListOptions) -> Result<SnapshotList> {
    let forgotten = maintain::forgotten(store)?;
    let is_meant = |history: &&HistoryId| match &options.source {
        Some(source) => source.on(&history.host) == **history,
        None => !is_config_history(history),
    };
    let histories: Vec<HistoryId> = forgotten.histories.keys().filter(is_meant).cloned().collect();
    Ok(SnapshotList {
        snapshots: oldest_first(&forgotten, &histories, options),
        overdue: Vec::new(),
        namesakes: Vec::new(),
    })
}

/// This host's history of the name or, if it has none, every other host's.
fn histories_named(
    context: &Context,
    state: &State,
    source: &SourceRef,
    host: &Label,
    with_safety: bool,
) -> Result<Vec<HistoryId>> {
    let exact = source.on(host);
    let resolved = source.resolve(state, host);
    if resolved.as_ref().is_ok_and(|id| *id == exact) {
        return Ok(vec![exact]);
    }
    let mut others: Vec<HistoryId> = other_hosts(state, &exact).into_iter().cloned().collect();
    if source.host.is_none() && !others.is_empty() {
        context.note(Topic::OtherHost, format!("This host has no snapshots of {source}; these are other hosts'."));
        // Restoring another host's snapshot leaves safety snapshots under this host.
        if with_safety {
            others.push(exact);
        }
        return Ok(others);
    }
    // A source that has not been saved yet, or whose snapshots are all forgotten, has an empty list.
    let is_known =
        state.histories.contains_key(&exact) || (exact.host == *host && Sources::new(context).contains(&source.name));
    Ok(vec![if is_known { exact } else { resolved? }])
}

/// Where a snapshot stands in a list. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey<'a> {
    time: Time,
    history: &'a HistoryId,
    /// Its position in its history.
    position: usize,
}

/// Interleaves histories by time. Within one, commit order stands whatever the clock said, so each snapshot is
/// sorted by the earliest time among itself and its successors.
fn oldest_first(state: &State, histories: &[HistoryId], options: &ListOptions) -> Vec<SnapshotInfo> {
    let mut all = Vec::new();
    for history in histories {
        let mut earliest: Option<Time> = None;
        for (position, listing) in state.snapshots(history).iter().enumerate().rev() {
            if listing.version.is_safety() && !options.all {
                continue;
            }
            let time = earliest.map_or(listing.created, |later| listing.created.min(later));
            earliest = Some(time);
            all.push((SortKey { time, history, position }, listing));
        }
    }
    all.retain(|(_, listing)| listing.has_tags(&options.tags));
    all.sort_by_key(|(key, _)| *key);
    all.into_iter().map(|(key, listing)| SnapshotInfo::new(key.history, listing)).collect()
}
