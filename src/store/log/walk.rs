//! Going back from the head of the log, until a summary, the floor, or an entry that the reader knows already.
//!
//! An entry that is missing or unreadable is damage, never the end of the log.

use std::collections::BTreeSet;

use super::files::{EntryFiles, LogFiles, OpenedEntry};
use super::view::{LogView, Step};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::log::{SUMMARY_INTERVAL, entry_name, last_summary};
use crate::format::store::{EntryHash, LogFile, StoreFormat};

/// More lost entries than this since the last summary mean that the head is a stray file with a huge number.
/// Without a bound, a reader would go through every number below it.
const MAX_LOST: usize = 100_000;

/// The steps from `head` back to where `known` or a summary takes over, newest first.
pub(super) fn walk_back(files: &LogFiles, head: u64, known: &LogView) -> Result<Vec<(u64, Step)>> {
    let mut walk =
        Walk { files, format: known.format, floor: 0, expected: None, prefetched: EntryFiles::new(), listed: None };
    let mut steps = Vec::new();
    let mut lost = 0;
    for number in (known.head + 1..=head).rev() {
        let step = walk.step(number)?;
        if number == head {
            walk.prefetched = files.prefetch((known.head.max(walk.floor) + 1).max(last_summary(head))..head)?;
        }
        let is_last = match &step {
            Step::Summary(_) => true,
            Step::Entry(opened) => opened.entry.summary.is_some(),
            Step::Lost => {
                lost += 1;
                number == walk.floor || walk.has_run_out(number)?
            }
        };
        if lost > MAX_LOST {
            return Err(Error::new(ErrorKind::Damaged, format!("log entry {head} is far beyond all the others"))
                .with_path(entry_name(head))
                .with_hint("move that file out of the store's log folder"));
        }
        steps.push((number, step));
        if is_last {
            return Ok(steps);
        }
    }
    // What the reader took for the entry at the floor was a late writer's, made after gc had freed that number.
    if walk.floor > 0 && walk.floor == known.head && walk.expected.is_some_and(|hash| hash != known.head_hash) {
        steps.push((walk.floor, walk.step(walk.floor)?));
    }
    Ok(steps)
}

/// Whether an entry of a walk is lost, or is not the one that the entry after it follows.
pub(super) fn is_broken(steps: &[(u64, Step)], known: &LogView) -> bool {
    steps.iter().enumerate().any(|(at, (_, step))| {
        let before = steps.get(at + 1).map_or(Some(known.head_hash), |(_, before)| before.hash());
        match step {
            Step::Lost => true,
            Step::Entry(OpenedEntry { entry, .. }) => entry.summary.is_none() && before != Some(entry.previous),
            Step::Summary(_) => false,
        }
    })
}

struct Walk<'a> {
    files: &'a LogFiles,
    format: StoreFormat,
    /// The highest floor that an entry has named.
    floor: u64,
    /// The hash that the last entry named as that of the one before it.
    expected: Option<EntryHash>,
    prefetched: EntryFiles,
    /// The entries that exist. They are listed only once one has been found lost.
    listed: Option<BTreeSet<u64>>,
}

impl Walk<'_> {
    fn step(&mut self, number: u64) -> Result<Step> {
        if number == self.floor {
            return Ok(self
                .files
                .read_summary(LogFile::base(number), self.expected)?
                .map_or(Step::Lost, Step::Summary));
        }
        let opened = self.entry(number)?;
        let hash = self.expected.or(opened.as_ref().map(|opened| opened.hash));
        self.expected = None;
        if let Some(opened) = &opened {
            self.format = self.format.max(opened.format);
            self.expected = Some(opened.entry.previous);
            if opened.floor() < number {
                self.floor = self.floor.max(opened.floor());
            }
        }
        if self.format == StoreFormat::Two {
            // Where the entry that names the floor is lost, the base itself is the only sign of it.
            let may_be_floor = opened.is_none() && self.floor == 0 && self.is_first_missing(number);
            let summary = number.is_multiple_of(SUMMARY_INTERVAL).then_some(LogFile::summary(number));
            for name in summary.into_iter().chain(may_be_floor.then_some(LogFile::base(number))) {
                if let Some(summary) = self.files.read_summary(name, hash)? {
                    return Ok(Step::Summary(summary));
                }
            }
        }
        Ok(opened.map_or(Step::Lost, Step::Entry))
    }

    fn entry(&mut self, number: u64) -> Result<Option<OpenedEntry>> {
        if self.listed.as_ref().is_some_and(|listed| !listed.contains(&number)) {
            return Ok(None);
        }
        if let Some(file) = self.prefetched.remove(&number).or_else(|| self.files.cached_entry(number, self.expected))
            && let Some(opened) = self.files.open_entry(number, &file)?
        {
            return Ok(Some(opened));
        }
        self.files.read_entry(number)
    }

    /// Whether the entry is missing, and one of the next two is not. The one between may have vanished.
    fn is_first_missing(&self, number: u64) -> bool {
        let Some(listed) = &self.listed else { return false };
        !listed.contains(&number) && listed.range(number..=number + 2).next().is_some()
    }

    /// Whether gc has removed all that came before this lost entry.
    fn has_run_out(&mut self, number: u64) -> Result<bool> {
        if self.listed.is_none() {
            self.listed = Some(self.files.numbers_from(1)?);
        }
        let has_earlier = self.listed.iter().flatten().next().is_some_and(|first| *first <= number + 1);
        Ok(self.format == StoreFormat::Two && self.floor == 0 && !has_earlier)
    }
}
