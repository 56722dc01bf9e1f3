//! How current each source and remote is. The store itself says what has been saved, never the job's own notes.

use jiff::SignedDuration;

use super::schedule;
use crate::base::error::Result;
use crate::checkpoints::recent_failures;
use crate::config::{Context, Sources, StoreSpec, Stores, host_for_reading};
use crate::format::store::State;
use crate::format::{HistoryId, Label};
use crate::ops::list::{MAX_AGE, is_overdue};
use crate::ops::live::journal_of;
use crate::ops::runs::Runs;
use crate::report::{RemoteStatus, SnapshotInfo, SourceStatus, Status, StoreStatus};
use crate::snapshot::latest;
use crate::transfer::pending;

/// How far back a source's growth is added up.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What counts as current.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StatusOptions {
    /// How old a source's latest snapshot may be. By default it is 26 hours.
    pub max_age: Option<SignedDuration>,
}

pub(crate) fn status(context: &Context, options: &StatusOptions) -> Result<Status> {
    let store = Stores::new(context).main_if_any()?;
    let runs = Runs::load(context)?;
    let host = host_for_reading(context)?;
    let state = store.as_ref().map(|store| store.state()).unwrap_or_default();
    let survey = StatusReader { context, state: &state, host: &host, runs: &runs };

    let max_age = options.max_age.unwrap_or(MAX_AGE);
    let sources: Vec<SourceStatus> = context.config.sources.keys().map(|name| survey.source(name, max_age)).collect();
    let mut remotes = Vec::new();
    for name in context.config.remotes.keys() {
        remotes.push(survey.remote(name));
    }
    let store = StoreStatus {
        address: StoreSpec::main(context)?.address.to_string(),
        snapshots: state.all_snapshots().count() as u64,
        snapshot_bytes: state.all_snapshots().map(|(_, listing)| listing.bytes).fold(0, u64::saturating_add),
        used_bytes: match &store {
            Some(store) => store.space_used()?,
            None => 0,
        },
        format: store.as_ref().map(|store| store.format().number()),
        parity_percent: state.parity().percent(),
        last_verify: runs.last_verify,
    };
    Ok(Status {
        overdue: sources.iter().any(|source| source.overdue),
        sources,
        store,
        remotes,
        last_run: runs.last_run,
        checkpoint_failures: recent_failures(context),
        // A scheduler that cannot be asked does not cost the rest of the status.
        next_run: schedule::show(context).ok().and_then(|schedule| schedule.next_run),
    })
}

struct StatusReader<'a> {
    context: &'a Context,
    /// The main store's.
    state: &'a State,
    host: &'a Label,
    runs: &'a Runs,
}

impl StatusReader<'_> {
    fn source(&self, name: &Label, max_age: SignedDuration) -> SourceStatus {
        let context = self.context;
        let now = context.system.clock.now();
        let history = HistoryId { name: name.clone(), host: self.host.clone() };
        let snapshots = self.state.snapshots(&history);
        let latest = latest(snapshots);
        let recent = snapshots.iter().filter(|listing| now.duration_since(listing.created.timestamp()) < RECENT);
        let has_journal = Sources::new(context).get(name).and_then(|source| journal_of(context, &source).exists());
        SourceStatus {
            source: name.clone(),
            latest: latest.map(|listing| SnapshotInfo::new(&history, listing)),
            overdue: latest.is_none_or(|latest| is_overdue(latest, now, max_age)),
            recent_bytes: recent.map(|listing| listing.added_bytes).fold(0, u64::saturating_add),
            last_failure: self.runs.sources.get(name.as_str()).cloned(),
            unfinished_restore: has_journal.unwrap_or(false),
        }
    }

    fn remote(&self, name: &Label) -> RemoteStatus {
        let last_failure = self.runs.remotes.get(name.as_str()).cloned();
        let mut status = RemoteStatus { name: name.clone(), behind: None, error: None, last_failure };
        match Stores::new(self.context).remote(name) {
            Ok(remote) => {
                let theirs = remote.state();
                let ours = self.state.histories.keys().filter(|history| history.host == *self.host);
                status.behind = Some(ours.map(|history| pending(self.state, &theirs, history) as u64).sum());
            }
            Err(error) => status.error = Some(self.context.reword(error)),
        }
        status
    }
}
