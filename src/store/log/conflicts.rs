//! Conflict copies: entries that a sync tool has set aside, because another machine's had their numbers, or
//! that it has brought too late.

use super::files::OpenedEntry;
use super::read::Log;
use crate::base::error::Result;
use crate::format::Folder;
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::log::{FOLDER, number_in_conflict_copy};
use crate::format::store::{Change, LogEntry, LogFile, State, Version};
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
                && gives_a_new_version(&late.entry, &state)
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
        if gives_a_new_version(&copy.entry, &state) {
            return Ok(true);
        }
        for change in &copy.entry.changes {
            if let Change::AddPack(name, _) = change
                && !state.packs.contains_key(name)
                && unless_damaged(self.storage().backend.read(&Folder::Packs.path(name), 0..0))?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the entry lists a snapshot under a version that the state has never given out.
fn gives_a_new_version(entry: &LogEntry, state: &State) -> bool {
    entry.changes.iter().any(|change| match change {
        Change::AddSnapshot(source, listing) => {
            let last_saved = state.histories.get(source).map_or(0, |history| history.last_saved);
            matches!(listing.version, Version::Saved(number) if number > last_saved)
        }
        _ => false,
    })
}
