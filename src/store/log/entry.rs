//! Log entries as files: sealing, opening, listing, fetching and caching them.
//!
//! Only a slow store's entries are cached, and a cached one counts only if the entry after it names its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::log::{FOLDER, SALT_BYTES, entry_hash, entry_name, entry_number, last_summary};
use crate::format::store::{EntryHash, LogEntry};
use crate::store::damage::unless_damaged;
use crate::store::pack::{Compression, decompress};
use crate::store::storage::{REQUESTS_IN_FLIGHT, Storage};

/// An entry up to this size is sure to decode. The decoder's limit counts decoded sizes, and a number that is stored
/// in one byte may count as eight.
const SURELY_DECODABLE: usize = MAX_OBJECT / 8;

/// The files of some entries, by their numbers.
type EntryFiles = BTreeMap<u64, Vec<u8>>;

pub(in crate::store) struct Entries {
    storage: Arc<Storage>,
}

impl Entries {
    pub fn new(storage: Arc<Storage>) -> Self {
        Self { storage }
    }

    /// The file for an entry. It has a fresh salt each time.
    pub fn seal(&self, number: u64, entry: &LogEntry) -> Result<Vec<u8>> {
        let plain = codec::encode(entry);
        // Entries are never deleted, so one that is too large for readers must not be written.
        if plain.len() > SURELY_DECODABLE && codec::decode::<LogEntry>(&plain, "").is_err() {
            return Err(Error::new(ErrorKind::Limit, "the store's state has outgrown the 64 MiB of one log entry"));
        }
        let salt = self.storage.system.random_bytes::<SALT_BYTES>();
        let mut frame = Compression::Fast.compress(plain);
        self.storage.sealer.for_file(&entry_name(number), &salt).seal(SALT_BYTES as u64, &mut frame);
        Ok([&salt[..], &frame].concat())
    }

    /// `None` if the file is damaged. An entry of a later format is an error instead: were it taken for damage,
    /// repair would record it as lost, and its changes would be dropped.
    pub fn open(&self, number: u64, file: &[u8]) -> Result<Option<(LogEntry, EntryHash)>> {
        let Some(record) = self.record_in(number, file) else { return Ok(None) };
        if codec::is_of_a_later_version(&record) {
            let message = format!("log entry {number} in {} was written by a later release", self.storage.address);
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_path(entry_name(number))
                .with_hint("upgrade snapkeep"));
        }
        Ok(codec::decode(&record, "a log entry").ok().map(|entry| (entry, entry_hash(file))))
    }

    fn record_in(&self, number: u64, file: &[u8]) -> Option<Vec<u8>> {
        let (salt, frame) = file.split_first_chunk::<SALT_BYTES>()?;
        let inside = self.storage.sealer.for_file(&entry_name(number), salt).open(SALT_BYTES as u64, frame.to_vec())?;
        decompress(inside, &[])
    }

    /// An entry's file from the store itself; `None` if it is missing.
    pub fn fetch(&self, number: u64) -> Result<Option<Vec<u8>>> {
        self.storage.backend.read(&entry_name(number), 0..MAX_FRAME as u64).optional()
    }

    /// Reads an entry from the store itself, with its hash; `None` if it is missing or damaged.
    pub fn read(&self, number: u64) -> Result<Option<(LogEntry, EntryHash)>> {
        match unless_damaged(self.fetch(number))?.flatten() {
            Some(file) => self.open(number, &file),
            None => Ok(None),
        }
    }

    /// The numbers of the entries that exist, from `first` on, in order.
    pub fn numbers_from(&self, first: u64) -> Result<Vec<u64>> {
        let files = self.storage.backend.list(FOLDER, &entry_name(first))?;
        Ok(files.iter().filter_map(|file| entry_number(&file.name)).collect())
    }

    /// From a slow store, fetches at once those entries from `first` to `head` that are not cached. The head is always
    /// fetched, as no later entry vouches for a cached copy of it.
    pub fn prefetch(&self, first: u64, head: u64) -> Result<EntryFiles> {
        if !self.storage.is_slow() {
            return Ok(EntryFiles::new());
        }
        let is_cached = |number: u64| self.storage.cache.get(&cache_name(number)).is_some();
        let numbers: Vec<u64> = (first..=head).filter(|&number| number == head || !is_cached(number)).collect();
        let files = self.fetch_in_parallel(&numbers)?;
        for (&number, file) in &files {
            self.cache(number, file);
        }
        Ok(files)
    }

    /// This uses threads of its own. A pool's worker that waits takes up other work meanwhile, and that work may need
    /// a lock which the same worker holds while it commits a resume point.
    fn fetch_in_parallel(&self, numbers: &[u64]) -> Result<EntryFiles> {
        let per_thread = numbers.len().div_ceil(REQUESTS_IN_FLIGHT).max(1);
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for share in numbers.chunks(per_thread) {
                threads.push(scope.spawn(|| self.fetch_each(share)));
            }
            let mut files = EntryFiles::new();
            for thread in threads {
                files.extend(thread.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Ok(files)
        })
    }

    fn fetch_each(&self, numbers: &[u64]) -> Result<EntryFiles> {
        let mut files = EntryFiles::new();
        for &number in numbers {
            if let Some(file) = self.fetch(number)? {
                files.insert(number, file);
            }
        }
        Ok(files)
    }

    /// The cached file of an entry, if it has the hash that the entry after it names.
    pub fn cached(&self, number: u64, expected: Option<EntryHash>) -> Option<Vec<u8>> {
        if !self.storage.is_slow() {
            return None;
        }
        let expected = expected?;
        self.storage.cache.get(&cache_name(number)).filter(|file| entry_hash(file) == expected)
    }

    pub fn cache(&self, number: u64, file: &[u8]) {
        if self.storage.is_slow() {
            self.storage.cache.put(&cache_name(number), file);
        }
    }

    /// Drops the cached entries that a reader of a log which ends at `head` does not need.
    pub fn prune_cache(&self, head: u64) {
        let needed: BTreeSet<String> = (last_summary(head)..=head).map(cache_name).collect();
        self.storage.cache.prune(FOLDER, |path| needed.contains(path));
    }
}

fn cache_name(number: u64) -> String {
    format!("{FOLDER}/{number}")
}
