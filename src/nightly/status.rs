//! How current each source and remote is. The store itself says what has been saved, never the job's own notes.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::runs::{Outcome, Runs};
use super::schedule;
use crate::base::error::{Error, Result};
use crate::config::Machine;
use crate::format::{Label, SourceId};
use crate::maintain::space_used;
use crate::snapshot::latest;
use crate::store::{Listing, State};
use crate::transfer::pending;

/// A night, and some slack.
pub(crate) const MAX_AGE: SignedDuration = SignedDuration::from_hours(26);
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct Status {
    pub sources: Vec<SourceStatus>,
    pub store: StoreStatus,
    pub remotes: Vec<RemoteStatus>,
    pub last_run: Option<Outcome>,
    pub next_run: Option<Timestamp>,
}

pub(crate) struct SourceStatus {
    pub id: SourceId,
    pub latest: Option<Listing>,
    pub overdue: bool,
    /// What the snapshots of the last seven days added to the store.
    pub recent_bytes: u64,
    pub last_failure: Option<Outcome>,
    /// A restore is running, or was cut short.
    pub unfinished_restore: bool,
}

#[derive(Serialize)]
pub(crate) struct StoreStatus {
    pub address: String,
    pub snapshots: usize,
    /// The sizes of all snapshots, added up.
    pub snapshot_bytes: u64,
    pub used_bytes: u64,
    pub last_verify: Option<Outcome>,
}

#[derive(Serialize)]
pub(crate) struct RemoteStatus {
    pub name: Label,
    /// How many of this host's snapshots it lacks; `None` if it cannot be opened.
    pub behind: Option<usize>,
    pub error: Option<Error>,
    pub last_failure: Option<Outcome>,
}

/// A date that lies as far in the future proves nothing either.
pub(crate) fn is_overdue(latest: Option<&Listing>, now: Timestamp, max_age: SignedDuration) -> bool {
    latest.is_none_or(|latest| now.duration_since(latest.created.timestamp()).abs() > max_age)
}

pub(crate) fn status(machine: &Machine, max_age: SignedDuration) -> Result<Status> {
    let (store, mut runs, host) = (machine.store_if_any()?, Runs::load(machine)?, machine.reading_host()?);
    let (state, now) = (store.as_ref().map(|store| store.state()).unwrap_or_default(), machine.system.clock.now());

    let source = |name: &Label| {
        let id = SourceId { name: name.clone(), host: host.clone() };
        let snapshots = state.snapshots(&id);
        let recent = snapshots.iter().filter(|one| now.duration_since(one.created.timestamp()) < RECENT);
        let journal = machine.source(name).map(|source| machine.journal_of(&source));
        SourceStatus {
            latest: latest(snapshots).cloned(),
            overdue: is_overdue(latest(snapshots), now, max_age),
            recent_bytes: recent.map(|one| one.added_bytes).fold(0, u64::saturating_add),
            last_failure: runs.sources.remove(name.as_str()),
            unfinished_restore: journal.and_then(|journal| journal.exists()).unwrap_or(false),
            id,
        }
    };
    let sources = machine.config.sources.keys().map(source).collect();
    let remote = |name: &Label| {
        let (behind, last_failure) = (behind(machine, name, &state, &host), runs.remotes.remove(name.as_str()));
        RemoteStatus { name: name.clone(), behind: behind.clone().ok(), error: behind.err(), last_failure }
    };
    let remotes = machine.config.remotes.keys().map(remote).collect();
    let store = StoreStatus {
        address: machine.store_spec()?.address.to_string(),
        snapshots: state.all_snapshots().count(),
        snapshot_bytes: state.all_snapshots().map(|(_, one)| one.bytes).fold(0, u64::saturating_add),
        used_bytes: store.as_ref().map_or(Ok(0), space_used)?,
        last_verify: runs.last_verify,
    };
    let next_run = schedule::installed(machine).ok().flatten().and_then(|installed| installed.next_run(machine));
    Ok(Status { sources, store, remotes, last_run: runs.last_run, next_run })
}

fn behind(machine: &Machine, remote: &Label, state: &State, host: &Label) -> Result<usize> {
    let theirs = machine.open_store(&machine.remote_spec(remote)?)?.state();
    let ours = state.histories.keys().filter(|source| source.host == *host);
    Ok(ours.map(|source| pending(state, &theirs, source)).sum())
}
