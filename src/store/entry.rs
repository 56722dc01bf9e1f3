//! One log entry as a file: its name, and its sealed bytes.

use serde::{Deserialize, Serialize};

use super::Store;
use super::compress::{self, Compression};
use super::index::unless_damaged;
use super::state::{Change, State};
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::format::Time;
use crate::format::codec::{self, MAX_OBJECT};

const SALT: usize = 32;

/// The BLAKE3 hash of an entry's file.
pub(super) type EntryHash = [u8; 32];

#[derive(Serialize, Deserialize)]
pub(crate) struct LogEntry {
    /// The hash of the entry before; zeros in the first, and after one that is missing.
    #[serde(with = "serde_bytes")]
    pub previous: EntryHash,
    pub time: Time,
    pub changes: Vec<Change>,
    /// The state after this entry's changes.
    pub summary: Option<State>,
}

/// The folder of the log, in a store and in its cache.
pub(crate) const LOG: &str = "log";

pub(super) fn folder_of(number: u64) -> String {
    format!("{LOG}/{:09}", number / 1000)
}

pub(crate) fn name_of(number: u64) -> String {
    format!("{}/{number:012}", folder_of(number))
}

pub(super) fn number_of(name: &str) -> Option<u64> {
    let number = name.rsplit_once('/')?.1.parse().ok()?;
    (name_of(number) == name && (1..1_000_000_000_000).contains(&number)).then_some(number)
}

pub(super) fn hash_of(bytes: &[u8]) -> EntryHash {
    blake3::hash(bytes).into()
}

impl Store {
    pub fn seal_entry(&self, number: u64, entry: &LogEntry) -> Result<Vec<u8>> {
        let plain = codec::encode(entry);
        // An entry that no reader would take must never get a number.
        if plain.len() > MAX_OBJECT / 8 && codec::decode::<LogEntry>(&plain, "").is_err() {
            return Err(Error::new(ErrorKind::Limit, "the store's state has outgrown the 64 MiB of one log entry"));
        }
        let salt = self.system().random_bytes::<SALT>();
        let mut frame = Compression::Fast.packed(plain);
        self.0.sealer.for_file(&name_of(number), &salt).seal(SALT as u64, &mut frame);
        Ok([&salt[..], &frame].concat())
    }

    /// `None` if it is damaged. One that a later format wrote is an error, so that nothing is ever done without it.
    pub(super) fn open_entry(&self, number: u64, bytes: &[u8]) -> Result<Option<(LogEntry, EntryHash)>> {
        let Some((salt, frame)) = bytes.split_first_chunk::<SALT>() else { return Ok(None) };
        let inside = self.0.sealer.for_file(&name_of(number), salt).open(SALT as u64, frame.to_vec());
        let Some(record) = inside.and_then(|inside| compress::unpack(inside, &[])) else { return Ok(None) };
        if codec::is_of_a_later_version(&record) {
            let message = format!("log entry {number} in {} was written by a later release", self.address());
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("upgrade snapkeep"));
        }
        Ok(codec::decode(&record, "a log entry").ok().map(|entry| (entry, hash_of(bytes))))
    }

    pub(super) fn fetch_entry(&self, number: u64) -> Result<Option<Vec<u8>>> {
        self.backend().read(&name_of(number), 0..MAX_OBJECT as u64 + 4096).optional()
    }

    /// The numbers of the entries that exist, from `first` on, in order.
    pub fn entry_numbers(&self, first: u64) -> Result<Vec<u64>> {
        Ok(self.backend().list(LOG, &name_of(first))?.iter().filter_map(|file| number_of(&file.name)).collect())
    }

    /// Reads an entry from the store itself, with its hash; `None` if it is missing or damaged.
    pub fn read_entry(&self, number: u64) -> Result<Option<(LogEntry, EntryHash)>> {
        unless_damaged(self.fetch_entry(number))?.flatten().map_or(Ok(None), |bytes| self.open_entry(number, &bytes))
    }
}
