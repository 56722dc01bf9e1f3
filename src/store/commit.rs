//! Committing without locks: create the next log entry if it is absent, or catch up and try again.

use std::sync::Arc;
use std::time::Duration;

use super::Store;
use super::entry::{LogEntry, folder_of, hash_of, name_of};
use super::log::{Log, SUMMARY_INTERVAL};
use super::state::{Change, State};
use crate::backend::Creation;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;

/// How often one entry is sent before its outcome is given up as unknown.
const SENDS: u32 = 3;

impl Store {
    /// Commits the changes that `decide` makes for the current state, asking again whenever
    /// another writer was quicker. No changes means no entry. Returns the state afterwards.
    /// On a log with gaps, the changes have to record the loss of each.
    pub fn commit(&self, mut decide: impl FnMut(&State) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        loop {
            self.refresh()?;
            let mut log = self.log();
            // A gap explains whatever else seems wrong with the state.
            let changes = decide(&log.state).or_else(|error| refuse_lost_entries(&log, &[]).and(Err(error)))?;
            refuse_lost_entries(&log, &changes)?;
            if changes.is_empty() {
                return Ok(log.state);
            }
            refuse_fenced(&log.state, &changes)?;
            let number = log.head + 1;
            let repairing = changes.iter().any(|change| matches!(change, Change::RecordLoss(_)));
            let summary = (repairing || number.is_multiple_of(SUMMARY_INTERVAL)).then(|| log.state.after(&changes));
            let entry = LogEntry { previous: log.head_hash, time: self.system().clock.now().into(), changes, summary };
            let bytes = self.seal_entry(number, &entry)?;
            if log.head > 0 && folder_of(number) != folder_of(log.head) {
                // Syncing our own folder will not cover the entry before, which may be another writer's.
                self.backend().sync(&folder_of(log.head))?;
            }
            if self.send(number, &bytes)? {
                self.cache_entry(number, &bytes);
                log.append(number, entry, hash_of(&bytes));
                let state = log.state.clone();
                self.save_pin(&log);
                self.adopt(log);
                return Ok(state);
            }
            self.system().check_interrupt()?;
        }
    }

    /// Fails if the log has a gap, so that a writer can stop before it does any work.
    pub fn check_writable(&self) -> Result<()> {
        refuse_lost_entries(&self.log(), &[])
    }

    /// Makes the entries up to the head durable, whoever wrote them.
    pub fn sync_log(&self) -> Result<()> {
        self.backend().sync(&folder_of(self.log().head))
    }

    /// Sends the same bytes until some entry holds the number. Returns whether that entry is ours.
    fn send(&self, number: u64, bytes: &[u8]) -> Result<bool> {
        let name = name_of(number);
        let attempt = || {
            if self.backend().create(&name, bytes)? == Creation::New {
                return Ok(true);
            }
            let vanished = || Error::new(ErrorKind::Io, format!("{name} is taken but cannot be read"));
            let holder = self.fetch_entry(number).map_err(|error| error.with_kind(ErrorKind::Io))?;
            Ok::<_, Error>(holder.ok_or_else(vanished)? == bytes)
        };
        let (mut sends, mut always_refused) = (0, true);
        let error = loop {
            sends += 1;
            match attempt().inspect_err(|error| always_refused &= error.kind() == ErrorKind::Refused) {
                Ok(ours) => return Ok(ours),
                Err(error) if sends == SENDS => break error,
                Err(_) => self.system().clock.sleep(Duration::from_millis(20) * sends),
            }
        };
        match self.fetch_entry(number) {
            Ok(Some(holder)) if holder != bytes => Ok(false),
            Ok(Some(_)) if self.backend().sync(&folder_of(number)).is_ok() => Ok(true),
            // Only a network can deliver a request after it has failed, and not one that is always refused.
            Ok(None) if !self.backend().is_remote() || always_refused => Err(error),
            _ => {
                Err(Error::new(ErrorKind::OutcomeUnknown, format!("whether the change was saved is unknown: {error}"))
                    .with_remedy(Remedy::CheckOutcome))
            }
        }
    }
}

fn refuse_lost_entries(log: &Log, changes: &[Change]) -> Result<()> {
    match log.lost.iter().find(|gap| !changes.contains(&Change::RecordLoss(**gap))) {
        Some(gap) => Err(Error::new(ErrorKind::Damaged, format!("log entry {gap} is missing or damaged"))
            .with_remedy(Remedy::RepairLog)),
        None => Ok(()),
    }
}

fn refuse_fenced(state: &State, changes: &[Change]) -> Result<()> {
    let fenced = |change: &Change| matches!(change, Change::AddPack(name, _) | Change::AddSegment(name, _) if name.seen < state.fence);
    if changes.iter().any(fenced) { Err(Error::overtaken()) } else { Ok(()) }
}

/// Runs work that ends in a commit, and runs it again, twice at most, if gc or damage overtakes it.
pub(crate) fn retry_if_overtaken<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let again = |outcome: &Result<T>| outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Overtaken);
    (0..2).fold(work(), |outcome, _| if again(&outcome) { work() } else { outcome })
}
