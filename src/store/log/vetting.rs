//! The log of an append-only store, as its trusted machine reads it, and how that machine settles what it finds.
//!
//! The ledger in the state directory spares it the entries that it has vetted before, and remembers when each snapshot
//! arrived. Without one, it begins at the oldest file of the log. A ledger is given up only if the log has lost a file
//! that it rests on, which no client can bring about, and never for what a file says or for its time.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::files::OpenedEntry;
use super::read::Log;
use super::replay::{Replay, Rival, Vetting, readable};
use super::send::Winner;
use super::view::{Finding, LogView};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::threads::lock;
use crate::format::codec;
use crate::format::store::Ledger;
use crate::format::store::log::{FOLDER, entry_folder, entry_hash};
use crate::format::store::{ARRIVALS, Change, LogFile, LogFileKind, State, StoreFormat};
use crate::os::File;
use crate::store::files::delete;
use crate::store::machine::note_name;
use crate::store::role::Role;

/// Entries further than this beyond the vetted ones are deleted when findings are settled. The log could otherwise be
/// made to use up its numbers.
const MAX_LEAP: u64 = 1_000_000_000;

/// SFTP and S3 give times in whole seconds.
const TICK_OF_STORAGE: Duration = Duration::from_millis(1100);

impl Log {
    /// Starts vetting if this machine has a ledger of the store. Returns whether it has.
    pub(super) fn vet_from_ledger(&self) -> Result<bool> {
        let Some(ledger) = self.load_ledger()? else { return Ok(false) };
        let head = ledger.head;
        // No client can remove an entry. So another machine has been trusted since, or an older copy was put back.
        if readable(self.files().read_entry(head))?.is_none_or(|entry| entry.hash != ledger.summary.entry) {
            debug!("the log no longer has the ledger's last entry");
            return self.vet_from_oldest_file();
        }
        self.start_vetting(Replay::from_ledger(ledger), Vec::new(), false)?;
        // A client can put back an entry that gc has deleted, which would make a stale ledger look current.
        if !self.view().findings.is_empty()
            && self.has_lost_vetted_start()?
            && let Some(later) = Replay::from_oldest_file(self.files())?.filter(|start| start.view.head >= head)
        {
            debug!("the log begins beyond the ledger");
            self.start_vetting_at(later)?;
        }
        Ok(true)
    }

    /// Whether both copies are gone of the file with which the vetted log begins.
    fn has_lost_vetted_start(&self) -> Result<bool> {
        let floor = lock(&self.vetting).as_ref().map_or(0, |vetting| vetting.vetted.view.state.floor());
        let start = if floor == 0 { LogFile::entry(1) } else { LogFile::base(floor) };
        let files = self.files().list(start.number)?;
        Ok(!files.contains_key(&start) && !files.contains_key(&start.copy()))
    }

    /// Starts vetting if the store is append-only, whatever its newest entries say. Returns whether it is.
    pub(super) fn vet_from_oldest_file(&self) -> Result<bool> {
        let mut last_start = None;
        while let Some(start) = Replay::from_oldest_file(self.files())?
            && last_start.replace(start.view.head) != Some(start.view.head)
        {
            self.start_vetting_at(start)?;
            // A gc that shortens the log meanwhile leaves a gap, and another file to begin at.
            if self.view().findings.is_empty() {
                break;
            }
        }
        Ok(last_start.is_some())
    }

    /// Fails if the state says that the store is an ordinary one, while a beginning of its log says that it is
    /// append-only. No store goes back, so a client has lied, and a machine without a ledger has believed it.
    pub fn check_not_disguised(&self) -> Result<()> {
        if self.state().is_append_only() || Replay::from_oldest_file(self.files())?.is_none() {
            return Ok(());
        }
        let message =
            format!("the store at {} is append-only, and its newest entries deny that", self.storage().address);
        Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::Review))
    }

    /// Starts vetting what follows the entry by which this machine has just made the store append-only.
    pub fn vet_from_here(&self) -> Result<()> {
        self.start_vetting(Replay::trusting(self.view(), self.storage().system.clock.now().into()), Vec::new(), true)
    }

    /// Starts vetting at a file that was chosen for its time.
    fn start_vetting_at(&self, start: Replay) -> Result<()> {
        let rivals = start.rivals(self.files(), &self.storage().sealer.store_id)?;
        self.start_vetting(start, rivals, true)
    }

    /// The states that other beginnings of the log lead to, if they have listings or keys that the vetted one lacks.
    pub fn rival_states(&self) -> Vec<Arc<State>> {
        lock(&self.vetting).iter().flat_map(|vetting| &vetting.rivals).map(|rival| rival.state.clone()).collect()
    }

    fn start_vetting(&self, vetted: Replay, rivals: Vec<Rival>, replaces_ledger: bool) -> Result<()> {
        if replaces_ledger && self.load_ledger()?.is_some() {
            let _lock = self.storage().machine.lock(&self.ledger_name())?;
            self.storage().machine.save(&self.ledger_name(), b"")?;
        }
        *lock(&self.vetting) = Some(Vetting { vetted, misleading_summary: None, rivals });
        self.vet_new_entries()?;
        let view = self.view();
        if view.findings.is_empty() && self.misleads_other_readers(&view)? {
            let what =
                "reads differently on other machines: a summary or a copy is false, or an earlier entry is damaged"
                    .to_owned();
            if let Some(vetting) = &mut *lock(&self.vetting) {
                vetting.misleading_summary = Some(Finding { entry: view.head, time: None, what });
            }
            self.vet_new_entries()?;
        }
        Ok(())
    }

    fn misleads_other_readers(&self, vetted: &LogView) -> Result<bool> {
        match self.read_as_others_do(vetted.head) {
            // This machine's own gc may have moved the head meanwhile.
            Ok(view) if view.head != vetted.head => Ok(false),
            Ok(view) => Ok(view.state != vetted.state || view.head_hash != vetted.head_hash || !view.lost.is_empty()),
            Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The log up to `head`, with every entry and summary taken at its word.
    pub fn read_as_others_do(&self, head: u64) -> Result<LogView> {
        // A summary of our own in the cache would hide the one that a client has put in its place.
        self.storage().cache.prune(FOLDER, |_| false);
        let mut view = LogView::empty(StoreFormat::Two);
        let steps = self.steps_up_to(head, &view)?;
        view.advance(steps.into_iter().rev());
        Ok(view)
    }

    pub(super) fn is_vetting(&self) -> bool {
        lock(&self.vetting).is_some()
    }

    pub(super) fn vet_new_entries(&self) -> Result<()> {
        let mut vetting = lock(&self.vetting);
        let Some(Vetting { vetted, misleading_summary, rivals }) = &mut *vetting else { return Ok(()) };
        let machine = &self.storage().machine;
        // Another process of this machine may have vetted entries that its gc is now deleting.
        let _lock =
            if machine.is_trusted_in(&vetted.view.state) { Some(machine.lock(&self.ledger_name())?) } else { None };
        let ledger = self.load_ledger()?;
        let saved_head = ledger.as_ref().map_or(0, |ledger| ledger.head);
        if let Some(ledger) = ledger.filter(|ledger| ledger.head > vetted.view.head) {
            *vetted = Replay::from_ledger(ledger);
        }

        let mut view = vetted.catch_up(self.files(), &self.storage().sealer.store_id)?;
        Arc::make_mut(&mut view.findings).extend(misleading_summary.clone());
        Arc::make_mut(&mut view.findings).extend(rivals.iter().map(|rival| rival.finding.clone()));
        self.check_master_key(&view)?;
        // A beginning that is in question must not become the ledger, which the next process would believe.
        if rivals.is_empty() && vetted.view.head > saved_head && machine.is_trusted_in(&vetted.view.state) {
            // The ledger must not get ahead of what a power cut leaves.
            self.storage().backend.sync(&entry_folder(vetted.view.head))?;
            self.save_ledger(&vetted.to_ledger())?;
        }
        self.adopt(view);
        Ok(())
    }

    /// Ends all findings with one signed entry, which says that the store's state is `state`. `seen` is the view that
    /// the decision was made by.
    pub fn settle_as(&self, state: State, seen: &LogView) -> Result<()> {
        let gate = &self.storage().gate;
        gate.prove_right_to_delete()?;
        let last_vetted = lock(&self.vetting).as_ref().map_or(seen.head, |vetting| vetting.vetted.view.head);
        let last_allowed = last_vetted + MAX_LEAP;
        let files: Vec<_> = self.files().list(1)?.into_keys().collect();
        let entries = || files.iter().filter(|file| file.kind == LogFileKind::Entry).map(|file| file.number);
        let meanwhile =
            || Error::new(ErrorKind::Busy, "a client has added to the store meanwhile").with_hint("try again");
        // The vetting may have begun at a base above which all entries are lost.
        let numbers = || entries().chain([last_vetted]);
        if numbers().max() != Some(seen.head) {
            return Err(meanwhile());
        }
        let head = numbers().filter(|number| *number <= last_allowed).max().unwrap_or(0);
        let beyond: Vec<String> = files.iter().filter(|file| file.number > head).map(|file| file.path()).collect();

        let before = LogView { state: Arc::new(state), head, ..seen.clone() };
        let (mut entry, _) = self.next_entry(&before, Vec::new());
        entry.summary = Some(State::clone(&before.state));
        self.sign(head + 1, &mut entry)?;
        let file = self.files().seal_entry(head + 1, &entry, StoreFormat::Two)?;
        gate.set_role(Role::Trusted);
        if self.send(head + 1, &file)? == Winner::Another {
            return Err(meanwhile());
        }
        self.files().write_copy_of_entry(head + 1, || Ok(true))?;
        delete(self.storage(), &beyond.iter().map(String::as_str).collect::<Vec<_>>())?;

        // The entry may name another trusted machine than the one whose signature a replay would ask for.
        let after =
            LogView { head: head + 1, head_hash: entry_hash(&file), findings: Arc::default(), claimed: None, ..before };
        let settled = Replay::trusting(after, self.storage().system.clock.now().into());
        *lock(&self.vetting) = Some(Vetting { vetted: settled, misleading_summary: None, rivals: Vec::new() });
        self.vet_new_entries()
    }

    /// Keeps this machine's other processes from raising the floor, or deleting what lies beneath it, meanwhile.
    pub(super) fn lock_floor(&self) -> Result<Option<File>> {
        if !self.is_vetting() {
            return Ok(None);
        }
        self.storage().machine.lock(&note_name("floors", &[&self.storage().sealer.store_id])).map(Some)
    }

    /// Waits until whatever a client stores from now on is later, by the storage's clock, than the base just written.
    pub(super) fn let_base_age(&self) {
        if self.is_vetting() {
            self.storage().system.clock.sleep(TICK_OF_STORAGE);
        }
    }

    /// Whether the store has become append-only above the floor, or has had findings settled there. Until the floor is
    /// raised, other machines may have nowhere to begin their vetting, and verify meets the rubbish.
    pub fn is_settled_above_floor(&self) -> Result<bool> {
        if !self.is_vetting() {
            return Ok(false);
        }
        let names_trusted =
            |change: &Change| matches!(change, Change::SetOnStore(field) if field.is_to(&State::APPEND_ONLY));
        for number in self.files().numbers_from(self.state().floor().max(1) + 1)? {
            // The entry that raises the floor says every field again, and is the one that has the arrivals.
            if let Some(OpenedEntry { entry, .. }) = readable(self.files().read_entry(number))?
                && (entry.summary.is_some()
                    || (entry.changes.iter().any(names_trusted) && !entry.fields.has(&ARRIVALS)))
            {
                return Ok(true);
            }
        }
        Ok(self.state().floor() == 0 && Replay::from_oldest_file(self.files())?.is_none())
    }

    /// Leaves the floor's base as the only file from which a machine could begin its vetting. The oldest goes last,
    /// so that no kill leaves a client's in its place. Returns their paths and sizes.
    pub(super) fn delete_other_starts(&self, keeps_entry_1: bool) -> Result<Vec<(String, u64)>> {
        let floor = self.state().floor();
        let is_other_start = |name: LogFile| match name.kind {
            LogFileKind::Base => name.number != floor,
            LogFileKind::Entry => name.number == 1 && (name.is_copy || !keeps_entry_1),
            LogFileKind::Summary => false,
        };
        let mut starts = self.storage().backend.list(FOLDER, "")?;
        starts.retain(|file| LogFile::parse(&file.name).is_some_and(is_other_start));
        starts.sort_by_key(|file| Reverse(file.modified));
        self.sync()?;
        for file in &starts {
            self.storage().backend.delete(&file.name)?;
        }
        Ok(starts.into_iter().map(|file| (file.name, file.size)).collect())
    }

    /// A copy of a store has its id and may go its own way, so the address counts too.
    fn ledger_name(&self) -> String {
        note_name("ledgers", &[&self.storage().sealer.store_id, self.storage().address.as_bytes()])
    }

    /// A ledger that is damaged counts as none.
    fn load_ledger(&self) -> Result<Option<Ledger>> {
        let note = self.storage().machine.read(&self.ledger_name())?;
        Ok(note.and_then(|note| {
            let (record, hash) = note.split_last_chunk::<32>()?;
            codec::decode_with_fields(record, "").ok().filter(|_| blake3::hash(record) == *hash)
        }))
    }

    fn save_ledger(&self, ledger: &Ledger) -> Result<()> {
        let mut note = codec::encode_with_fields(ledger);
        note.extend(*blake3::hash(&note).as_bytes());
        self.storage().machine.save(&self.ledger_name(), &note)
    }
}
