//! Committing without locks: create the next log entry if it is absent, or catch up and retry.
//!
//! A commit that fails with any kind but `OutcomeUnknown` has not landed and never will, so its files may be deleted.

use std::sync::Arc;

use tracing::debug;

use super::concerns::may_come_from_a_client;
use super::digest::only_adds;
use super::files::OpenedEntry;
use super::read::Log;
use super::replay::signed_bytes;
use super::send::Winner;
use super::view::{LogView, Step};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::Fields;
use crate::format::store::log::{SUMMARY_INTERVAL, entry_folder, entry_hash};
use crate::format::store::{ARRIVALS, Change, LogEntry, LogFile, State, StoreFormat, Summary};
use crate::store::role::Role;

/// How often work is retried after it was overtaken. Each retry may repeat a whole snapshot, so there are few.
const OVERTAKEN_RETRIES: u32 = 2;

impl Log {
    /// Commits the changes that `decide` makes for the current state, asking again whenever
    /// another writer was quicker. No changes means no entry. Returns the state afterwards.
    /// On a log with lost entries, the changes have to record the loss of each.
    pub fn commit(&self, mut decide: impl FnMut(&State) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        loop {
            self.refresh()?;
            let view = self.view();
            view.check_features_for_writing()?;
            let role = self.storage().gate.role();
            role.check_may_add(&self.storage().address)?;
            let changes = match decide(&view.state) {
                Ok(changes) => changes,
                Err(error) => {
                    // A lost entry makes the state incomplete, which is the likely cause, so that is reported first.
                    view.refuse_lost_entries(&[])?;
                    return Err(error);
                }
            };
            let is_summary_due = (view.head + 1).is_multiple_of(SUMMARY_INTERVAL);
            if view.is_digest && (is_summary_due || changes.is_empty() || !changes.iter().all(only_adds)) {
                self.refresh_in_full()?;
                continue;
            }
            view.refuse_lost_entries(&changes)?;
            if changes.is_empty() {
                return Ok(view.state);
            }
            refuse_fenced(&view.state, &changes)?;
            // The first entry is the one that makes a new store append-only.
            if role.is_client() && view.head > 0 && !may_come_from_a_client(&changes, &view.state, view.head + 1) {
                role.check_may_remove(&self.storage().address)?;
            }
            self.storage().gate.admit()?;
            if let Some(state) = self.try_to_append(view, changes, &role)? {
                return Ok(state);
            }
            self.storage().system.check_interrupt()?;
        }
    }

    /// Writes the entry that follows `view`. Returns a state that has its changes, or `None` if they have to be
    /// decided again.
    fn try_to_append(&self, mut view: LogView, changes: Vec<Change>, role: &Role) -> Result<Option<Arc<State>>> {
        let number = view.head + 1;
        let (mut entry, format) = self.next_entry(&view, changes);
        if *role == Role::Trusted {
            if entry.fields.get(&State::FLOOR).unwrap_or(0) > view.state.floor() {
                entry.fields.set(&ARRIVALS, &view.arrivals_of_listed());
            }
            self.sign(number, &mut entry)?;
        }
        let file = self.files().seal_entry(number, &entry, format)?;
        if view.head > 0 && entry_folder(number) != entry_folder(view.head) {
            // The entry before may be another writer's and not durable yet. Usually the sync of our own entry's folder
            // covers it, but this one is the first in a new folder.
            self.storage().backend.sync(&entry_folder(view.head))?;
        }
        let sent = if *role == Role::SingleWriter { self.send_in_turn(&view, &file) } else { self.send(number, &file) };
        let is_in_doubt = sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown);
        if !is_in_doubt && self.is_void(number)? {
            debug!(number, "gc has raised the floor past this log entry");
            return outcome_in(self.state(), &entry.changes);
        }
        if sent? == Winner::Another {
            debug!(number, "another writer took the log entry first; deciding again");
            return Ok(None);
        }
        debug!(number, changes = entry.changes.len(), "committed a log entry");
        self.files().cache(LogFile::entry(number), &file);
        view.advance([(number, Step::Entry(OpenedEntry { entry, hash: entry_hash(&file), format }))]);
        // The commit stands whatever becomes of these files, and a verify reports a copy that is lacking.
        if format == StoreFormat::Two
            && let Err(error) = self.write_companions(&view, &file)
        {
            debug!(number, %error, "cannot store the entry's copy or its summary");
        }
        let state = view.state.clone();
        self.save_pin(&view);
        self.adopt(view);
        Ok(Some(state))
    }

    pub(super) fn sign(&self, number: u64, entry: &mut LogEntry) -> Result<()> {
        let signature = self.storage().machine.sign(&signed_bytes(&self.storage().sealer.store_id, number, entry))?;
        entry.fields.set(&LogEntry::SIGNATURE, &signature.into());
        Ok(())
    }

    pub(super) fn next_entry(&self, view: &LogView, changes: Vec<Change>) -> (LogEntry, StoreFormat) {
        let mut store_fields = view.state.fields.clone();
        let mut records_a_loss = false;
        for change in &changes {
            match change {
                Change::SetOnStore(assignment) => store_fields.assign(assignment),
                Change::RecordLoss(_) => records_a_loss = true,
                _ => {}
            }
        }
        let format = if store_fields.get(&State::UPGRADED_AT).is_some() { StoreFormat::Two } else { view.format };
        let mut fields = Fields::default();
        if let Some(features) = store_fields.get(&State::NEEDED_TO_READ) {
            fields.set(&State::NEEDED_TO_READ, &features);
        }
        if let Some(floor) = store_fields.get(&State::FLOOR) {
            fields.set(&State::FLOOR, &floor);
        }
        let is_due = format == StoreFormat::One && (view.head + 1).is_multiple_of(SUMMARY_INTERVAL);
        // A summary keeps readers from going back as far as a lost entry.
        let summary = if records_a_loss || is_due { Some(view.state.after(&changes)) } else { None };
        let time = self.storage().system.clock.now().into();
        (LogEntry { previous: view.head_hash, time, changes, summary, fields }, format)
    }

    /// Stores the copy of the head of `view`, whose bytes are `file`, and its summary if one is due.
    fn write_companions(&self, view: &LogView, file: &[u8]) -> Result<()> {
        self.files().write(LogFile::entry(view.head).copy(), file)?;
        if !view.head.is_multiple_of(SUMMARY_INTERVAL) {
            return Ok(());
        }
        let name = LogFile::summary(view.head);
        let summary = self
            .files()
            .seal_summary(&name.path(), &Summary { entry: view.head_hash, state: State::clone(&view.state) })?;
        self.files().write(name, &summary)?;
        self.files().cache(name, &summary);
        // The one before this stays, for a reader that is on its way there.
        match view.head.saturating_sub(2 * SUMMARY_INTERVAL) {
            0 => Ok(()),
            old => self.storage().backend.delete(&LogFile::summary(old).path()),
        }
    }
}

/// What became of the changes of a void entry, which may have counted before it became void, or never.
///
/// Files must not be added a second time, since gc may have retired and deleted them. All other changes are decided
/// by the state, so deciding again does them at most once.
fn outcome_in(state: Arc<State>, changes: &[Change]) -> Result<Option<Arc<State>>> {
    if !changes.iter().any(|change| matches!(change, Change::AddPack(..) | Change::AddSegment(..))) {
        return Ok(None);
    }
    let shows = |change: &Change| match change {
        Change::AddPack(name, _) => state.packs.contains_key(name),
        Change::AddSegment(name, _) => state.segments.contains_key(name),
        _ => false,
    };
    let mut added_snapshots = changes.iter().filter_map(|change| match change {
        Change::AddSnapshot(source, added) => Some(state.snapshots(source).iter().any(|listed| listed.id == added.id)),
        _ => None,
    });
    let has_all_snapshots = added_snapshots.next() == Some(true) && added_snapshots.all(|is_listed| is_listed);
    if has_all_snapshots || changes.iter().any(shows) { Ok(Some(state)) } else { Err(Error::overtaken()) }
}

/// Fails if a file is to be added that was begun before the fence, since gc may have deleted it.
fn refuse_fenced(state: &State, changes: &[Change]) -> Result<()> {
    for change in changes {
        if let Change::AddPack(name, _) | Change::AddSegment(name, _) = change
            && name.seen < state.fence
        {
            debug!(file = ?name, fence = state.fence, "gc has fenced off a file of this commit");
            return Err(Error::overtaken());
        }
    }
    Ok(())
}

/// Runs work that ends in a commit, and retries it a few times if gc or damage overtakes it.
pub(crate) fn retry_if_overtaken<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    for retry in 1..=OVERTAKEN_RETRIES {
        match work() {
            Err(error) if error.kind() == ErrorKind::Overtaken => debug!(retry, "overtaken by gc or damage; retrying"),
            outcome => return outcome,
        }
    }
    work()
}
