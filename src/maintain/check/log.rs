//! Checking the log from its floor on: that each entry opens and follows the one before, and that every copy is whole.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::share::Share;
use crate::base::error::Result;
use crate::format::store::{EntryHash, LogFile, LogFileKind, StoreFormat};
use crate::maintain::inventory::{Fault, Inventory};
use crate::store::Store;

/// How many log entries are read between two looks for an interrupt.
const ENTRY_WINDOW: usize = 1024;

/// The most entries that are reported from one run of missing numbers. A reader stops at a summary, so nothing else
/// bounds such a run before one, and a crafted entry may have any number.
const MAX_MISSING_IN_A_ROW: usize = 1 << 20;

#[derive(Default)]
pub(in crate::maintain) struct LogFaults {
    /// The entries of which no copy is whole.
    pub lost: BTreeMap<u64, Fault>,
    /// The files that are at fault although others say the same.
    pub redundant: BTreeMap<LogFile, Fault>,
    /// The paths of the entries that a sync tool has set aside.
    pub conflicts: Vec<String>,
    /// The entries whose writers were stopped before they had stored the second copy. That is no damage.
    pub without_copy: Vec<u64>,
}

impl LogFaults {
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.redundant.is_empty() && self.conflicts.is_empty()
    }

    /// Leaves out the files that a gc may have deleted since, as it raised the floor.
    pub fn drop_void(&mut self, floor: u64) {
        self.lost.retain(|number, _| *number >= floor);
        self.redundant
            .retain(|file, _| file.number > floor || (file.number == floor && file.kind == LogFileKind::Base));
    }
}

/// What ties a log entry to its neighbours.
#[derive(Clone, Copy, PartialEq)]
struct Links {
    previous: EntryHash,
    own: EntryHash,
    format: StoreFormat,
}

/// What one copy of an entry gave.
type Reading = std::result::Result<Links, Fault>;

pub(super) fn check_log(store: &Store, inventory: &Inventory, share: Share) -> Result<LogFaults> {
    let floor = inventory.state.floor();
    let mut files = store.log_files().list(floor + 1)?;
    files.retain(|file, _| file.number <= inventory.head);
    let mut numbers: Vec<u64> =
        files.keys().filter(|file| file.kind == LogFileKind::Entry).map(|file| file.number).collect();
    numbers.dedup();
    let faults = LogFaults { lost: missing_entries(floor, &numbers), ..LogFaults::default() };
    let mut check = LogCheck { store, files, faults };
    numbers.retain(|number| share.has_entry(*number));
    check.check_entries(&numbers)?;
    check.check_summaries(floor)?;

    let mut faults = check.faults;
    faults.conflicts = store.conflict_copies()?.into_iter().map(|(path, _)| path).collect();
    // A loss that repair has recorded is not reported again.
    faults.lost.retain(|number, _| !inventory.state.lost_entries.contains(number));
    let floor_now = store.refresh()?.floor();
    faults.lost.retain(|number, _| *number > floor_now);
    for number in store.log().lost {
        faults.lost.entry(number).or_insert(Fault::Damaged);
    }
    Ok(faults)
}

struct LogCheck<'a> {
    store: &'a Store,
    /// The files above the floor, with their sizes.
    files: BTreeMap<LogFile, u64>,
    faults: LogFaults,
}

impl LogCheck<'_> {
    /// Checks that each entry opens and, where the one before it is among `numbers` too, that it follows that one.
    fn check_entries(&mut self, numbers: &[u64]) -> Result<()> {
        let mut last_opened: Option<(u64, EntryHash)> = None;
        for window in numbers.chunks(ENTRY_WINDOW) {
            self.store.system().check_interrupt()?;
            let read_both =
                |&number| Ok((self.read(LogFile::entry(number))?, self.read(LogFile::entry(number).copy())?));
            let readings: Vec<(Reading, Reading)> = window.par_iter().map(read_both).collect::<Result<_>>()?;
            for (&number, (first, second)) in window.iter().zip(readings) {
                let Some(links) = self.judge(number, first, second) else { continue };
                if let Some((last_number, last_hash)) = last_opened
                    && last_number == number - 1
                    && last_hash != links.previous
                {
                    self.faults.lost.insert(last_number, Fault::OutOfChain);
                }
                last_opened = Some((number, links.own));
            }
        }
        Ok(())
    }

    fn read(&self, file: LogFile) -> Result<Reading> {
        if !self.files.contains_key(&file) {
            return Ok(Err(Fault::Missing));
        }
        Ok(match self.store.log_files().read_copy_of_entry(file) {
            Ok(Some(opened)) => Ok(Links { previous: opened.entry.previous, own: opened.hash, format: opened.format }),
            Ok(None) => Err(Fault::Damaged),
            Err(error) => Err(Fault::shown_by(error, self.store)?),
        })
    }

    /// Notes what is wrong with an entry's two copies. Returns the links of the one that a reader would take.
    fn judge(&mut self, number: u64, first: Reading, second: Reading) -> Option<Links> {
        let file = LogFile::entry(number);
        let links = first.as_ref().or(second.as_ref()).ok().copied();
        let LogFaults { lost, redundant, without_copy, .. } = &mut self.faults;
        match (first, second) {
            (Err(fault), Err(_)) => {
                lost.insert(number, fault);
            }
            (Err(fault), Ok(_)) => {
                redundant.insert(file, fault);
            }
            (Ok(first), Err(Fault::Missing)) => {
                if first.format == StoreFormat::Two {
                    without_copy.push(number);
                }
            }
            (Ok(first), Ok(second)) if first == second => {}
            (Ok(_), second) => {
                redundant.insert(file.copy(), second.err().unwrap_or(Fault::Damaged));
            }
        }
        links
    }

    fn check_summaries(&mut self, floor: u64) -> Result<()> {
        let mut wanted: Vec<LogFile> =
            self.files.keys().filter(|file| file.kind == LogFileKind::Summary).copied().collect();
        if floor > 0 {
            wanted.extend([LogFile::base(floor), LogFile::base(floor).copy()]);
        }
        let files = self.store.log_files();
        for file in wanted {
            let fault = match files.read_copy_of_summary(file) {
                Ok(Some(_)) => continue,
                Ok(None) if files.list(file.number)?.contains_key(&file) => Fault::Damaged,
                // Writers delete the summaries that later ones have replaced.
                Ok(None) if file.kind == LogFileKind::Summary => continue,
                Ok(None) => Fault::Missing,
                Err(error) => Fault::shown_by(error, self.store)?,
            };
            self.faults.redundant.insert(file, fault);
        }
        Ok(())
    }
}

/// The numbers that are lacking between `floor` and the last of `numbers`, which ascend.
fn missing_entries(floor: u64, numbers: &[u64]) -> BTreeMap<u64, Fault> {
    let mut faults = BTreeMap::new();
    let mut expected = floor + 1;
    for &number in numbers {
        for missing in (expected..number).take(MAX_MISSING_IN_A_ROW) {
            faults.insert(missing, Fault::Missing);
        }
        expected = number + 1;
    }
    faults
}
