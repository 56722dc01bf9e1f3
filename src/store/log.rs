//! Reading the log. The head is found by listing, and the state by going back to the last summary.
//!
//! An entry that is missing or unreadable is damage, never the end of the log.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::ScopedJoinHandle;

use super::Store;
use super::entry::{EntryHash, LogEntry, hash_of};
use super::state::{Change, PackInfo, State};
use crate::backend::Listed;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::Folder;

/// Every entry whose number is a multiple of this holds a summary.
pub(super) const SUMMARY_INTERVAL: u64 = 100;

/// A log with more holes than this since its last summary is not this store's log with a few faults.
const MAX_LOST: usize = 100_000;

/// The log as far as it has been read.
#[derive(Clone, Default)]
pub(crate) struct Log {
    pub state: Arc<State>,
    pub head: u64,
    pub(super) head_hash: EntryHash,
    /// Entries since the last summary that are missing, unreadable or out of the chain.
    pub lost: Vec<u64>,
}

impl Log {
    pub(super) fn append(&mut self, number: u64, entry: LogEntry, hash: EntryHash) {
        match entry.summary {
            Some(state) => (self.state, self.lost) = (Arc::new(state), Vec::new()),
            None => {
                if entry.previous != self.head_hash && self.lost.last() != Some(&self.head) {
                    self.lost.push(self.head.max(1));
                }
                let state = Arc::make_mut(&mut self.state);
                entry.changes.iter().for_each(|change| state.apply(change));
            }
        }
        (self.head, self.head_hash) = (number, hash);
    }

    fn skip(&mut self, number: u64) {
        self.lost.push(number);
        (self.head, self.head_hash) = (number, EntryHash::default());
    }
}

impl Store {
    pub fn log(&self) -> Log {
        lock(&self.0.log).clone()
    }

    pub fn state(&self) -> Arc<State> {
        lock(&self.0.log).state.clone()
    }

    /// The state to read objects by. While the log has gaps, it has every pack that lies in the store, since a lost
    /// entry may have added any of them.
    pub fn state_for_reading(&self) -> Result<Arc<State>> {
        let Log { state, lost, .. } = self.log();
        if lost.is_empty() {
            return Ok(state);
        }
        let add = |file: Listed| {
            let name = Folder::Packs.parse(&file.name).filter(|name| !state.packs.contains_key(name))?;
            Some(Change::AddPack(name, PackInfo { size: file.size, resume_point: None, damaged: false }))
        };
        let unlisted: Vec<Change> =
            self.backend().list(Folder::Packs.name(), "")?.into_iter().filter_map(add).collect();
        Ok(Arc::new(state.after(&unlisted)))
    }

    /// Reads what others have committed since the last look.
    pub fn refresh(&self) -> Result<Arc<State>> {
        let known = self.log().head;
        self.read_log(known + 1, 0)?;
        Ok(self.state())
    }

    /// Reads up to the head, which is looked for from `first` on.
    /// Returns the hash of entry `wanted`, if that was among the entries read.
    pub(super) fn read_log(&self, first: u64, wanted: u64) -> Result<Option<EntryHash>> {
        let mut log = self.log();
        let listed = self.entry_numbers(first)?;
        let Some(&head) = listed.last() else { return Ok(None) };
        let mut fetched = self.prefetch(log.head.max(head - head % SUMMARY_INTERVAL).max(1), head)?;
        let mut entries: Vec<(u64, Option<(LogEntry, EntryHash)>)> = Vec::new();
        let mut gaps = 0;
        for number in (log.head + 1..=head).rev() {
            let expected = entries.last().and_then(|(_, later)| later.as_ref()).map(|(later, _)| later.previous);
            let entry = match fetched.remove(&number).or_else(|| self.cached_entry(number, expected)) {
                Some(bytes) => self.open_entry(number, &bytes)?,
                None => self.read_entry(number)?,
            };
            gaps += usize::from(entry.is_none());
            if gaps > MAX_LOST {
                return Err(Error::new(ErrorKind::Damaged, format!("log entry {head} is far beyond all the others"))
                    .with_hint("move that file out of the store's log folder"));
            }
            let is_summary = entry.as_ref().is_some_and(|(entry, _)| entry.summary.is_some());
            entries.push((number, entry));
            if is_summary {
                break;
            }
        }
        let mut found = None;
        for (number, entry) in entries.into_iter().rev() {
            match entry {
                Some((entry, hash)) => {
                    found = found.or((number == wanted).then_some(hash));
                    log.append(number, entry, hash);
                }
                None => log.skip(number),
            }
        }
        self.adopt(log);
        Ok(found)
    }

    /// Takes a newer reading of the log. Another thread may have got further meanwhile.
    pub(super) fn adopt(&self, log: Log) {
        let mut current = lock(&self.0.log);
        if log.head > current.head {
            *current = log;
        }
    }

    /// From a remote store, fetches at once the head and the entries that are not cached.
    fn prefetch(&self, first: u64, head: u64) -> Result<BTreeMap<u64, Vec<u8>>> {
        if !self.backend().is_remote() {
            return Ok(BTreeMap::new());
        }
        let missing = |number: &u64| *number == head || self.0.cache.get(&cache_name(*number)).is_none();
        let numbers: Vec<u64> = (first..=head).filter(missing).collect();
        let fetch = |number: &u64| Ok(self.fetch_entry(*number)?.map(|bytes| (*number, bytes)));
        // Not on a pool: a worker that waits there takes up other work, which may need a lock that a resume point holds.
        let fetched: Vec<_> = std::thread::scope(|scope| {
            let shares = numbers.chunks(numbers.len().div_ceil(super::REQUESTS_IN_FLIGHT).max(1));
            let threads: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(fetch).collect())).collect();
            let join =
                |thread: ScopedJoinHandle<'_, Vec<_>>| thread.join().unwrap_or_else(|panic| resume_unwind(panic));
            threads.into_iter().flat_map(join).collect::<Result<_>>()
        })?;
        Ok(fetched.into_iter().flatten().inspect(|(number, bytes)| self.cache_entry(*number, bytes)).collect())
    }

    /// A cached entry counts only if the entry after it names its hash.
    fn cached_entry(&self, number: u64, expected: Option<EntryHash>) -> Option<Vec<u8>> {
        let expected = expected.filter(|_| self.backend().is_remote())?;
        self.0.cache.get(&cache_name(number)).filter(|bytes| hash_of(bytes) == expected)
    }

    pub(super) fn cache_entry(&self, number: u64, bytes: &[u8]) {
        if self.backend().is_remote() {
            self.0.cache.put(&cache_name(number), bytes);
        }
    }
}

pub(super) fn cache_name(number: u64) -> String {
    format!("{}/{number}", super::LOG)
}
