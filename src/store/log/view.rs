//! The log as far as it has been read: the state that its entries add up to, and which of them were lost.

use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::log::entry_name;
use crate::format::store::{Change, EntryHash, LogEntry, State};

#[derive(Clone, Default)]
pub(crate) struct LogView {
    pub state: Arc<State>,
    /// The number of the newest entry; 0 for an empty log.
    pub head: u64,
    /// Zeros if the log is empty or its head is lost.
    pub head_hash: EntryHash,
    /// The entries since the last summary that are missing, unreadable, or not the one that the next entry follows.
    pub lost: Vec<u64>,
}

impl LogView {
    /// Takes in the next entry.
    pub(super) fn append(&mut self, number: u64, entry: LogEntry, hash: EntryHash) {
        if let Some(summary) = entry.summary {
            self.state = Arc::new(summary);
            self.lost.clear();
        } else {
            if entry.previous != self.head_hash && self.lost.last() != Some(&self.head) {
                // The entry before is not the one that this entry follows. Entry 1 has none, so it is at fault itself.
                self.lost.push(self.head.max(1));
            }
            let state = Arc::make_mut(&mut self.state);
            for change in &entry.changes {
                state.apply(change);
            }
        }
        self.head = number;
        self.head_hash = hash;
    }

    /// Moves past an entry that is missing or unreadable.
    pub(super) fn append_lost(&mut self, number: u64) {
        self.lost.push(number);
        self.head = number;
        self.head_hash = EntryHash::default();
    }

    /// Fails if an entry is lost and `changes` do not record that.
    pub fn refuse_lost_entries(&self, changes: &[Change]) -> Result<()> {
        for &number in &self.lost {
            if !changes.contains(&Change::RecordLoss(number)) {
                return Err(Error::new(ErrorKind::Damaged, format!("log entry {number} is missing or damaged"))
                    .with_path(entry_name(number))
                    .with_remedy(Remedy::RepairLog));
            }
        }
        Ok(())
    }
}
