//! The log's files and their names. Each is a salt, and then one frame that holds a [`LogEntry`] or a [`Summary`].
//!
//! Entries are numbered from 1, and each holds the hash of the one before.

use serde::{Deserialize, Serialize};

use super::config::COPY_SUFFIX;
use super::state::{Change, State};
use crate::format::{Extensible, Field, Fields, Time};

pub(crate) const FOLDER: &str = "log";

/// The length of the salt at the start of an entry's file, and so the offset of its frame.
pub(crate) const SALT_BYTES: usize = 32;

/// Every entry whose number is a multiple of this has a summary, which bounds how many entries a reader needs.
/// Format 1 keeps it in the entry, and format 2 in a file of its own, which can be deleted.
pub(crate) const SUMMARY_INTERVAL: u64 = 100;

/// This many entries, up to the one that upgraded a store, are never deleted, so that their numbers stay taken.
pub(crate) const KEPT_FOR_FORMAT_1: u64 = 16;

/// Keeps each folder small enough to be listed in one request.
const ENTRIES_PER_FOLDER: u64 = 1000;

/// The highest number that fits the twelve digits of a name.
const LAST_NUMBER: u64 = 999_999_999_999;

/// The BLAKE3 hash of an entry's file.
pub(crate) type EntryHash = [u8; 32];

#[derive(Serialize, Deserialize)]
pub(crate) struct LogEntry {
    /// The hash of the entry before; zeros in the first, and after one that is lost.
    #[serde(with = "serde_bytes")]
    pub previous: EntryHash,
    pub time: Time,
    pub changes: Vec<Change>,
    /// The state after this entry's changes.
    pub summary: Option<State>,
    /// Those of the state's fields that a reader needs before it has the state.
    #[serde(skip)]
    pub fields: Fields,
}

impl LogEntry {
    /// In an append-only store, the trusted machine's signature.
    pub const SIGNATURE: Field<serde_bytes::ByteBuf> = Field::number(2);
}

impl Extensible for LogEntry {
    fn all_fields(&self) -> Vec<&Fields> {
        let mut all = vec![&self.fields];
        for change in &self.changes {
            if let Change::AddSnapshot(_, listing) | Change::Relist(_, _, listing) = change {
                all.push(&listing.fields);
            }
        }
        all.extend(self.summary.iter().flat_map(State::all_fields));
        all
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        let mut all = vec![&mut self.fields];
        for change in &mut self.changes {
            if let Change::AddSnapshot(_, listing) | Change::Relist(_, _, listing) = change {
                all.push(&mut listing.fields);
            }
        }
        all.extend(self.summary.iter_mut().flat_map(State::all_fields_mut));
        all
    }
}

/// The state after one entry, in a file of its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The hash of that entry.
    #[serde(with = "serde_bytes")]
    pub entry: EntryHash,
    pub state: State,
}

impl Extensible for Summary {
    fn all_fields(&self) -> Vec<&Fields> {
        self.state.all_fields()
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        self.state.all_fields_mut()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LogFileKind {
    Entry,
    /// A [`Summary`] that only saves reading.
    Summary,
    /// A [`Summary`] that stands for the entries up to its number, once the floor has been raised to that.
    Base,
}

/// The name of a file in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LogFile {
    pub number: u64,
    pub kind: LogFileKind,
    /// Format 2 stores entries and bases twice. The copy has the same bytes.
    pub is_copy: bool,
}

impl LogFile {
    pub fn entry(number: u64) -> Self {
        Self { number, kind: LogFileKind::Entry, is_copy: false }
    }

    pub fn summary(number: u64) -> Self {
        Self { number, kind: LogFileKind::Summary, is_copy: false }
    }

    pub fn base(number: u64) -> Self {
        Self { number, kind: LogFileKind::Base, is_copy: false }
    }

    pub fn original(self) -> Self {
        Self { is_copy: false, ..self }
    }

    pub fn copy(self) -> Self {
        Self { is_copy: true, ..self }
    }

    pub fn path(self) -> String {
        let kind = match self.kind {
            LogFileKind::Entry => "",
            LogFileKind::Summary => ".summary",
            LogFileKind::Base => ".base",
        };
        format!("{}{kind}{}", entry_name(self.number), if self.is_copy { COPY_SUFFIX } else { "" })
    }

    /// The file that a listed name stands for; `None` for anything that we did not make.
    pub fn parse(path: &str) -> Option<Self> {
        let (_, name) = path.rsplit_once('/')?;
        let number = name.split('.').next()?.parse().ok().filter(|number| (1..=LAST_NUMBER).contains(number))?;
        let (entry, base) = (Self::entry(number), Self::base(number));
        [entry, entry.copy(), Self::summary(number), base, base.copy()].into_iter().find(|file| file.path() == path)
    }
}

/// The number of the entry that a file which we did not name may be a copy of, as a sync tool makes in a conflict.
pub(crate) fn number_in_conflict_copy(path: &str) -> Option<u64> {
    let (_, name) = path.rsplit_once('/')?;
    name.get(..12)?.parse().ok().filter(|_| LogFile::parse(path).is_none())
}

pub(crate) fn entry_folder(number: u64) -> String {
    format!("{FOLDER}/{:09}", number / ENTRIES_PER_FOLDER)
}

pub(crate) fn is_entry_folder(name: &str) -> bool {
    let number = name.rsplit_once('/').and_then(|(_, digits)| digits.parse::<u64>().ok());
    number.is_some_and(|number| {
        number <= LAST_NUMBER / ENTRIES_PER_FOLDER && entry_folder(number * ENTRIES_PER_FOLDER) == name
    })
}

pub(crate) fn entry_name(number: u64) -> String {
    format!("{}/{number:012}", entry_folder(number))
}

pub(crate) fn entry_hash(file: &[u8]) -> EntryHash {
    blake3::hash(file).into()
}

/// The number of the newest entry up to `head` that is due to hold a summary; 0 if there is none yet.
pub(crate) fn last_summary(head: u64) -> u64 {
    head - head % SUMMARY_INTERVAL
}
