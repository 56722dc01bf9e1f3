//! Shortening the log of format 2: store a base, commit the floor, and only then delete what lies beneath it.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use tracing::debug;

use super::read::Log;
use super::view::LogView;
use crate::base::error::{Error, Optional, Result};
use crate::format::Folder;
use crate::format::store::log::{KEPT_FOR_FORMAT_1, entry_folder};
use crate::format::store::{Change, LogFile, LogFileKind, State, Summary, Version};
use crate::store::files::{self, delete};

/// For this long after an upgrade, all entries of format 1 stay. Release 0.1 takes any free number for a new one, so a
/// process of that release which stalled just before its commit must find its number taken. A gc of its own would
/// otherwise go on to delete packs.
const GRACE_FOR_FORMAT_1: SignedDuration = SignedDuration::from_hours(90 * 24);

/// What becomes of the entries from before an upgrade, apart from the last few, which always stay.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntriesOfFormat1 {
    KeepDuringGrace,
    /// The user has asked that nothing old be left.
    Delete,
}

/// Whether raising the floor may be put off while a pack that has been retired is not deleted yet.
///
/// Beneath the floor, the entry that added such a pack can look like one that a sync tool has brought too late.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    CanWait,
    Now,
}

impl Log {
    /// Makes all entries so far void. Returns the bytes that it wrote.
    pub fn raise_floor(&self, urgency: Urgency) -> Result<u64> {
        let _lock = self.lock_floor()?;
        self.refresh_in_full()?;
        let view = self.view();
        view.refuse_lost_entries(&[])?;
        view.check_features_for_writing()?;
        if view.head == 0 {
            return Ok(0);
        }
        // An append-only store has no conflict copies, and its clients must not be able to keep the log long.
        if urgency == Urgency::CanWait && !view.state.is_append_only() && self.has_undeleted_pack(&view)? {
            debug!("leaving the floor where it is, since a retired pack has yet to be deleted");
            return Ok(0);
        }
        let base = LogFile::base(view.head);
        let summary = Summary { entry: view.head_hash, state: State::clone(&view.state) };
        let file = self.files().seal_summary(&base.path(), &summary)?;
        for name in [base, base.copy()] {
            self.write_base(name, &file, &summary)?;
        }
        self.let_base_age();
        self.commit(|state| {
            if view.head <= state.floor() {
                return Ok(Vec::new());
            }
            let mut changes = what_no_repair_could_find(state);
            changes.push(Change::SetOnStore(State::FLOOR.set_to(&view.head)));
            Ok(changes)
        })?;
        debug!(floor = view.head, "raised the log's floor");
        Ok(2 * file.len() as u64)
    }

    /// Whether a pack that an entry above the floor has retired is still in the store.
    fn has_undeleted_pack(&self, view: &LogView) -> Result<bool> {
        let mut strays = files::list(self.storage(), &[Folder::Packs.name()])?.packs;
        strays.retain(|name, _| !view.state.packs.contains_key(name));
        let Some(earliest) = strays.keys().map(|name| name.seen).min() else { return Ok(false) };
        let retires_a_stray = |change: &Change| matches!(change, Change::RetirePack(name) if strays.contains_key(name));
        for number in earliest.max(view.state.floor()).saturating_add(1)..=view.head {
            if let Some(opened) = self.files().read_entry(number)?
                && opened.entry.changes.iter().any(retires_a_stray)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// All that the log says is about to rest on this file, so it is read back. Its name may have been taken, by
    /// another gc, by a client that lies, or for an entry that a power cut then took.
    fn write_base(&self, name: LogFile, file: &[u8], summary: &Summary) -> Result<()> {
        let is_right = |found: Summary| found.entry == summary.entry && found.state == summary.state;
        for _ in 0..2 {
            self.files().write(name, file)?;
            if self.files().read_copy_of_summary(name)?.is_some_and(is_right) {
                return Ok(());
            }
            self.storage().backend.delete(&name.path())?;
        }
        // A gc that has got further deletes it.
        Err(Error::overtaken())
    }

    /// Deletes the files that the floor has made void. Returns their paths and sizes.
    pub fn delete_void_files(&self, old: EntriesOfFormat1) -> Result<Vec<(String, u64)>> {
        let _lock = self.lock_floor()?;
        // The ledger has to be past the entries that go.
        self.vet_new_entries()?;
        let state = self.state();
        let floor = state.floor();
        if floor == 0 {
            return Ok(Vec::new());
        }
        let upgraded_at = state.fields.get(&State::UPGRADED_AT).unwrap_or(0);
        // Among the entries that an append-only store kept, a client could hide a false entry 1.
        let is_in_grace = old == EntriesOfFormat1::KeepDuringGrace && !self.is_vetting();
        let keeps_all = upgraded_at > 0 && is_in_grace && self.is_recent(upgraded_at)?;
        let kept = if keeps_all { 1 } else { upgraded_at.saturating_sub(KEPT_FOR_FORMAT_1) + 1 }..=upgraded_at;
        let mut deleted = if self.is_vetting() { self.delete_other_starts(kept.contains(&1))? } else { Vec::new() };
        let mut void = Vec::new();
        let mut folders = BTreeSet::new();
        for (file, size) in self.files().list(1)? {
            let is_void = match file.kind {
                LogFileKind::Base => file.number < floor,
                LogFileKind::Entry if !file.is_copy && kept.contains(&file.number) => false,
                LogFileKind::Entry | LogFileKind::Summary => file.number <= floor,
            };
            if is_void {
                void.push((file.path(), size));
                folders.insert(entry_folder(file.number));
            }
        }
        if void.is_empty() {
            return Ok(deleted);
        }
        // The floor may be another writer's, and not durable yet.
        self.sync()?;
        // If a power cut brought back a deleted pack and only some of the void entries, the one that added that pack
        // would look like an entry that a sync tool has brought too late.
        self.storage().backend.sync(Folder::Packs.name()).optional()?;
        delete(self.storage(), &void.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>())?;
        folders.remove(&entry_folder(floor));
        for folder in folders {
            self.storage().backend.tidy(&folder);
        }
        deleted.extend(void);
        Ok(deleted)
    }

    /// Whether the grace for format 1 still runs, given the entry that upgraded the store.
    fn is_recent(&self, upgraded_at: u64) -> Result<bool> {
        let Some(opened) = self.files().read_entry(upgraded_at)? else { return Ok(true) };
        Ok(self.storage().system.clock.now().duration_since(opened.entry.time.timestamp()) < GRACE_FOR_FORMAT_1)
    }
}

/// Changes that alter nothing in `state`, and say again what only the log knows. If both copies of the base are lost,
/// the store then keeps its settings, and neither gives a version twice nor brings back what a rewrite took out.
fn what_no_repair_could_find(state: &State) -> Vec<Change> {
    let mut changes: Vec<Change> = state.fields.assignments().map(Change::SetOnStore).collect();
    for (source, history) in &state.histories {
        changes.push(Change::Reserve(source.clone(), Version::Saved(history.last_saved)));
        changes.push(Change::Reserve(source.clone(), Version::Safety(history.last_safety)));
        changes.extend(history.first_id.map(|id| Change::Inherit(source.clone(), id)));
        changes.extend(history.fields.assignments().map(|field| Change::SetOnHistory(source.clone(), field)));
    }
    changes
}
