//! Reading the log. The head is found by listing, and the state by going back to the last summary.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use tracing::debug;

use super::digest::{self, only_adds};
use super::files::LogFiles;
use super::replay::Vetting;
use super::view::{LogView, Step};
use super::walk::{is_broken, walk_back};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::threads::lock;
use crate::format::Folder;
use crate::format::store::log::entry_folder;
use crate::format::store::{EntryHash, LogFile, LogFileKind, PackInfo, Pin, State, StoreFormat};
use crate::store::crypto::slots;
use crate::store::pin::{PinFile, check_not_rolled_back, check_same_history};
use crate::store::storage::Storage;

/// The log of an open store, and the newest view of it that any thread has read.
pub(in crate::store) struct Log {
    storage: Arc<Storage>,
    files: LogFiles,
    pin: Option<PinFile>,
    view: Mutex<LogView>,
    /// `None` unless the log is read as an append-only store's trusted machine reads it.
    pub(super) vetting: Mutex<Option<Vetting>>,
    pub(super) stance: Stance,
    /// Set while this machine makes itself the single writer, whoever has been that.
    pub(super) is_taking_over: AtomicBool,
}

/// How a machine approaches a store, whatever that says of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stance {
    #[default]
    AsTheStoreSays,
    /// It only ever appends.
    Client,
    /// If the store is append-only, it vets the log as the trusted machine does.
    Wary,
}

impl Log {
    /// `format` is what the store was made as.
    pub fn new(storage: Arc<Storage>, format: StoreFormat, pin: Option<PinFile>, stance: Stance) -> Self {
        let log = Self {
            files: LogFiles::new(storage.clone()),
            storage,
            pin,
            view: Mutex::new(LogView::empty(format)),
            vetting: Mutex::default(),
            stance,
            is_taking_over: AtomicBool::new(false),
        };
        log.take_role(&log.view());
        log
    }

    pub(super) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn files(&self) -> &LogFiles {
        &self.files
    }

    pub fn format(&self) -> StoreFormat {
        lock(&self.view).format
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
    /// With `digest_will_do`, the state may lack most listings.
    pub fn load(&self, pin: Option<&Pin>, digest_will_do: bool) -> Result<()> {
        let is_vetting = match self.stance {
            Stance::Client => false,
            Stance::AsTheStoreSays => self.vet_from_ledger()?,
            Stance::Wary => self.vet_from_ledger()? || self.vet_from_oldest_file()?,
        };
        if is_vetting {
            return self.check_pin_of_vetted(pin);
        }
        self.load_as_it_is(pin, digest_will_do)?;
        if self.stance != Stance::Client && self.storage.machine.is_trusted_in(&self.state()) {
            self.vet_from_oldest_file()?;
        }
        Ok(())
    }

    /// Vetting has followed the chain of hashes itself. What is in question is not pinned, since it may be deleted.
    fn check_pin_of_vetted(&self, pin: Option<&Pin>) -> Result<()> {
        let view = self.view();
        if let Some(pin) = pin {
            check_not_rolled_back(pin, view.head)?;
        }
        if view.findings.is_empty() && pin.is_none_or(|pin| view.head > pin.head) && self.try_to_make_durable(&view) {
            self.save_pin(&view);
        }
        Ok(())
    }

    fn load_as_it_is(&self, pin: Option<&Pin>, digest_will_do: bool) -> Result<()> {
        let pinned_head = pin.map_or(0, |pin| pin.head);
        let digest = if digest_will_do { digest::load(&self.storage.cache, &self.files) } else { None };
        let mut pinned_hash = self.catch_up(digest.unwrap_or_else(|| self.view()), pinned_head)?;
        let view = self.view();
        if let Some(pin) = pin
            && pin.head > 0
        {
            check_not_rolled_back(pin, view.head)?;
            if pinned_hash.is_none() && pin.head > view.state.floor() {
                pinned_hash = self.files.read_entry(pin.head)?.map(|opened| opened.hash);
            }
            // An entry that does not open at all is damage, which repair deals with, and not another history.
            // At the floor, what was pinned may have been a late writer's void entry.
            if let Some(hash) = pinned_hash.filter(|_| pin.head > view.state.floor()) {
                check_same_history(pin, hash)?;
            }
        }
        let pin_is_behind = self.pin.is_some() && pin.is_none_or(|pin| view.head > pin.head);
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
        let Some(file) = &self.pin else { return };
        file.save(&Pin {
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
        if self.is_vetting() {
            self.vet_new_entries()?;
            return Ok(self.state());
        }
        let view = self.view();
        let next = view.head + 1;
        self.catch_up(view, next)?;
        Ok(self.state())
    }

    /// Whether the newest entry that has been read is gone with none after it, or is another now. A refresh looks only
    /// past that entry, and so does not notice.
    pub fn has_gone_back(&self) -> Result<bool> {
        let LogView { head, head_hash, .. } = self.view();
        if head_hash == EntryHash::default() {
            return Ok(false);
        }
        if self.files.read_entry(head)?.is_some_and(|opened| opened.hash == head_hash) {
            return Ok(false);
        }
        // gc deletes an entry only once there are later ones.
        let numbers = self.files.numbers_from(head)?;
        Ok(numbers.is_empty() || numbers.contains(&head))
    }

    /// As [`Self::refresh`], and the state has every listing afterwards.
    pub(super) fn refresh_in_full(&self) -> Result<Arc<State>> {
        let view = self.view();
        if view.is_digest {
            self.catch_up(LogView::empty(view.format), view.head)?;
        }
        let state = self.refresh()?;
        if self.view().is_digest {
            return Err(Error::damaged("the log has lost its newest entries").with_remedy(Remedy::AcceptRollback));
        }
        Ok(state)
    }

    /// Reads from `view` up to the head, which is looked for among the numbers from `first` on.
    /// Returns the hash of entry `first`, if that was among the entries read.
    fn catch_up(&self, view: LogView, first: u64) -> Result<Option<EntryHash>> {
        let listed = self.files.list(first)?;
        let head = listed.keys().filter(|file| file.kind == LogFileKind::Entry).map(|file| file.number).max();
        let first_hash = match head {
            Some(head) => self.read_up_to(head, view, first)?,
            None => None,
        };
        let is_base_beyond = |file: &&LogFile| file.kind == LogFileKind::Base && Some(file.number) > head;
        for &base in listed.keys().rev().filter(is_base_beyond) {
            if self.go_on_from_base(base)? {
                break;
            }
        }
        Ok(first_hash)
    }

    /// Takes the state from a base that no entry reaches, and returns whether it did. gc deletes a base's own entry only
    /// after the next has raised the floor, so that one is lost, and writers stop until a repair has recorded it.
    fn go_on_from_base(&self, base: LogFile) -> Result<bool> {
        let mut view = self.view();
        // Any client of an append-only store can add a base. And a listing that was made beside a gc may have missed
        // both the old entries and the new one.
        if view.state.is_append_only() || !self.files.numbers_from(base.number)?.is_empty() {
            return Ok(false);
        }
        let Some(mut summary) = self.files.read_copy_of_summary(base)? else { return Ok(false) };
        debug!(base = base.number, "the log has lost all entries above its base");
        summary.state.fields.set(&State::FLOOR, &base.number);
        view.advance([(base.number, Step::Summary(summary)), (base.number + 1, Step::Lost)]);
        self.check_master_key(&view)?;
        self.adopt(view);
        Ok(true)
    }

    /// The part of [`Self::catch_up`] that reads the entries.
    fn read_up_to(&self, head: u64, view: LogView, first: u64) -> Result<Option<EntryHash>> {
        let steps = self.steps_up_to(head, &view)?;
        let first_hash = steps.iter().find(|(number, _)| *number == first).and_then(|(_, step)| step.hash());
        if view.is_digest && !self.continues(&view, head, &steps)? {
            debug!("the digest will not do; reading the full state");
            return self.catch_up(LogView::empty(view.format), first);
        }
        let mut view = view;
        view.advance(steps.into_iter().rev());
        debug!(head = view.head, lost_entries = view.lost.len(), "read the log");
        self.check_master_key(&view)?;
        self.adopt(view);
        Ok(first_hash)
    }

    /// Whether `steps`, which lead back from `head`, give a state that a create can go by when they follow `digest`.
    fn continues(&self, digest: &LogView, head: u64, steps: &[(u64, Step)]) -> Result<bool> {
        let follows = match steps.last() {
            Some((_, Step::Summary(_))) => return Ok(true),
            Some((_, Step::Entry(oldest))) => oldest.entry.previous == digest.head_hash,
            Some((_, Step::Lost)) => false,
            None => {
                head == digest.head
                    && self.files.read_entry(head)?.is_some_and(|opened| opened.hash == digest.head_hash)
            }
        };
        let adds = |step: &Step| matches!(step, Step::Entry(opened) if opened.entry.changes.iter().all(only_adds));
        Ok(follows && steps.iter().all(|(_, step)| adds(step)))
    }

    /// The steps from `head` or from a later head back to `known`, newest first. A file that gc deletes during the walk
    /// looks lost, and a late writer may even put another in its place. But gc raises the floor first. So a loss counts
    /// only if the floor is afterwards where the walk found it.
    pub(super) fn steps_up_to(&self, mut head: u64, known: &LogView) -> Result<Vec<(u64, Step)>> {
        loop {
            let walked = walk_back(&self.files, head, known);
            let floor = match &walked {
                Ok(steps) if is_broken(steps, known) => steps.iter().filter_map(|(_, step)| step.floor()).max(),
                Err(error) if error.kind() == ErrorKind::Damaged => None,
                Ok(_) | Err(_) => return walked,
            };
            let Some(&later) = self.files.numbers_from(head + 1)?.last() else { return walked };
            if floor.is_some() && self.files.read_entry(later)?.map(|opened| opened.floor()) == floor {
                return walked;
            }
            head = later;
        }
    }

    /// Fails unless our master key is the store's. To an earlier one, all that is sealed under a later looks damaged.
    pub(super) fn check_master_key(&self, view: &LogView) -> Result<()> {
        let Storage { backend, sealer, opened_by, address, .. } = &*self.storage;
        let Some(key) = opened_by else { return Ok(()) };
        let is_rotating = sealer.previous.is_some();
        let is_named = match view.state.rotation() {
            Some(rotation) => rotation.master == sealer.fingerprint(),
            None => !is_rotating,
        };
        let is_current = if view.lost.is_empty() {
            is_named
        } else {
            (is_named || is_rotating) && slots::list(&**backend)?.contains(key)
        };
        if is_current {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Key, format!("the master key of {address} has been replaced"))
            .with_hint("try again, with a key that was kept"))
    }

    /// Takes a newer view of the log, unless another thread has got further meanwhile.
    pub(super) fn adopt(&self, view: LogView) {
        let mut current = lock(&self.view);
        // Vetting may read the same entries differently, and settling may delete the newest.
        let is_read_anew = view.arrivals.is_some()
            && (view.head == current.head || current.arrivals.is_none() || !current.findings.is_empty());
        if view.head > current.head || (view.head == current.head && current.is_digest) || is_read_anew {
            self.take_role(&view);
            *current = view;
        }
    }
}
