//! Reading the log. The head is found by listing, and the state by going back to the last summary.
//!
//! An entry that is missing or unreadable is damage, never the end of the log.

use std::sync::{Arc, Mutex};

use tracing::debug;

use super::entry::Entries;
use super::view::LogView;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::Folder;
use crate::format::store::log::{entry_folder, entry_name, last_summary};
use crate::format::store::{EntryHash, LogEntry, PackInfo, Pin, State};
use crate::store::pin::{PinFile, check_not_rolled_back, check_same_history};
use crate::store::storage::Storage;

/// More lost entries than this since the last summary mean that the head is a stray file with a huge number.
/// Without a bound, a reader would ask for every number below it.
const MAX_LOST: usize = 100_000;

/// The log of an open store, and the newest view of it that any thread has read.
pub(in crate::store) struct Log {
    storage: Arc<Storage>,
    entries: Entries,
    pin: PinFile,
    view: Mutex<LogView>,
}

/// What was found under one number.
struct NumberedEntry {
    number: u64,
    /// `None` if the entry is lost.
    opened: Option<(LogEntry, EntryHash)>,
}

impl Log {
    pub fn new(storage: Arc<Storage>, pin: PinFile) -> Self {
        Self { entries: Entries::new(storage.clone()), storage, pin, view: Mutex::default() }
    }

    pub(super) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    pub fn view(&self) -> LogView {
        lock(&self.view).clone()
    }

    pub fn state(&self) -> Arc<State> {
        lock(&self.view).state.clone()
    }

    /// The state to read objects by. While the log has lost entries, it has every pack that lies in the store, since a
    /// lost entry may have added any of them.
    pub fn state_for_reading(&self) -> Result<Arc<State>> {
        let view = self.view();
        if view.lost.is_empty() {
            return Ok(view.state);
        }
        let mut state = State::clone(&view.state);
        for file in self.storage.backend.list(Folder::Packs.name(), "")? {
            if let Some(name) = Folder::Packs.parse(&file.name) {
                state.packs.entry(name).or_insert(PackInfo::of_size(file.size));
            }
        }
        Ok(Arc::new(state))
    }

    /// Reads the log for the first time, checks that it continues the one that was pinned, and moves the pin on.
    pub fn load(&self, pin: Option<&Pin>) -> Result<()> {
        let pinned_head = pin.map_or(0, |pin| pin.head);
        let mut pinned_hash = self.catch_up(pinned_head)?;
        let view = self.view();
        if let Some(pin) = pin
            && pin.head > 0
        {
            check_not_rolled_back(pin, view.head)?;
            if pinned_hash.is_none() {
                pinned_hash = self.entries.read(pin.head)?.map(|(_, hash)| hash);
            }
            // An entry that does not open at all is damage, which repair deals with, and not another history.
            if let Some(hash) = pinned_hash {
                check_same_history(pin, hash)?;
            }
        }
        let pin_is_behind = pin.is_none_or(|pin| view.head > pin.head);
        if pin_is_behind && view.lost.is_empty() && self.try_to_make_durable(&view) {
            self.save_pin(&view);
        }
        Ok(())
    }

    /// Whether the head may be pinned. Another writer may not have synced its entry yet, and if a power cut took
    /// an entry that is pinned, the store would look rolled back. A slow store is not asked to sync, as that
    /// would add a round trip to every opening.
    fn try_to_make_durable(&self, view: &LogView) -> bool {
        view.head == 0 || self.storage.is_slow() || self.sync().is_ok()
    }

    /// Records on this machine that the store has got as far as `view`.
    pub fn save_pin(&self, view: &LogView) {
        let Storage { address, sealer, .. } = &*self.storage;
        self.pin.save(&Pin {
            address: address.clone(),
            store_id: sealer.store_id,
            encrypted: sealer.is_encrypted(),
            head: view.head,
            head_hash: view.head_hash,
        });
    }

    /// Makes the entries up to the head durable, whoever wrote them.
    pub fn sync(&self) -> Result<()> {
        self.storage.backend.sync(&entry_folder(self.view().head))
    }

    /// Reads what others have committed since the last look.
    pub fn refresh(&self) -> Result<Arc<State>> {
        let next = self.view().head + 1;
        self.catch_up(next)?;
        Ok(self.state())
    }

    /// Reads up to the head, which is looked for among the numbers from `first` on.
    /// Returns the hash of entry `first`, if that was among the entries read.
    fn catch_up(&self, first: u64) -> Result<Option<EntryHash>> {
        let mut view = self.view();
        let Some(&head) = self.entries.numbers_from(first)?.last() else { return Ok(None) };
        let mut first_hash = None;
        for NumberedEntry { number, opened } in self.read_backwards(head, view.head)?.into_iter().rev() {
            let Some((entry, hash)) = opened else {
                view.append_lost(number);
                continue;
            };
            if number == first {
                first_hash = Some(hash);
            }
            view.append(number, entry, hash);
        }
        debug!(head, lost_entries = view.lost.len(), "read the log");
        self.adopt(view);
        Ok(first_hash)
    }

    /// The entries from `head` back to the newest summary or to the one after `known`, newest first.
    fn read_backwards(&self, head: u64, known: u64) -> Result<Vec<NumberedEntry>> {
        let mut prefetched = self.entries.prefetch(known.max(last_summary(head)).max(1), head)?;
        let mut entries = Vec::new();
        let mut expected_hash = None;
        let mut lost = 0;
        for number in (known + 1..=head).rev() {
            let at_hand = prefetched.remove(&number).or_else(|| self.entries.cached(number, expected_hash));
            let opened = match at_hand {
                Some(file) => self.entries.open(number, &file)?,
                None => self.entries.read(number)?,
            };
            if opened.is_none() {
                lost += 1;
            }
            if lost > MAX_LOST {
                return Err(Error::new(ErrorKind::Damaged, format!("log entry {head} is far beyond all the others"))
                    .with_path(entry_name(head))
                    .with_hint("move that file out of the store's log folder"));
            }
            expected_hash = opened.as_ref().map(|(entry, _)| entry.previous);
            let has_summary = opened.as_ref().is_some_and(|(entry, _)| entry.summary.is_some());
            entries.push(NumberedEntry { number, opened });
            if has_summary {
                break;
            }
        }
        Ok(entries)
    }

    /// Takes a newer view of the log, unless another thread has got further meanwhile.
    pub(super) fn adopt(&self, view: LogView) {
        let mut current = lock(&self.view);
        if view.head > current.head {
            *current = view;
        }
    }
}
