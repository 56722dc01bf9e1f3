//! `backup-all`: snapshot, forget, push, collect, verify. One step's failure is reported and stops no other,
//! and retention runs only for a source that this run has saved.

use jiff::SignedDuration;
use serde::Serialize;

use super::hooks;
use super::runs::{Outcome, Runs};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::config::{Machine, Open, RemoteConfig};
use crate::format::{Label, SourceId};
use crate::maintain::{Collected, Verified, apply_retention, check_packs_exist, gc_if_worthwhile, verify_share};
use crate::ops::{CreateOptions, Created};
use crate::os::{File, Lock};
use crate::snapshot::Retention;
use crate::store::Store;
use crate::transfer::{Sent, send};

/// The time in which the samples add up to the whole store.
const VERIFY_PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);
/// The least and the most of the store that one run reads.
const VERIFY_SHARES: (f64, f64) = (1.0 / 30.0, 1.0 / 4.0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Snapshot,
    After,
    Retention,
    Push,
    Gc,
    Verify,
    /// Noting the run in the state directory.
    NoteRun,
    Notify,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Failed {
    /// `None` for a step that is about a whole store.
    pub source: Option<Label>,
    pub remote: Option<Label>,
    pub step: Step,
    pub error: Error,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Skipped {
    pub source: Label,
    pub reason: String,
}

#[derive(Default)]
pub(crate) struct Report {
    pub backed_up: Vec<Created>,
    pub failed: Vec<Failed>,
    pub skipped: Vec<Skipped>,
    /// Each with its remote.
    pub pushed: Vec<(Label, Sent)>,
    /// These three are about the main store.
    pub forgotten: usize,
    pub collected: Option<Collected>,
    pub verified: Option<Verified>,
}

/// What has just happened. A remote's name stands where it was not in the main store.
pub(crate) enum Event<'a> {
    Saved(&'a Created),
    Failed(&'a Failed),
    Skipped(&'a Skipped, Option<&'a str>),
    Forgot(Option<&'a Label>, &'a Label, usize),
    Pushed(&'a Label, &'a Sent),
    Collected(Option<&'a Label>, &'a Collected),
    Verified(&'a Verified),
}

/// One run. No other can start while it lives.
pub(crate) struct Job<'a> {
    machine: &'a Machine,
    tell: &'a dyn Fn(Event<'_>),
    pub report: Report,
    _lock: File,
}

impl<'a> Job<'a> {
    pub fn begin(machine: &'a Machine, tell: &'a dyn Fn(Event<'_>)) -> Result<Self> {
        let state = &machine.places.state;
        let dir = machine.system.disk.make_dirs(state, 0o700);
        let lock = dir.and_then(|dir| dir.open_or_create("job.lock")).at("lock", state)?;
        if !lock.try_lock(Lock::Exclusive).at("lock", state)? {
            return Err(Error::new(ErrorKind::Busy, "another `snapkeep backup-all` is still running")
                .with_remedy(Remedy::SeeStatus));
        }
        Ok(Self { machine, tell, report: Report::default(), _lock: lock })
    }

    /// Every failure ends up in the report. After an interrupt, no further step begins.
    pub fn run(&mut self) {
        let machine = self.machine;
        match machine.store(Open::ToWrite) {
            Ok(store) => self.run_in(&store),
            Err(error) => machine
                .config
                .sources
                .keys()
                .for_each(|name| self.fail(Step::Snapshot, Some(name), None, error.clone())),
        }
        let recorded = Runs::update(machine, |runs| self.record(runs));
        self.check(Step::NoteRun, None, None, recorded);
    }

    fn run_in(&mut self, store: &Store) {
        let config = &self.machine.config;
        config.sources.keys().for_each(|name| self.snapshot(store, name));
        for source in self.saved_sources() {
            let policy = self.machine.retention_of(&source.name);
            self.report.forgotten += self.retain(store, None, &source, policy.as_ref());
        }
        config.remotes.iter().for_each(|(name, remote)| self.push(store, name, remote));
        self.report.collected = self.collect(store, None);
        self.verify(store);
    }

    pub fn fail(&mut self, step: Step, source: Option<&Label>, remote: Option<&Label>, error: Error) {
        let failed = Failed { source: source.cloned(), remote: remote.cloned(), step, error };
        (self.tell)(Event::Failed(&failed));
        self.report.failed.push(failed);
    }

    fn check<T>(
        &mut self,
        step: Step,
        source: Option<&Label>,
        remote: Option<&Label>,
        outcome: Result<T>,
    ) -> Option<T> {
        outcome.map_err(|error| self.fail(step, source, remote, error)).ok()
    }

    /// Does a step unless the run has been interrupted, which is reported once.
    fn attempt<T>(
        &mut self,
        (step, source, remote): (Step, Option<&Label>, Option<&Label>),
        work: impl FnOnce() -> Result<T>,
    ) -> Option<T> {
        let go_on = self.machine.system.check_interrupt();
        if go_on.is_err() && self.report.failed.iter().any(|failed| failed.error.kind() == ErrorKind::Interrupted) {
            return None;
        }
        self.check(step, source, remote, go_on.and_then(|()| work()))
    }

    fn saved_sources(&self) -> Vec<SourceId> {
        self.report.backed_up.iter().map(|created| created.snapshot.source.clone()).collect()
    }

    fn snapshot(&mut self, store: &Store, name: &Label) {
        let machine = self.machine;
        let create = || machine.create(store, &machine.source(name)?, &CreateOptions::default());
        let (outcome, after) = match machine.system.check_interrupt() {
            Ok(()) => hooks::around(machine, &machine.config.sources[name], create),
            Err(error) => (Err(error), Ok(())),
        };
        match outcome {
            Ok(created) => {
                (self.tell)(Event::Saved(&created));
                self.report.backed_up.push(created);
            }
            Err(error) if error.kind() == ErrorKind::Guard => {
                let skipped = Skipped { source: name.clone(), reason: error.to_string() };
                (self.tell)(Event::Skipped(&skipped, error.hint()));
                self.report.skipped.push(skipped);
            }
            Err(error) => self.fail(Step::Snapshot, Some(name), None, error),
        }
        self.check(Step::After, Some(name), None, after);
    }

    /// Returns how many snapshots were forgotten.
    fn retain(
        &mut self,
        store: &Store,
        remote: Option<&Label>,
        source: &SourceId,
        policy: Option<&Retention>,
    ) -> usize {
        let zone = &self.machine.zone;
        let forget = || apply_retention(store, source, policy, zone);
        let forgotten = self.attempt((Step::Retention, Some(&source.name), remote), forget).map_or(0, |all| all.len());
        if forgotten > 0 {
            (self.tell)(Event::Forgot(remote, &source.name, forgotten));
        }
        forgotten
    }

    /// Sends each of this host's histories, those of sources that failed tonight too.
    fn push(&mut self, store: &Store, name: &Label, config: &RemoteConfig) {
        let machine = self.machine;
        let open = || Ok((machine.open_store(&machine.remote_spec(name)?)?, machine.host()?));
        let Some((remote, host)) = self.attempt((Step::Push, None, Some(name)), open) else { return };
        if remote.is(store) {
            return;
        }
        self.attempt((Step::Verify, None, Some(name)), || check_packs_exist(&remote));
        let saved = self.saved_sources();
        for source in store.state().histories.keys().filter(|source| source.host == host) {
            let push = || {
                send(store, &remote, source, None).map_err(|error| match error.kind() {
                    ErrorKind::Conflict => error.with_hint("nothing was changed; to start a history of its own, give this machine a new `host` in the config"),
                    _ => error,
                })
            };
            let Some(sent) = self.attempt((Step::Push, Some(&source.name), Some(name)), push) else {
                // Anything else is likely to befall the next history too, after as long a wait.
                match self.report.failed.last().map(|failed| failed.error.kind()) {
                    Some(ErrorKind::Conflict | ErrorKind::Refused | ErrorKind::Damaged) => continue,
                    _ => return,
                }
            };
            if !sent.snapshots.is_empty() {
                (self.tell)(Event::Pushed(name, &sent));
                self.report.pushed.push((name.clone(), sent));
            }
            if saved.contains(source) {
                self.retain(&remote, Some(name), source, config.keep.as_ref());
            }
        }
        self.collect(&remote, Some(name));
    }

    fn collect(&mut self, store: &Store, remote: Option<&Label>) -> Option<Collected> {
        let collected = self.attempt((Step::Gc, None, remote), || gc_if_worthwhile(store)).flatten();
        collected.inspect(|collected| (self.tell)(Event::Collected(remote, collected)))
    }

    fn verify(&mut self, store: &Store) {
        let (machine, now) = (self.machine, self.machine.system.clock.now());
        let sample = || {
            let runs = Runs::load(machine)?;
            let waited =
                runs.last_verify.map_or(0.0, |last| now.duration_since(last.time).div_duration_f64(VERIFY_PERIOD));
            let (start, share) = (runs.verified_up_to.rem_euclid(1.0), waited.clamp(VERIFY_SHARES.0, VERIFY_SHARES.1));
            let verified = verify_share(store, start, share)?;
            note_verify(machine, &verified, Some((start + share).fract()))?;
            Ok(verified)
        };
        if let Some(verified) = self.attempt((Step::Verify, None, None), sample) {
            (self.tell)(Event::Verified(&verified));
            self.check(Step::Verify, None, None, verified.damage().map_or(Ok(()), Err));
            self.report.verified = Some(verified);
        }
    }

    fn record(&self, runs: &mut Runs) {
        let Report { failed, skipped, .. } = &self.report;
        let outcome = |problem: Option<String>| Outcome { time: self.machine.system.clock.now(), problem };
        for Failed { source, remote, error, .. } in failed.iter().rev() {
            let place = remote.as_ref().map(|name| (&mut runs.remotes, name));
            if let Some((failures, name)) = place.or(source.as_ref().map(|name| (&mut runs.sources, name))) {
                failures.insert(name.to_string(), outcome(Some(error.to_string())));
            }
        }
        runs.sources.extend(skipped.iter().map(|one| (one.source.to_string(), outcome(Some(one.reason.clone())))));
        let problem = failed.first().map(|one| one.error.to_string()).or(skipped.first().map(|one| one.reason.clone()));
        runs.last_run = Some(outcome(problem));
    }
}

/// Remembers a verify for `status` and, if it was the job's own, where its sample ended.
pub(crate) fn note_verify(machine: &Machine, verified: &Verified, up_to: Option<f64>) -> Result<()> {
    Runs::update(machine, |runs| {
        let problem = verified.damage().map(|error| error.to_string());
        runs.last_verify = Some(Outcome { time: machine.system.clock.now(), problem });
        runs.verified_up_to = up_to.unwrap_or(runs.verified_up_to);
    })
}
