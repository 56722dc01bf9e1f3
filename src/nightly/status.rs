//! How current each source and remote is. The store itself says what has been saved, never the job's own notes.

use jiff::SignedDuration;

use super::schedule;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::{count, escape};
use crate::checkpoints::recent_failures;
use crate::config::{Absence, Context, Source, Sources, StoreSpec, Stores, host_for_reading};
use crate::format::store::State;
use crate::format::{HistoryId, Label};
use crate::maintain::find_lost_packs;
use crate::ops::explain::undeclared_paths;
use crate::ops::list::{MAX_AGE, is_overdue};
use crate::ops::live::{journal_of, missing_root, open_each_root};
use crate::ops::runs::Runs;
use crate::report::{RemoteStatus, SnapshotInfo, SourceStatus, Status, StoreStatus};
use crate::snapshot::{is_config_history, latest};
use crate::store::Store;
use crate::transfer::pending;

/// How far back a source's growth is added up.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What counts as current.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StatusOptions {
    /// How old a source's latest snapshot may be. By default it is 26 hours.
    pub max_age: Option<SignedDuration>,
    /// Also look for the roots that are reached through a command, and see whether each store has all its packs.
    pub check: bool,
    /// Leave the remotes out, so that no server is waited for.
    pub skip_remotes: bool,
}

pub(crate) fn status(context: &Context, options: &StatusOptions) -> Result<Status> {
    let store = Stores::new(context).main_if_any()?;
    let runs = Runs::load(context)?;
    let host = host_for_reading(context)?;
    let state = store.as_ref().map(|store| store.state()).unwrap_or_default();
    let survey = StatusReader { context, state: &state, host: &host, runs: &runs, check: options.check };

    let max_age = options.max_age.unwrap_or(MAX_AGE);
    let sources: Vec<SourceStatus> = context.config.sources.keys().map(|name| survey.source(name, max_age)).collect();
    let mut remotes = Vec::new();
    if !options.skip_remotes {
        for name in context.config.remotes.keys() {
            remotes.push(survey.remote(name));
        }
    }
    let damage = store.as_ref().map(|store| damage_of(store, options.check)).transpose()?.flatten();
    let damage = damage.or(runs.last_verify.clone().and_then(|verify| verify.problem));
    let listed = || state.all_snapshots().filter(|(history, _)| !is_config_history(history));
    let store = StoreStatus {
        address: StoreSpec::main(context)?.address.to_string(),
        snapshots: listed().count() as u64,
        snapshot_bytes: listed().map(|(_, listing)| listing.bytes).fold(0, u64::saturating_add),
        used_bytes: match &store {
            Some(store) => store.space_used()?,
            None => 0,
        },
        format: store.as_ref().map(|store| store.format().number()),
        parity_percent: state.parity().percent(),
        last_verify: runs.last_verify,
        damage,
        findings: store.as_ref().map_or(0, |store| store.log().findings.len() as u64),
    };
    let mut status = Status {
        problems: Vec::new(),
        overdue: sources.iter().any(|source| source.overdue),
        sources,
        store,
        remotes,
        last_run: runs.last_run,
        checkpoint_failures: recent_failures(context),
        // A scheduler that cannot be asked does not cost the rest of the status.
        next_run: schedule::show(context).ok().and_then(|schedule| schedule.next_run),
    };
    status.problems = problems(&status);
    Ok(status)
}

/// The damage that a store's own log tells of or, if it is to `look`, that a listing of its packs shows.
fn damage_of(store: &Store, look: bool) -> Result<Option<String>> {
    if let Some(number) = store.log().lost.first() {
        return Ok(Some(format!("log entry {number} is lost")));
    }
    let damaged = store.state().packs.values().filter(|pack| pack.damaged).count();
    if damaged > 0 {
        return Ok(Some(format!("{} marked as damaged", count(damaged, "pack"))));
    }
    let lost = if look { find_lost_packs(store)?.len() } else { 0 };
    Ok((lost > 0).then(|| format!("{} lost", count(lost, "pack"))))
}

fn problems(status: &Status) -> Vec<String> {
    let mut problems = Vec::new();
    if status.sources.is_empty() {
        problems.push("there are no sources".to_owned());
    }
    for SourceStatus { source, overdue, error, .. } in &status.sources {
        if *overdue {
            problems.push(format!("{source} is overdue"));
        }
        problems.extend(error.as_ref().map(|error| format!("{source} cannot be saved: {error}")));
    }
    for RemoteStatus { name, behind, error, damage, away, overdue, findings, .. } in &status.remotes {
        problems.extend(away.as_ref().filter(|_| *overdue).map(|away| format!("the remote {name} {away}")));
        if *findings > 0 {
            problems.push(format!("the remote {name} has {} to review", count(*findings, "change")));
        }
        problems.extend(error.as_ref().map(|error| format!("the remote {name} cannot be opened: {error}")));
        if let Some(behind @ 1..) = behind {
            problems.push(format!("the remote {name} is {} behind", count(*behind, "snapshot")));
        }
        problems.extend(
            damage.as_ref().map(|damage| format!("the remote {name} has unrepaired damage: {}", escape(damage))),
        );
    }
    if let Some(problem) = status.last_run.as_ref().and_then(|run| run.problem.as_ref()) {
        problems.push(format!("the last run failed: {}", escape(problem)));
    }
    problems.extend(
        status.store.damage.as_ref().map(|damage| format!("the store has unrepaired damage: {}", escape(damage))),
    );
    if status.store.findings > 0 {
        problems.push(format!("the store has {} to review", count(status.store.findings, "change")));
    }
    problems
}

struct StatusReader<'a> {
    context: &'a Context,
    /// The main store's.
    state: &'a State,
    host: &'a Label,
    runs: &'a Runs,
    check: bool,
}

impl StatusReader<'_> {
    fn source(&self, name: &Label, max_age: SignedDuration) -> SourceStatus {
        let context = self.context;
        let now = context.system.clock.now();
        let history = HistoryId { name: name.clone(), host: self.host.clone() };
        let snapshots = self.state.snapshots(&history);
        let latest = latest(snapshots);
        let recent = snapshots.iter().filter(|listing| now.duration_since(listing.created.timestamp()) < RECENT);
        let source = Sources::new(context).get(name);
        let has_journal = |root| journal_of(context, root).exists().unwrap_or(false);
        let unfinished_restore = source.as_ref().is_ok_and(|source| source.each_root().any(has_journal));
        let (undeclared, error) = match source.and_then(|source| self.look_at(&source)) {
            Ok(undeclared) => (undeclared, None),
            Err(error) => (Vec::new(), Some(context.reword(error))),
        };
        SourceStatus {
            source: name.clone(),
            latest: latest.map(|listing| SnapshotInfo::new(&history, listing)),
            overdue: latest.is_none_or(|latest| is_overdue(latest, now, max_age)),
            recent_bytes: recent.map(|listing| listing.added_bytes).fold(0, u64::saturating_add),
            last_failure: self.runs.sources.get(name.as_str()).cloned(),
            unfinished_restore,
            undeclared,
            error,
        }
    }

    /// Fails if a root has vanished, and otherwise gives the paths that are left out as undeclared.
    fn look_at(&self, source: &Source) -> Result<Vec<RelPath>> {
        // A `before` command may be what mounts the root or starts its sandbox.
        if source.config.before.is_some() || (source.via.is_some() && !self.check) {
            return Ok(Vec::new());
        }
        let roots = open_each_root(self.context, source)?;
        for live in &roots {
            if source.declaration_of(live.source).is_none() && !live.exists()? {
                return Err(missing_root(live.source));
            }
        }
        undeclared_paths(&roots[0])
    }

    fn remote(&self, name: &Label) -> RemoteStatus {
        let last_failure = self.runs.remotes.get(name.as_str()).cloned();
        let mut status = RemoteStatus {
            name: name.clone(),
            behind: None,
            error: None,
            damage: None,
            away: None,
            overdue: false,
            findings: 0,
            last_failure,
        };
        match Stores::new(self.context).remote(name) {
            Ok(remote) => {
                status.findings = remote.log().findings.len() as u64;
                let theirs = remote.state();
                let ours = self
                    .state
                    .histories
                    .keys()
                    .filter(|history| history.host == *self.host && !is_config_history(history));
                status.behind = Some(ours.map(|history| pending(self.state, &theirs, history) as u64).sum());
                match damage_of(&remote, self.check) {
                    Ok(damage) => status.damage = damage,
                    Err(error) => status.error = Some(self.context.reword(error)),
                }
            }
            Err(error) => match Absence::of(self.context, &self.context.config.remotes[name], &error) {
                Some(absence) => {
                    status.away = Some(absence.in_words(self.context));
                    status.overdue = absence.is_overdue;
                }
                None => status.error = Some(self.context.reword(error)),
            },
        }
        status
    }
}
