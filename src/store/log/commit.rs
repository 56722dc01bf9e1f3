//! Committing without locks: create the next log entry if it is absent, or catch up and retry.
//!
//! A commit that fails with any kind but `OutcomeUnknown` has not landed and never will, so its files may be deleted.

use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::read::Log;
use super::view::LogView;
use crate::backend::Creation;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::log::{SUMMARY_INTERVAL, entry_folder, entry_hash, entry_name};
use crate::format::store::{Change, LogEntry, State};

/// How often one entry is sent. Backends retry by themselves, so a few sends are enough.
const SENDS: u32 = 3;

/// The pause after the first failed send. Each later pause is this much longer.
const PAUSE_STEP: Duration = Duration::from_millis(20);

/// How often work is retried after it was overtaken. Each retry may repeat a whole snapshot, so there are few.
const OVERTAKEN_RETRIES: u32 = 2;

/// Whose entry has the number that was tried for.
#[derive(PartialEq)]
enum Winner {
    Ours,
    Another,
}

impl Log {
    /// Commits the changes that `decide` makes for the current state, asking again whenever
    /// another writer was quicker. No changes means no entry. Returns the state afterwards.
    /// On a log with lost entries, the changes have to record the loss of each.
    pub fn commit(&self, mut decide: impl FnMut(&State) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        loop {
            self.refresh()?;
            let view = self.view();
            let changes = match decide(&view.state) {
                Ok(changes) => changes,
                Err(error) => {
                    // A lost entry makes the state incomplete, which is the likely cause, so that is reported first.
                    view.refuse_lost_entries(&[])?;
                    return Err(error);
                }
            };
            view.refuse_lost_entries(&changes)?;
            if changes.is_empty() {
                return Ok(view.state);
            }
            refuse_fenced(&view.state, &changes)?;
            if let Some(state) = self.try_to_append(view, changes)? {
                return Ok(state);
            }
            self.storage().system.check_interrupt()?;
        }
    }

    /// Writes the entry that follows `view`. Returns the state after it, or `None` if another writer was quicker.
    fn try_to_append(&self, mut view: LogView, changes: Vec<Change>) -> Result<Option<Arc<State>>> {
        let number = view.head + 1;
        // A summary keeps readers from going back as far as the lost entry.
        let records_a_loss = changes.iter().any(|change| matches!(change, Change::RecordLoss(_)));
        let needs_summary = records_a_loss || number.is_multiple_of(SUMMARY_INTERVAL);
        let summary = if needs_summary { Some(view.state.after(&changes)) } else { None };
        let time = self.storage().system.clock.now().into();
        let entry = LogEntry { previous: view.head_hash, time, changes, summary };
        let file = self.entries().seal(number, &entry)?;
        if view.head > 0 && entry_folder(number) != entry_folder(view.head) {
            // The entry before may be another writer's and not durable yet. Usually the sync of our own entry's folder
            // covers it, but this one is the first in a new folder.
            self.storage().backend.sync(&entry_folder(view.head))?;
        }
        if self.send(number, &file)? == Winner::Another {
            debug!(number, "another writer took the log entry first; deciding again");
            return Ok(None);
        }
        debug!(number, changes = entry.changes.len(), "committed a log entry");
        self.entries().cache(number, &file);
        view.append(number, entry, entry_hash(&file));
        let state = view.state.clone();
        self.save_pin(&view);
        self.adopt(view);
        Ok(Some(state))
    }

    /// Sends the same bytes until some entry has the number. As they are the same, it does not matter which send lands.
    fn send(&self, number: u64, file: &[u8]) -> Result<Winner> {
        let mut always_refused = true;
        let mut sends = 0;
        loop {
            let error = match self.send_once(number, file) {
                Ok(winner) => return Ok(winner),
                Err(error) => error,
            };
            debug!(number, %error, "sending a log entry failed");
            always_refused &= error.kind() == ErrorKind::Refused;
            sends += 1;
            if sends == SENDS {
                // A server that has refused every send has none left to carry out.
                let may_still_land = self.storage().may_deliver_late() && !always_refused;
                return self.settle(number, file, error, may_still_land);
            }
            self.storage().system.clock.sleep(PAUSE_STEP * sends);
        }
    }

    fn send_once(&self, number: u64, file: &[u8]) -> Result<Winner> {
        let name = entry_name(number);
        if self.storage().backend.create(&name, file)? == Creation::New {
            return Ok(Winner::Ours);
        }
        // An earlier send of ours may have taken the name. A failure to read it must not count as a refused send.
        match self.entries().fetch(number).map_err(|error| error.with_kind(ErrorKind::Io))? {
            Some(found) if found == file => Ok(Winner::Ours),
            Some(_) => Ok(Winner::Another),
            None => Err(Error::new(ErrorKind::Io, format!("{name} is taken but cannot be read")).with_path(name)),
        }
    }

    /// Finds out what became of an entry whose last send failed with `error`.
    fn settle(&self, number: u64, file: &[u8], error: Error, may_still_land: bool) -> Result<Winner> {
        match self.entries().fetch(number) {
            Ok(Some(found)) if found != file => return Ok(Winner::Another),
            Ok(Some(_)) => {
                // Our entry is there, but what failed may have been its sync.
                let synced = self.storage().backend.sync(&entry_folder(number));
                if synced.is_ok() {
                    return Ok(Winner::Ours);
                }
            }
            Ok(None) if !may_still_land => return Err(error),
            Ok(None) | Err(_) => {}
        }
        Err(Error::new(ErrorKind::OutcomeUnknown, format!("whether the change was saved is unknown: {error}"))
            .with_remedy(Remedy::CheckOutcome))
    }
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
