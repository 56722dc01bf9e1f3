//! Conflict copies: entries that a sync tool has set aside, because another machine's had their numbers, or
//! that it has brought too late.

use super::files::OpenedEntry;
use super::read::Log;
use crate::base::error::Result;
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::log::{FOLDER, number_in_conflict_copy};
use crate::format::store::{Change, Listing, LogEntry, LogFile, State, Version};
use crate::format::{Folder, HistoryId};
use crate::store::damage::unless_damaged;

impl Log {
    /// Each comes with its path. In an append-only store such a file is a client's rubbish, and means nothing.
    pub fn conflict_copies(&self) -> Result<Vec<(String, LogEntry)>> {
        let backend = &self.storage().backend;
        let state = self.state();
        let mut conflicts = Vec::new();
        if state.is_append_only() {
            return Ok(conflicts);
        }
        for listed in backend.list(FOLDER, "")? {
            if let Some(number) = number_in_conflict_copy(&listed.name)
                && let Some(file) = unless_damaged(backend.read(&listed.name, 0..MAX_FRAME as u64))?
                && let Some(copy) = self.files().open_entry(number, &file)?
                && self.is_another_entry(number, &copy)?
            {
                conflicts.push((listed.name, copy.entry));
            } else if let Some(name) = LogFile::parse(&listed.name)
                // A machine that was offline for long brings entries whose numbers gc has freed here. Their second
                // copies show that they counted there, as the void entry of a writer that has slept has none.
                && name == LogFile::entry(name.number).copy()
                && name.number <= state.floor()
                && let Some(late) = self.files().read_copy_of_entry(name)?
                && self.has_come_late(name.number, &late, &state)?
            {
                conflicts.push((listed.name, late.entry));
            }
        }
        Ok(conflicts)
    }

    /// It may be a mere duplicate. Once gc has deleted the entry with its number, only a version or a pack of its own
    /// shows that it is not.
    fn is_another_entry(&self, number: u64, copy: &OpenedEntry) -> Result<bool> {
        let state = self.state();
        if let Some(entry) = self.files().read_entry(number)? {
            return Ok(entry.hash != copy.hash);
        }
        Ok(gives_a_version_of_its_own(&copy.entry, &state) || self.adds_a_stray_pack(&copy.entry, &[&state])?)
    }

    /// Whether a void entry lists a snapshot that this log has never had. It may instead be one of this log's own,
    /// which a gc has yet to delete.
    fn has_come_late(&self, number: u64, void: &OpenedEntry, state: &State) -> Result<bool> {
        if gives_a_version_of_its_own(&void.entry, state) {
            return Ok(true);
        }
        if !adds_an_unlisted_snapshot(&void.entry, state) || !self.adds_a_stray_pack(&void.entry, &[state])? {
            return Ok(false);
        }
        // The pack of a forgotten snapshot is a stray too, from its retirement until a gc has deleted it.
        let Some(base) = self.files().read_summary(LogFile::base(state.floor()), None)? else { return Ok(false) };
        if !self.adds_a_stray_pack(&void.entry, &[state, &base.state])? {
            return Ok(false);
        }
        let mut expected = base.entry;
        for later in (number + 1..=state.floor()).rev() {
            match self.files().read_entry(later)? {
                Some(opened) if opened.hash == expected => expected = opened.entry.previous,
                // Nothing ties it to the base. If a gc is deleting the void entries just now, it goes with them.
                _ => return Ok(self.files().read_copy_of_entry(LogFile::entry(number).copy())?.is_some()),
            }
        }
        Ok(expected != void.hash)
    }

    /// Whether the entry adds a pack that is there, and is live in none of `states`.
    fn adds_a_stray_pack(&self, entry: &LogEntry, states: &[&State]) -> Result<bool> {
        for change in &entry.changes {
            if let Change::AddPack(name, _) = change
                && !states.iter().any(|state| state.packs.contains_key(name))
                && unless_damaged(self.storage().backend.read(&Folder::Packs.path(name), 0..0))?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the entry lists a snapshot under a version that the state has never given out, or has given to another.
fn gives_a_version_of_its_own(entry: &LogEntry, state: &State) -> bool {
    entry.changes.iter().any(|change| {
        let Change::AddSnapshot(source, added) = change else { return false };
        let Version::Saved(number) = added.version else { return false };
        let last_saved = state.histories.get(source).map_or(0, |history| history.last_saved);
        let is_another = |listed: &Listing| listed.version == added.version && listed.created != added.created;
        number > last_saved || (state.snapshots(source).iter().any(is_another) && !is_listed(source, added, state))
    })
}

fn adds_an_unlisted_snapshot(entry: &LogEntry, state: &State) -> bool {
    let is_unlisted =
        |change: &Change| matches!(change, Change::AddSnapshot(source, added) if !is_listed(source, added, state));
    entry.changes.iter().any(is_unlisted)
}

/// It may have been rewritten or salvaged since.
fn is_listed(source: &HistoryId, snapshot: &Listing, state: &State) -> bool {
    state.snapshots(source).iter().any(|listed| listed.original_id() == snapshot.original_id())
}
