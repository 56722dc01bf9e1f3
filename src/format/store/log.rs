//! A log entry and its name. Its file is a salt, and then one frame that holds a [`LogEntry`].
//!
//! Entries are numbered from 1, and each holds the hash of the one before.

use serde::{Deserialize, Serialize};

use super::state::{Change, State};
use crate::format::Time;

pub(crate) const FOLDER: &str = "log";

/// The length of the salt at the start of an entry's file, and so the offset of its frame.
pub(crate) const SALT_BYTES: usize = 32;

/// Every entry whose number is a multiple of this holds a summary, which bounds how many entries a reader needs.
pub(crate) const SUMMARY_INTERVAL: u64 = 100;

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
}

pub(crate) fn entry_folder(number: u64) -> String {
    format!("{FOLDER}/{:09}", number / ENTRIES_PER_FOLDER)
}

pub(crate) fn entry_name(number: u64) -> String {
    format!("{}/{number:012}", entry_folder(number))
}

/// The entry that a listed name stands for; `None` for anything that we did not make.
pub(crate) fn entry_number(name: &str) -> Option<u64> {
    let (_, digits) = name.rsplit_once('/')?;
    let number = digits.parse().ok()?;
    (entry_name(number) == name && (1..=LAST_NUMBER).contains(&number)).then_some(number)
}

pub(crate) fn entry_hash(file: &[u8]) -> EntryHash {
    blake3::hash(file).into()
}

/// The number of the newest entry up to `head` that is due to hold a summary; 0 if there is none yet.
pub(crate) fn last_summary(head: u64) -> u64 {
    head - head % SUMMARY_INTERVAL
}
