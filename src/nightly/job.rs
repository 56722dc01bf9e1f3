//! One run of the job: snapshot, forget, verify and heal, push, collect, notify. One step's failure is reported and stops no
//! other, and retention runs only for a source that this run has saved, unless the disk is full.
//!
//! In an append-only store, a client leaves retention, repair and gc to the trusted machine.

use std::time::Duration;

use super::patience::Patience;
use super::task::{Run, Task};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{
    Absence, Context, RemoteConfig, Source, Sources, StoreSpec, Stores, host_for_writing, note_up_to_date, retention_of,
};
use crate::format::{HistoryId, Label};
use crate::maintain::{self, GcOptions, apply_retention, gc, gc_if_worthwhile};
use crate::ops::copy::{Tell, concerns_one_history, copy_config, copy_history};
use crate::ops::create::create_in;
use crate::ops::hooks;
use crate::ops::runs::Runs;
use crate::ops::saved_config::save_config;
use crate::ops::upkeep::open_for_repair;
use crate::os::{File, Lock};
use crate::report::{BackupReport, Collected, CopiedHistory, CreateReport, Event, Outcome, Pushed, Skipped, Step};
use crate::snapshot::{Retention, is_config_history};
use crate::store::Store;

/// What one run of the nightly job does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BackupOptions {
    /// Save and push only these. By default it is every source.
    pub sources: Vec<Label>,
    /// Keep trying a server that cannot be reached, for this long in all.
    pub wait_for_network: Duration,
}

/// It fails only if the job cannot begin. Every later failure is in the report.
pub(crate) fn backup_all(context: &Context, options: &BackupOptions, tell: Tell<'_>) -> Result<BackupReport> {
    let context = &unattended(context)?;
    if let Some(unknown) = options.sources.iter().find(|name| !context.config.sources.contains_key(name)) {
        return Err(Sources::new(context).not_found(unknown));
    }
    let is_chosen = |name: &&Label| options.sources.is_empty() || options.sources.contains(name);
    let sources = context.config.sources.keys().filter(is_chosen).collect();
    let _lock = lock_job(context)?;
    let mut job = Run {
        context,
        sources,
        patience: Patience::new(options.wait_for_network),
        tell,
        report: BackupReport::default(),
    };
    let stores = Stores::new(context);
    let open = |spec: StoreSpec| {
        job.patience.retry(context, &spec, || open_for_repair(&stores, &spec, || stores.main_for_writing()))
    };
    match StoreSpec::main(context).and_then(open) {
        Ok((store, config_was_lost)) => {
            job.heal_before_saving(&store, config_was_lost);
            job.run(&store);
        }
        Err(error) => {
            for name in job.sources.clone() {
                job.fail(Task::new(Step::Snapshot).of(name), error.clone());
            }
        }
    }
    if let Err(error) = job.note_run() {
        job.fail(Task::new(Step::NoteRun), error);
    }
    if let Err(error) = hooks::notify(context, &job.report) {
        job.fail(Task::new(Step::Notify), error);
    }
    Ok(job.report)
}

/// The job never prompts, even when it is started by hand, so that it behaves as it will at night.
pub(super) fn unattended(context: &Context) -> Result<Context> {
    if context.config.sources.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "there are no sources to back up").with_remedy(Remedy::AddSources));
    }
    Ok(Context { prompt: None, ..context.clone() })
}

/// No other run can start while the returned file is open.
fn lock_job(context: &Context) -> Result<File> {
    let state = &context.places.state;
    let dir = context.system.disk.make_private_dirs(state).at("lock", state)?;
    let file = dir.open_or_create("job.lock").at("lock", state)?;
    if !file.try_lock(Lock::Exclusive).at("lock", state)? {
        return Err(Error::new(ErrorKind::Busy, "another nightly job is still running").with_remedy(Remedy::SeeStatus));
    }
    Ok(file)
}

impl Run<'_> {
    fn run(&mut self, store: &Store) {
        let context = self.context;
        for name in self.sources.clone() {
            self.snapshot(store, name);
        }
        // Where no source could be saved, the config would only fail for the same reason, or have nothing to go with.
        if !self.report.backed_up.is_empty() {
            self.attempt(Task::new(Step::Config), || save_config(context, store));
        }
        for history in self.report.histories() {
            let forgotten = self.retain(store, None, &history, retention_of(context, &history.name));
            self.report.forgotten += forgotten;
        }
        // Damage is mended first, so that it stops neither a push nor gc.
        self.verify_and_heal(store);
        for (name, remote) in &context.config.remotes {
            self.push(store, name, remote);
        }
        if let Some(collected) = self.collect(store, None, || gc_if_worthwhile(store)) {
            self.report.gc = Some(collected);
        }
    }

    fn is_whole(&self) -> bool {
        self.sources.len() == self.context.config.sources.len()
    }

    /// Saves a source. If the disk is full, it makes room and tries once more.
    fn create(&mut self, store: &Store, source: &Source) -> Result<CreateReport> {
        let context = self.context;
        match create_in(context, store, source) {
            Err(error) if error.is_disk_full() => {}
            outcome => return outcome,
        }
        context.warn(Topic::Space, format!("there is no room for a snapshot of {}; making some", source.name));
        // No policy counts the time since the last snapshot, so none ages out a source that cannot be saved.
        let host = host_for_writing(context)?;
        for name in context.config.sources.keys() {
            let history = HistoryId { name: name.clone(), host: host.clone() };
            self.report.forgotten += self.retain(store, None, &history, retention_of(context, name));
        }
        self.report.gc =
            self.collect(store, None, || gc(store, GcOptions { now: true, ..GcOptions::default() }).map(Some));
        create_in(context, store, source)
    }

    fn snapshot(&mut self, store: &Store, name: &Label) {
        let context = self.context;
        let task = Task::new(Step::Snapshot).of(name);
        if let Err(error) = context.system.check_interrupt() {
            return self.fail(task, error);
        }
        let config = &context.config.sources[name];
        let created = match hooks::before(context, config) {
            // The source is loaded only now, since the hook may be what mounts its manifest or its exclude files.
            Ok(()) => Sources::new(context).get(name).and_then(|source| self.create(store, &source)),
            Err(error) => Err(error),
        };
        let after = hooks::after(context, config);
        match created {
            Ok(created) => {
                (self.tell)(Event::Saved(&created));
                self.report.backed_up.push(created);
            }
            Err(error) if error.kind() == ErrorKind::Guard => {
                let hint = error.hint().map(str::to_owned);
                let skipped = Skipped { source: name.clone(), reason: error.to_string(), hint };
                (self.tell)(Event::Skipped(&skipped));
                self.report.skipped.push(skipped);
            }
            Err(error) => self.fail(task, error),
        }
        if let Err(error) = after {
            self.fail(Task::new(Step::After).of(name), error);
        }
    }

    /// Returns how many snapshots were forgotten.
    fn retain(&mut self, store: &Store, remote: Option<&Label>, history: &HistoryId, policy: Option<Retention>) -> u64 {
        if store.role().is_client() {
            return 0;
        }
        let zone = self.context.zone.get();
        let task = Task::new(Step::Retention).of(&history.name).at(remote);
        let forgotten = self.attempt(task, || apply_retention(store, history, policy.as_ref(), zone));
        let snapshots = forgotten.map_or(0, |forgotten| forgotten.len() as u64);
        if snapshots > 0 {
            (self.tell)(Event::Forgot { remote, source: &history.name, snapshots });
        }
        snapshots
    }

    /// Sends each of this host's histories, those of sources that failed tonight too.
    fn push(&mut self, store: &Store, name: &Label, config: &RemoteConfig) {
        let context = self.context;
        let task = Task::new(Step::Push).at(Some(name));
        let stores = Stores::new(context);
        let Some(spec) = self.attempt(task, || StoreSpec::remote(context, name)) else { return };
        let patience = self.patience.clone();
        let open = || patience.retry(context, &spec, || open_for_repair(&stores, &spec, || stores.remote(name)));
        let Some(Some((remote, config_was_lost))) = self.attempt(task, || unless_away(context, name, config, open()))
        else {
            return;
        };
        let Some(host) = self.attempt(task, || host_for_writing(context)) else { return };
        if remote.is_same_store(store) {
            return;
        }
        if self.attempt(task, || remote.check_may_add()).is_none() {
            return;
        }
        if config_was_lost {
            context.warn(Topic::Damage, format!("the remote {name} had lost its config, which has been written again"));
        }
        self.check_and_heal_remote(name, &remote, store);
        let state = store.state();
        let (configs, mut histories): (Vec<_>, Vec<_>) = state
            .histories
            .keys()
            .filter(|history| history.host == host)
            .partition(|history| is_config_history(history));
        if !self.is_whole() {
            histories.retain(|history| self.sources.contains(&&history.name));
        }
        for history in histories {
            let push = || patience.retry(context, &spec, || push_history(context, store, &remote, history));
            let Some(copied) = self.attempt(task.of(&history.name), push) else {
                // `attempt` has just reported the failure. Unless it is this history's own, the rest would fail too.
                if self.report.failed.last().is_some_and(|failure| concerns_one_history(&failure.error)) {
                    continue;
                }
                return;
            };
            if !copied.snapshots.is_empty() {
                (self.tell)(Event::Copied { remote: name, from: store.address(), history: &copied });
                self.report.pushed.push(Pushed { copied, remote: name.clone() });
            }
            if self.report.histories().contains(history) {
                self.retain(&remote, Some(name), history, config.keep);
            }
        }
        for history in configs {
            let push = || patience.retry(context, &spec, || copy_config(context, store, &remote, history, None));
            self.attempt(task, push);
        }
        if self.is_whole() && self.report.failed.iter().all(|failure| failure.remote.as_ref() != Some(name)) {
            note_up_to_date(context, spec.removable);
        }
        self.collect(&remote, Some(name), || gc_if_worthwhile(&remote));
    }

    fn collect(
        &mut self,
        store: &Store,
        remote: Option<&Label>,
        gc: impl FnOnce() -> Result<Option<maintain::Collected>>,
    ) -> Option<Collected> {
        if store.role().is_client() {
            return None;
        }
        let collected = self.attempt(Task::new(Step::Gc).at(remote), gc).flatten()?;
        let collected = Collected::of(&collected);
        (self.tell)(Event::Collected { remote, collected: &collected });
        Some(collected)
    }

    /// Remembers the run, and the first failure of each source and remote, for the status.
    fn note_run(&self) -> Result<()> {
        let BackupReport { failed, skipped, .. } = &self.report;
        let outcome = |problem| Outcome { time: self.context.system.clock.now(), problem };
        let mut runs = Runs::load(self.context)?;
        // The failures go in backwards, so that the first of each source or remote is the one that stays.
        for failure in failed.iter().rev() {
            let problem = outcome(Some(failure.error.to_string()));
            if let Some(remote) = &failure.remote {
                runs.remotes.insert(remote.to_string(), problem);
            } else if let Some(source) = &failure.source {
                runs.sources.insert(source.to_string(), problem);
            }
        }
        for skip in skipped {
            runs.sources.insert(skip.source.to_string(), outcome(Some(skip.reason.clone())));
        }
        let first_failure = failed.first().map(|failure| failure.error.to_string());
        let problem = first_failure.or(skipped.first().map(|skip| skip.reason.clone()));
        // That some sources were saved does not make up for a whole run that failed.
        if self.is_whole() || problem.is_some() {
            runs.last_run = Some(outcome(problem));
        }
        runs.save(self.context)
    }
}

/// `None` for a removable remote that is away, and not yet overdue.
fn unless_away<T>(context: &Context, name: &Label, config: &RemoteConfig, opened: Result<T>) -> Result<Option<T>> {
    let Some(absence) = opened.as_ref().err().and_then(|error| Absence::of(context, config, error)) else {
        return opened.map(Some);
    };
    let words = absence.in_words(context);
    if absence.is_overdue {
        return Err(Error::new(ErrorKind::NotFound, format!("its disk {words}")).with_remedy(Remedy::AttachStore));
    }
    context.note(Topic::Store, format!("Skipped the remote {name}, which {words}."));
    Ok(None)
}

/// The job cannot be told to file a history under another host, so a conflict gets advice of its own.
fn push_history(context: &Context, from: &Store, to: &Store, history: &HistoryId) -> Result<CopiedHistory> {
    copy_history(context, from, to, history, None).map_err(|error| match error.kind() {
        ErrorKind::Conflict => error.with_hint(
            "nothing was changed; to start a history of its own, give this machine a new `host` in the config",
        ),
        _ => error,
    })
}
