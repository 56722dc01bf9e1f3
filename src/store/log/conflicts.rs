//! Conflict copies: entries that a sync tool has set aside, because another machine's had their numbers.

use super::files::OpenedEntry;
use super::read::Log;
use crate::base::error::Result;
use crate::format::Folder;
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::log::{FOLDER, number_in_conflict_copy};
use crate::format::store::{Change, LogEntry};
use crate::store::damage::unless_damaged;

impl Log {
    /// Each comes with its path.
    pub fn conflict_copies(&self) -> Result<Vec<(String, LogEntry)>> {
        let backend = &self.storage().backend;
        let mut conflicts = Vec::new();
        for listed in backend.list(FOLDER, "")? {
            if let Some(number) = number_in_conflict_copy(&listed.name)
                && let Some(file) = unless_damaged(backend.read(&listed.name, 0..MAX_FRAME as u64))?
                && let Some(copy) = self.files().open_entry(number, &file)?
                && self.is_another_entry(number, &copy)?
            {
                conflicts.push((listed.name, copy.entry));
            }
        }
        Ok(conflicts)
    }

    /// It may be a mere duplicate. Once gc has deleted the entry with its number, only a pack of its own shows that it is not.
    fn is_another_entry(&self, number: u64, copy: &OpenedEntry) -> Result<bool> {
        if let Some(entry) = self.files().read_entry(number)? {
            return Ok(entry.hash != copy.hash);
        }
        let state = self.state();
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
