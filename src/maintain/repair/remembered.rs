//! What the readable parts of the log say of snapshots, listed or not. One that was forgotten has to stay so.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::format::store::{Change, Listing, LogEntry, LogFile, LogFileKind, State, Version};
use crate::format::{HistoryId, ObjectId};
use crate::store::{Store, readable};

/// How many entries are in memory at a time. One of format 1 may hold a summary.
const ENTRY_WINDOW: usize = 256;

#[derive(Default)]
pub(super) struct Remembered {
    /// The snapshots that were listed, forgotten or replaced by a rewrite.
    pub named: HashSet<ObjectId>,
    /// The last listing that an edit or a rewrite gave each. It tells of a snapshot whose first entry is lost.
    pub relisted: HashMap<ObjectId, (HistoryId, Listing)>,
    /// The last listing that each has had.
    pub last_listings: HashMap<ObjectId, (HistoryId, Listing)>,
    /// The ids that a rewrite has replaced.
    pub rewritten: HashSet<ObjectId>,
    versions: HashSet<(HistoryId, Version)>,
    /// The state that stands for the entries that gc has deleted.
    pub base: State,
}

impl Remembered {
    pub fn read(store: &Store) -> Result<Self> {
        loop {
            let floor = store.state().floor();
            let remembered = Self::read_from(store, floor)?;
            // If a gc has deleted entries meanwhile, what they said is in its base.
            if store.refresh()?.floor() == floor {
                return Ok(remembered);
            }
        }
    }

    fn read_from(store: &Store, floor: u64) -> Result<Self> {
        let files = store.log_files();
        let mut remembered = Self::default();
        let numbers: Vec<u64> = files.numbers_from(floor + 1)?.into_iter().collect();
        // This is the floor's base, unless a vetted log has lost the entry that raised the floor.
        let is_below_entries = |file: &LogFile| numbers.first().is_none_or(|first| file.number < *first);
        let oldest_base = files.list(floor)?.into_keys().find(|file| file.kind == LogFileKind::Base);
        if let Some(file) = oldest_base.filter(is_below_entries)
            && let Some(base) = files.read_summary(file.original(), None)?
        {
            remembered.add_state(&base.state);
            remembered.base = base.state;
        }
        let is_append_only = store.state().is_append_only();
        let read = |number: &u64| {
            let opened = files.read_entry(*number);
            if is_append_only { readable(opened) } else { opened }
        };
        for window in numbers.chunks(ENTRY_WINDOW) {
            store.system().check_interrupt()?;
            let entries: Vec<_> = store.overlapped(|| window.par_iter().map(read).collect::<Result<_>>())?;
            for opened in entries.into_iter().flatten() {
                for change in opened.entry.changes {
                    remembered.add_change(change);
                }
                if let Some(summary) = &opened.entry.summary {
                    remembered.add_state(summary);
                }
            }
        }
        if is_append_only {
            // Nobody has vetted a client's edit of a snapshot that was not listed.
            remembered.relisted.clear();
        }
        remembered.add_state(&store.state());
        Ok(remembered)
    }

    pub fn add_listing(&mut self, source: &HistoryId, listing: &Listing) {
        self.named.insert(listing.id);
        self.last_listings.insert(listing.id, (source.clone(), listing.clone()));
        self.versions.insert((source.clone(), listing.version));
    }

    fn add_state(&mut self, state: &State) {
        for (source, listing) in state.all_snapshots() {
            self.add_listing(source, listing);
        }
    }

    fn add_change(&mut self, change: Change) {
        match change {
            Change::AddSnapshot(source, listing) => self.add_listing(&source, &listing),
            Change::Forget(_, id) => {
                self.named.insert(id);
            }
            Change::Relist(source, old_id, listing) => {
                if old_id != listing.id {
                    self.named.insert(old_id);
                    self.rewritten.insert(old_id);
                }
                self.last_listings.insert(listing.id, (source.clone(), listing.clone()));
                self.relisted.insert(listing.id, (source, listing));
            }
            _ => {}
        }
    }

    /// Takes in the snapshots of an entry that a sync tool has set aside. Their versions may have gone to others.
    pub fn add_conflict(&mut self, entry: &LogEntry, state: &State) {
        for change in &entry.changes {
            let Change::AddSnapshot(source, listing) = change else { continue };
            let mut listing = listing.clone();
            let last_saved = state.histories.get(source).map_or(0, |history| history.last_saved);
            if matches!(listing.version, Version::Saved(number) if number <= last_saved) {
                listing.version = Version::Salvaged;
            }
            self.relisted.entry(listing.id).or_insert((source.clone(), listing));
        }
    }

    /// Whether it is known what became of each snapshot that the entry adds.
    pub fn knows_snapshots_of(&self, entry: &LogEntry) -> bool {
        entry
            .changes
            .iter()
            .all(|change| !matches!(change, Change::AddSnapshot(_, listing) if !self.named.contains(&listing.id)))
    }

    /// Whether it is known what became of an ordinary version.
    pub fn accounts_for(&self, source: &HistoryId, number: u64) -> bool {
        self.versions.contains(&(source.clone(), Version::Saved(number)))
            || self.base.histories.get(source).is_some_and(|history| number <= history.last_saved)
    }
}
