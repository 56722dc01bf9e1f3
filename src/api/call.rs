//! Every verb, with the progress, the notices and the cancellation of the one who calls it.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::client::Client;
use super::open_snapshot::OpenSnapshot;
use super::options::{
    BackupOptions, CopyOptions, CreateOptions, CreateTarget, DiffOptions, EditOptions, ExcludeOptions, ExtractOptions,
    ForgetOptions, GcOptions, HistoryOptions, ImportFrom, ImportOptions, InitOptions, KeySource, ListOptions,
    RemoteOptions, RepairOptions, RestoreOptions, RewriteOptions, RotateOptions, ScheduleOptions, SourceChanges,
    SourceOptions, StatusOptions, StreamFrom, TimelineOptions, UndoOptions, UpgradeOptions, VerifyOptions,
};
use super::runner;
use crate::base::error::Result;
use crate::base::notice::Notice;
use crate::config::{Context, Subject, host_for_reading};
use crate::format::Label;
use crate::os::{CancelToken, Progress, System};
use crate::report::{
    AddedKey, AddedRemote, BackupReport, Change, CheckReport, CopyReport, CreatePreview, CreateReport, Diff, Event,
    Explanation, ExtractReport, ForgetReport, GcReport, History, InitReport, KeyInfo, RemoteInfo, Removed,
    RepairReport, RestoreReport, RewriteReport, RotateReport, Schedule, ScheduleRemoved, SeveralCreated, SnapshotInfo,
    SnapshotList, SourceInfo, SourceTimeline, Status, UnforgetReport, UpgradeReport, VerifyReport,
};
use crate::snapshot::{Selector, SourceRef};
use crate::{checkpoints, nightly, ops};

/// The verbs, with progress, notices and cancellation that belong to this caller alone.
///
/// Get one from [`Client::call`]. Each verb blocks until it is done, and runs on threads of its own, from which it
/// calls the callbacks. One that succeeds may still have gaps, which its report names.
///
/// A create, an import, a restore, an undo or a forget that fails has changed nothing, unless its error is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown). The verbs that work in steps, such as a push, gc or a repair,
/// keep the steps that they have finished.
#[derive(Clone)]
pub struct Call {
    client: Client,
    pub(super) subject: Subject,
    system: System,
    pub(super) on_event: Arc<dyn Fn(Event<'_>) + Send + Sync>,
}

impl Client {
    /// Begins a call.
    pub fn call(&self) -> Call {
        Call { client: self.clone(), subject: Subject::Sources, system: System::real(), on_event: Arc::new(|_| {}) }
    }
}

/// # Following and stopping a call
impl Call {
    /// Reports progress.
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.system.progress = progress;
        self
    }

    /// Stops and rolls back when this token is cancelled.
    pub fn with_cancel(mut self, token: CancelToken) -> Self {
        self.system.interrupt = token;
        self
    }

    /// Hears this call's notices, in place of the client's listener.
    pub fn on_notice(mut self, listener: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.client = self.client.on_notice(listener);
        self
    }

    /// Hears each step of the nightly job, a push or a pull as it ends.
    pub fn on_event(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.on_event = Arc::new(listener);
        self
    }

    pub(crate) fn run<T: Send>(&self, work: impl FnOnce(&Context) -> Result<T> + Send) -> Result<T> {
        let context = Context { subject: self.subject.clone(), ..self.client.context(self.system.clone())? };
        runner::run(&context, || work(&context))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("client", &self.client).finish_non_exhaustive()
    }
}

/// # Saving and restoring
impl Call {
    /// Saves a source or a directory as a new snapshot, all or nothing. It never changes what it saves.
    ///
    /// The default store is made on first use. See [`CreateReport::is_complete`] for whether all was saved.
    pub fn create(&self, target: &CreateTarget, options: &CreateOptions) -> Result<CreateReport> {
        self.run(|context| ops::create::create(context, target, options))
    }

    /// Saves several targets, each as a snapshot of its own. One that fails is in the report, and stops no other.
    pub fn create_several(&self, targets: &[CreateTarget], options: &CreateOptions) -> Result<SeveralCreated> {
        self.run(|context| ops::create::create_several(context, targets, options))
    }

    /// Saves a stream as a snapshot with one file, under a name that is no source's. No byte of it passes through a
    /// temporary file.
    pub fn create_from_stream(
        &self,
        source: &SourceRef,
        file_name: &str,
        from: StreamFrom<'_>,
        options: &CreateOptions,
    ) -> Result<CreateReport> {
        self.run(|context| ops::create::create_from_stream(context, source, file_name, from, options))
    }

    /// Says what [`create`](Self::create) would save and leave out, and fails where that would be refused.
    pub fn preview_create(&self, target: &CreateTarget, options: &CreateOptions) -> Result<CreatePreview> {
        self.run(|context| ops::create::preview(context, target, options))
    }

    /// Makes the next snapshot of a source from a tar archive, or from an old backup's directory.
    pub fn import(&self, source: &SourceRef, from: ImportFrom<'_>, options: &ImportOptions) -> Result<CreateReport> {
        self.run(|context| ops::create::import(context, source, from, options))
    }

    /// Puts a snapshot back in place, all or nothing, after taking a safety snapshot of what that displaces.
    ///
    /// `approve` sees the plan while the root is locked, unless it is a dry run. An error from it ends the call with
    /// nothing changed; pass `|_| Ok(())` to go ahead. A database that any program has open, this one included,
    /// makes it fail as [`Busy`](crate::ErrorKind::Busy).
    pub fn restore(
        &self,
        source: &SourceRef,
        selector: &Selector,
        options: &RestoreOptions,
        mut approve: impl FnMut(&RestoreReport) -> Result<()> + Send,
    ) -> Result<RestoreReport> {
        self.run(|context| match context.project() {
            Some(project) => checkpoints::restore(context, project, selector, options, &mut approve),
            None => ops::restore::restore(context, source, selector, options, &mut approve),
        })
    }

    /// Takes back a restore in place. It is a restore itself, so a second undo redoes the first. In a project, each
    /// undo first takes back one more of a run of rewinds.
    pub fn undo(
        &self,
        source: &SourceRef,
        options: &UndoOptions,
        mut approve: impl FnMut(&RestoreReport) -> Result<()> + Send,
    ) -> Result<RestoreReport> {
        self.run(|context| match context.project() {
            Some(project) => checkpoints::undo(context, project, options, &mut approve),
            None => ops::restore::undo(context, source, options, &mut approve),
        })
    }

    /// Restores a snapshot into a directory, overwriting nothing.
    pub fn restore_to(
        &self,
        source: &SourceRef,
        selector: &Selector,
        to: &Path,
        options: &ExtractOptions,
    ) -> Result<ExtractReport> {
        self.run(|context| ops::restore::restore_to(context, source, selector, to, options))
    }
}

/// # Looking at snapshots
///
/// `list` of one source, `open` and `diff` first roll back any interrupted restore of it, if they can. Otherwise these
/// change neither a root nor a store.
impl Call {
    /// The snapshots in the store. A source that has not been saved yet has an empty list.
    pub fn list(&self, options: &ListOptions) -> Result<SnapshotList> {
        self.run(|context| ops::list::list(context, options))
    }

    /// A source's snapshots, with how many files each added, changed and removed.
    pub fn source_timeline(&self, source: &SourceRef, options: &TimelineOptions) -> Result<SourceTimeline> {
        self.run(|context| ops::timeline::source_timeline(context, source, options))
    }

    /// Opens a snapshot, to list its entries, read its files or export it.
    pub fn open(&self, source: &SourceRef, selector: &Selector) -> Result<OpenSnapshot> {
        self.run(|context| OpenSnapshot::open(context, source, selector))
    }

    /// Compares a snapshot with the live root, or with another snapshot.
    pub fn diff(&self, source: &SourceRef, options: &DiffOptions) -> Result<Diff> {
        let mut changes = Vec::new();
        let sides = self.diff_each(source, options, |change| {
            changes.push(change);
            Ok(())
        })?;
        Ok(Diff { changes, ..sides })
    }

    /// As [`diff`](Self::diff), but hands each change to `visit` and keeps none. An error from it ends the call.
    pub fn diff_each(
        &self,
        source: &SourceRef,
        options: &DiffOptions,
        mut visit: impl FnMut(Change) -> Result<()> + Send,
    ) -> Result<Diff> {
        self.run(|context| ops::diff::diff(context, source, options, &mut visit))
    }

    /// The snapshots in which a file or a directory changed.
    pub fn history(&self, source: &SourceRef, path: &Path) -> Result<History> {
        self.history_with(source, path, &HistoryOptions::default())
    }

    /// The same, and each safety snapshot that holds a version of it which no other snapshot has.
    pub fn history_with_safety(&self, source: &SourceRef, path: &Path) -> Result<History> {
        self.history_with(source, path, &HistoryOptions { safety: true, patch: false })
    }

    /// As [`history`](Self::history), with options.
    pub fn history_with(&self, source: &SourceRef, path: &Path, options: &HistoryOptions) -> Result<History> {
        self.run(|context| ops::history::history(context, source, path, options))
    }
}

/// # Upkeep
impl Call {
    /// Takes snapshots off the list. Their space is freed by [`gc`](Self::gc).
    ///
    /// A bare name never means another host's history here. `approve` is as for [`restore`](Self::restore).
    pub fn forget(
        &self,
        source: &SourceRef,
        options: &ForgetOptions,
        mut approve: impl FnMut(&ForgetReport) -> Result<()> + Send,
    ) -> Result<ForgetReport> {
        self.run(|context| ops::forget::forget(context, source, options, &mut approve))
    }

    /// Lists forgotten snapshots again, which works until gc has taken them. Without selectors, all of the source's.
    pub fn unforget(&self, source: &SourceRef, selectors: &[Selector]) -> Result<UnforgetReport> {
        self.run(|context| ops::unforget::unforget(context, source, selectors))
    }

    /// Changes a snapshot's name, message or tags. Its id stays.
    pub fn edit(&self, source: &SourceRef, selector: &Selector, options: &EditOptions) -> Result<SnapshotInfo> {
        self.run(|context| ops::edit::edit(context, source, selector, options))
    }

    /// Takes paths out of all of a source's snapshots, all or nothing. Those keep their versions and names, and get
    /// new ids. The bytes go with a full [`gc`](Self::gc). `approve` is asked only if some snapshot would change.
    pub fn rewrite(
        &self,
        source: &SourceRef,
        options: &RewriteOptions,
        mut approve: impl FnMut(&RewriteReport) -> Result<()> + Send,
    ) -> Result<RewriteReport> {
        self.run(|context| ops::rewrite::rewrite(context, source, options, &mut approve))
    }

    /// Frees the space that no snapshot needs. It takes no lock, and is safe beside any other verb.
    ///
    /// [On checkpoints](Self::on_checkpoints), it first forgets those that are too old or over the budget.
    pub fn gc(&self, options: &GcOptions) -> Result<GcReport> {
        self.run(|context| {
            if context.is_about_checkpoints() {
                checkpoints::thin(context, options)
            } else {
                ops::upkeep::gc(context, options)
            }
        })
    }

    /// Checks the store. Damage is a finding and not an error: see [`VerifyReport::error`].
    pub fn verify(&self, options: &VerifyOptions) -> Result<VerifyReport> {
        self.run(|context| ops::upkeep::verify(context, options))
    }

    /// Mends what can be mended of a damaged store.
    pub fn repair(&self, options: &RepairOptions) -> Result<RepairReport> {
        self.run(|context| ops::upkeep::repair(context, options))
    }

    /// Copies snapshots to a remote. A failure that concerns one history is in the report, and stops no other.
    pub fn push(&self, remote: &Label, options: &CopyOptions) -> Result<CopyReport> {
        self.run(|context| ops::copy::push(context, remote, options, &*self.on_event))
    }

    /// Copies snapshots from a remote, as [`push`](Self::push) does to one.
    pub fn pull(&self, remote: &Label, options: &CopyOptions) -> Result<CopyReport> {
        self.run(|context| ops::copy::pull(context, remote, options, &*self.on_event))
    }
}

/// # The nightly job
impl Call {
    /// Saves every source between its hooks, and the config, applies retention, verifies a sample and mends any damage, pushes, runs gc
    /// if enough is dead, and runs the `on_success` or `on_failure` hook. It never prompts. A step that fails is in the
    /// report, and so is a cancellation once the job has begun.
    pub fn backup_all(&self) -> Result<BackupReport> {
        self.backup(&BackupOptions::default())
    }

    /// As [`backup_all`](Self::backup_all), with options.
    pub fn backup(&self, options: &BackupOptions) -> Result<BackupReport> {
        self.run(|context| nightly::backup_all(context, options, &*self.on_event))
    }

    /// Tries whether each store, root and hook of the job can be reached, and saves nothing.
    pub fn check_backup_all(&self) -> Result<CheckReport> {
        self.run(nightly::trial)
    }

    /// How current each source and remote is.
    pub fn status(&self, options: &StatusOptions) -> Result<Status> {
        self.run(|context| nightly::status(context, options))
    }

    /// Has cron, systemd or launchd run the job every day, with the client's settings. It needs
    /// [`Client::with_snapkeep_program`].
    pub fn install_schedule(&self, options: &ScheduleOptions) -> Result<Schedule> {
        self.run(|context| nightly::schedule::install(context, options))
    }

    /// The schedule as the scheduler has it now.
    pub fn schedule(&self) -> Result<Schedule> {
        self.run(nightly::schedule::show)
    }

    /// Stops the daily run.
    pub fn remove_schedule(&self) -> Result<ScheduleRemoved> {
        self.run(nightly::schedule::remove)
    }
}

/// # Sources, stores and keys
impl Call {
    /// The label under which this machine's snapshots are filed.
    pub fn host(&self) -> Result<Label> {
        self.run(host_for_reading)
    }

    /// Adds a source to the config. Adding the same one again changes nothing.
    ///
    /// By default, a source that has a built-in profile's name gets that profile and its usual root.
    pub fn add_source(&self, name: &Label, options: &SourceOptions) -> Result<SourceInfo> {
        self.run(|context| ops::sources::add_source(context, name, options))
    }

    /// Adds every known agent that is installed here and is no source yet, each with its profile.
    pub fn detect_sources(&self, excludes: &ExcludeOptions) -> Result<Vec<SourceInfo>> {
        self.run(|context| ops::sources::detect_sources(context, excludes))
    }

    /// The sources of the config.
    pub fn sources(&self) -> Result<Vec<SourceInfo>> {
        self.run(|context| Ok(ops::sources::list_sources(context)))
    }

    /// Changes a source in the config. Nothing is saved unless the source can be loaded afterwards.
    pub fn edit_source(&self, name: &Label, changes: &SourceChanges) -> Result<SourceInfo> {
        self.run(|context| ops::source_edit::edit_source(context, name, changes))
    }

    /// Takes a source out of the config. Its snapshots stay.
    pub fn remove_source(&self, name: &Label) -> Result<Removed> {
        self.run(|context| ops::sources::remove_source(context, name))
    }

    /// Says whether a source keeps a path, which need not exist, and by which rule. Without a path, it explains the
    /// top of the root and all that is left out.
    pub fn explain(&self, name: &Label, path: Option<&Path>) -> Result<Vec<Explanation>> {
        self.run(|context| ops::explain::explain(context, name, path))
    }

    /// Makes the main store.
    pub fn init(&self, options: &InitOptions) -> Result<InitReport> {
        self.run(|context| ops::stores::init(context, options))
    }

    /// Takes the main store to format 2 in place, or sets the parity of one that has that format. `approve` sees which
    /// other hosts have used the store, unless it is a dry run.
    pub fn upgrade(
        &self,
        options: &UpgradeOptions,
        mut approve: impl FnMut(&UpgradeReport) -> Result<()> + Send,
    ) -> Result<UpgradeReport> {
        self.run(|context| ops::upgrade::upgrade(context, options, &mut approve))
    }

    /// Joins or makes the store at an address, with the client's key, and saves it in the config as a remote.
    pub fn add_remote(&self, name: &Label, address: impl AsRef<OsStr>, options: &RemoteOptions) -> Result<AddedRemote> {
        let address = address.as_ref();
        self.run(|context| ops::stores::add_remote(context, name, address, options))
    }

    /// The remotes of the config.
    pub fn remotes(&self) -> Result<Vec<RemoteInfo>> {
        self.run(|context| Ok(ops::stores::list_remotes(context)))
    }

    /// Takes a remote out of the config. Its store and its key file stay.
    pub fn remove_remote(&self, name: &Label) -> Result<Removed> {
        self.run(|context| ops::stores::remove_remote(context, name))
    }

    /// Lets another key file, which is made if it is absent, or another password open the main store. With `None`,
    /// the client's prompt asks for a password.
    pub fn add_key(&self, new: Option<KeySource>) -> Result<AddedKey> {
        self.run(|context| ops::keys::add_key(context, new))
    }

    /// The keys that open the main store.
    pub fn keys(&self) -> Result<Vec<KeyInfo>> {
        self.run(ops::keys::list_keys)
    }

    /// Removes the key whose id starts like this. The last one always stays.
    pub fn remove_key(&self, id: &str) -> Result<Removed> {
        self.run(|context| ops::keys::remove_key(context, id))
    }

    /// Replaces the main store's master key, and seals every snapshot again under the new one. It is refused while
    /// any key is neither kept nor dropped.
    pub fn rotate_key(&self, options: &RotateOptions) -> Result<RotateReport> {
        self.run(|context| ops::rotate::rotate(context, options))
    }
}
