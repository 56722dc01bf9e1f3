//! The log's files: sealing, opening, listing, fetching and caching them.
//!
//! Only a slow store's files are cached, and a cached one counts only if a later entry names its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::sync::Arc;

use jiff::Timestamp;
use tracing::debug;

use crate::backend::{Creation, StoredFile};
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::text::escape;
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::store::config::needs_later_release;
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::log::{FOLDER, SALT_BYTES, entry_hash, entry_name, last_summary};
use crate::format::store::{EntryHash, LogEntry, LogFile, LogFileKind, State, StoreFormat, StoreId, Summary};
use crate::os::System;
use crate::store::damage::unless_damaged;
use crate::store::pack::{Compression, decompress};
use crate::store::storage::{REQUESTS_IN_FLIGHT, Storage};

/// A record up to this size is sure to decode. The decoder's limit counts decoded sizes, and a number that is stored
/// in one byte may count as eight.
const SURELY_DECODABLE: usize = MAX_OBJECT / 8;

/// The files of some entries, by their numbers.
pub(super) type EntryFiles = BTreeMap<u64, Vec<u8>>;

pub(crate) struct OpenedEntry {
    pub entry: LogEntry,
    pub hash: EntryHash,
    pub format: StoreFormat,
}

impl OpenedEntry {
    /// The floor that it names.
    pub(super) fn floor(&self) -> u64 {
        self.entry.fields.get(&State::FLOOR).unwrap_or(0)
    }
}

pub(crate) struct LogFiles {
    storage: Arc<Storage>,
}

/// Sealing and opening.
impl LogFiles {
    pub(super) fn new(storage: Arc<Storage>) -> Self {
        Self { storage }
    }

    /// The file for an entry. It has a fresh salt each time.
    pub fn seal_entry(&self, number: u64, entry: &LogEntry, format: StoreFormat) -> Result<Vec<u8>> {
        let record = match format {
            StoreFormat::One => codec::encode(entry),
            StoreFormat::Two => codec::encode_with_fields(entry),
        };
        self.seal::<LogEntry>(&entry_name(number), record)
    }

    pub fn seal_summary(&self, path: &str, summary: &Summary) -> Result<Vec<u8>> {
        self.seal::<Summary>(path, codec::encode_with_fields(summary))
    }

    fn seal<T: serde::de::DeserializeOwned>(&self, path: &str, record: Vec<u8>) -> Result<Vec<u8>> {
        if record.len() > SURELY_DECODABLE && (record.len() > MAX_OBJECT || codec::decode::<T>(&record, "").is_err()) {
            return Err(Error::new(ErrorKind::Limit, "the store's state has outgrown the 64 MiB of one log entry"));
        }
        let Storage { system, sealer, .. } = &*self.storage;
        let mut salt = system.random_bytes::<SALT_BYTES>();
        if !sealer.is_encrypted() {
            // With this, the config of a plain store can be made again. An encrypted one has its id in its keys.
            salt[..sealer.store_id.len()].copy_from_slice(&sealer.store_id);
        }
        let mut frame = Compression::Fast.compress(record);
        sealer.for_file(path, &salt).seal(SALT_BYTES as u64, &mut frame);
        Ok([&salt[..], &frame].concat())
    }

    /// `None` if the file is damaged. An entry of a later format is an error instead: were it taken for damage,
    /// repair would record it as lost, and its changes would be dropped.
    pub(super) fn open_entry(&self, number: u64, file: &[u8]) -> Result<Option<OpenedEntry>> {
        let Some(record) = self.record_in(&entry_name(number), file) else { return Ok(None) };
        if codec::is_of_a_later_version(&record) {
            let message = format!("log entry {number} in {} was written by a later release", self.storage.address);
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_path(entry_name(number))
                .with_hint("upgrade snapkeep"));
        }
        if let Some(feature) = codec::own_fields(&record).get(&State::NEEDED_TO_READ).unwrap_or_default().first() {
            return Err(needs_later_release(&format!("requires the feature \"{}\"", escape(feature))));
        }
        let format = if codec::has_fields(&record) { StoreFormat::Two } else { StoreFormat::One };
        let entry = codec::decode_with_fields(&record, "a log entry").ok();
        Ok(entry.map(|entry| OpenedEntry { entry, hash: entry_hash(file), format }))
    }

    pub(super) fn open_summary(&self, path: &str, file: &[u8]) -> Option<Summary> {
        codec::decode_with_fields(&self.record_in(path, file)?, "a summary").ok()
    }

    fn record_in(&self, path: &str, file: &[u8]) -> Option<Vec<u8>> {
        let (salt, frame) = file.split_first_chunk::<SALT_BYTES>()?;
        let seal = self.storage.sealer.for_file(path, salt);
        decompress(seal.open(SALT_BYTES as u64, frame.to_vec())?, &[])
    }
}

/// The store itself.
impl LogFiles {
    /// The files that exist with numbers from `first` on, each with its size.
    pub fn list(&self, first: u64) -> Result<BTreeMap<LogFile, u64>> {
        Ok(self.listed(first)?.map(|(name, file)| (name, file.size)).collect())
    }

    /// As [`Self::list`], with the time at which each was stored.
    pub(super) fn list_with_times(&self, first: u64) -> Result<BTreeMap<LogFile, Timestamp>> {
        Ok(self.listed(first)?.map(|(name, file)| (name, file.modified)).collect())
    }

    fn listed(&self, first: u64) -> Result<impl Iterator<Item = (LogFile, StoredFile)>> {
        let files = self.storage.backend.list(FOLDER, &entry_name(first))?.into_iter();
        // The name of a number beyond the last has a digit more, and does not sort after the others.
        Ok(files.filter_map(move |file| Some((LogFile::parse(&file.name).filter(|name| name.number >= first)?, file))))
    }

    pub(super) fn system(&self) -> &System {
        &self.storage.system
    }

    /// The numbers of the entries of which either copy exists, from `first` on.
    pub fn numbers_from(&self, first: u64) -> Result<BTreeSet<u64>> {
        let files = self.list(first)?.into_keys();
        Ok(files.filter(|file| file.kind == LogFileKind::Entry).map(|file| file.number).collect())
    }

    /// `None` if the file is missing.
    pub(super) fn fetch(&self, name: LogFile) -> Result<Option<Vec<u8>>> {
        self.storage.backend.read(&name.path(), 0..MAX_FRAME as u64).optional()
    }

    /// Reads this very copy of an entry; `None` if it is missing or damaged.
    pub fn read_copy_of_entry(&self, name: LogFile) -> Result<Option<OpenedEntry>> {
        match unless_damaged(self.fetch(name))?.flatten() {
            Some(file) => self.open_entry(name.number, &file),
            None => Ok(None),
        }
    }

    /// Reads whichever copy of an entry is whole.
    pub fn read_entry(&self, number: u64) -> Result<Option<OpenedEntry>> {
        match self.read_copy_of_entry(LogFile::entry(number))? {
            None => self.read_copy_of_entry(LogFile::entry(number).copy()),
            opened => Ok(opened),
        }
    }

    /// Reads this very copy of a summary or a base; `None` if it is missing or damaged.
    pub fn read_copy_of_summary(&self, name: LogFile) -> Result<Option<Summary>> {
        let Some(file) = unless_damaged(self.fetch(name))?.flatten() else { return Ok(None) };
        let summary = self.open_summary(&name.original().path(), &file);
        if summary.is_some() {
            self.cache(name.original(), &file);
        }
        Ok(summary)
    }

    /// A summary or a base, from the cache or from whichever copy is whole. It counts only if it is that of the entry
    /// with the hash `expected`, where that is known.
    pub fn read_summary(&self, name: LogFile, expected: Option<EntryHash>) -> Result<Option<Summary>> {
        if let Some(summary) = self.in_cache(name).and_then(|file| self.open_summary(&name.original().path(), &file))
            && Some(summary.entry) == expected
        {
            return Ok(Some(summary));
        }
        let copy = (name.kind == LogFileKind::Base).then_some(name.copy());
        for name in std::iter::once(name).chain(copy) {
            if let Some(summary) = self.read_copy_of_summary(name)?
                && expected.is_none_or(|hash| hash == summary.entry)
            {
                return Ok(Some(summary));
            }
        }
        Ok(None)
    }

    /// Stores a file whose bytes follow from an entry that has been committed, so it does not matter who was first.
    pub(super) fn write(&self, name: LogFile, file: &[u8]) -> Result<()> {
        let _: Creation = self.storage.backend.create(&name.path(), file)?;
        Ok(())
    }

    /// Gives an entry its second copy, if the first is whole. `counts` is asked once that has been read.
    pub fn write_copy_of_entry(&self, number: u64, counts: impl FnOnce() -> Result<bool>) -> Result<()> {
        if let Some(file) = unless_damaged(self.fetch(LogFile::entry(number)))?.flatten()
            && self.open_entry(number, &file)?.is_some()
            && counts()?
        {
            debug!(number, "storing the second copy of a log entry");
            self.write(LogFile::entry(number).copy(), &file)?;
        }
        Ok(())
    }
}

/// Saving the round trips to a slow store.
impl LogFiles {
    /// From a slow store, fetches at once those of the entries that are not cached.
    pub(super) fn prefetch(&self, numbers: impl Iterator<Item = u64>) -> Result<EntryFiles> {
        if !self.storage.is_slow() {
            return Ok(EntryFiles::new());
        }
        let numbers: Vec<u64> = numbers.filter(|&number| self.in_cache(LogFile::entry(number)).is_none()).collect();
        let files = self.fetch_in_parallel(&numbers)?;
        for (&number, file) in &files {
            self.cache(LogFile::entry(number), file);
        }
        Ok(files)
    }

    /// This uses threads of its own. A pool's worker that waits takes up other work meanwhile, and that work may need
    /// a lock which the same worker holds while it commits a resume point.
    pub(super) fn fetch_in_parallel(&self, numbers: &[u64]) -> Result<EntryFiles> {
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
            if let Some(file) = unless_damaged(self.fetch(LogFile::entry(number)))?.flatten() {
                files.insert(number, file);
            }
        }
        Ok(files)
    }

    /// The cached file of an entry, if it has the hash that the entry after it names.
    pub(super) fn cached_entry(&self, number: u64, expected: Option<EntryHash>) -> Option<Vec<u8>> {
        let expected = expected?;
        self.in_cache(LogFile::entry(number)).filter(|file| entry_hash(file) == expected)
    }

    fn in_cache(&self, name: LogFile) -> Option<Vec<u8>> {
        if self.storage.is_slow() { self.storage.cache.get(&cache_name(name)) } else { None }
    }

    pub(super) fn cache(&self, name: LogFile, file: &[u8]) {
        if self.storage.is_slow() {
            self.storage.cache.put(&cache_name(name), file);
        }
    }

    /// Drops the cached files that a reader of a log which ends at `head` does not need.
    pub(in crate::store) fn prune_cache(&self, floor: u64, head: u64) {
        let start = last_summary(head).max(floor);
        let needed = (start..=head).map(LogFile::entry).chain([LogFile::summary(start), LogFile::base(start)]);
        let needed: BTreeSet<String> = needed.map(cache_name).collect();
        self.storage.cache.prune(FOLDER, |path| needed.contains(path));
    }
}

fn cache_name(name: LogFile) -> String {
    match name.kind {
        LogFileKind::Entry => format!("{FOLDER}/{}", name.number),
        LogFileKind::Summary => format!("{FOLDER}/{}.summary", name.number),
        LogFileKind::Base => format!("{FOLDER}/{}.base", name.number),
    }
}

/// The id of the store that a file of the log belongs to, if that is a plain one and this release wrote the file.
pub(in crate::store) fn store_id_in(file: &[u8]) -> Option<StoreId> {
    file.first_chunk().copied()
}
