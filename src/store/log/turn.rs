//! Committing as a store's single writer, where the place itself would let one entry replace another.
//!
//! This machine's processes take turns by a lock of its own. Each notes its entry before it sends it. That note shows
//! whether the log's head is this machine's, and lets the next process finish a send that may still land.

use tracing::debug;

use super::read::Log;
use super::send::{Winner, outcome_unknown};
use super::view::LogView;
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::format::store::LastSent;
use crate::format::store::log::entry_hash;
use crate::format::store::{Change, LogFile};
use crate::format::{Folder, codec};
use crate::store::machine::note_name;

impl Log {
    /// As [`Self::send`], for the entry that follows `view`.
    pub(super) fn send_in_turn(&self, view: &LogView, file: &[u8]) -> Result<Winner> {
        let number = view.head + 1;
        let _turn = self.storage().machine.lock(&self.note_of_last_sent())?;
        // Another process may have committed since `view` was read, and a gc may even have freed the number again.
        if !self.files().numbers_from(number)?.is_empty() {
            return Ok(Winner::Another);
        }
        let notes = self.last_sent()?;
        self.check_head_is_ours(view, &notes)?;
        let ours = notes.iter().find(|last| last.number == number && last.address == self.storage().address);
        if let Some(LastSent { in_doubt: Some(earlier), .. }) = ours
            && self.has_files_of(number, earlier)?
        {
            // It could land late and replace ours. Sent again, it is the entry whichever request comes last.
            debug!(number, "sending the entry of an earlier run, which may still be on its way");
            self.send_and_read_back(number, earlier).map_err(|error| error.with_kind(ErrorKind::Io))?;
            return Ok(Winner::Another);
        }

        self.note_sent(number, entry_hash(file), Some(file))?;
        let sent = self.send_and_read_back(number, file);
        if let Err(error) = &sent
            && error.kind() != ErrorKind::OutcomeUnknown
        {
            // The caller deletes the entry's files, so it must never be sent again.
            self.note_sent(view.head, view.head_hash, None).map_err(|_| outcome_unknown(error))?;
        }
        sent.map(|()| Winner::Ours)
    }

    fn send_and_read_back(&self, number: u64, file: &[u8]) -> Result<()> {
        let winner = self.send(number, file)?;
        let found = self.files().fetch(LogFile::entry(number)).map_err(|error| outcome_unknown(&error))?;
        let Some(found) = found else {
            let message = format!("{} took a log entry, and does not show it", self.storage().address);
            return Err(outcome_unknown(&Error::new(ErrorKind::Io, message)));
        };
        if winner == Winner::Another || found != file {
            // Someone may have read ours before it was replaced, so its files stay.
            return Err(self.someone_else_has_written().with_kind(ErrorKind::OutcomeUnknown));
        }
        self.note_sent(number, entry_hash(file), None).map_err(|error| outcome_unknown(&error))
    }

    /// Whether the packs and segments that an entry adds are there. A place may have lost them along with the entry.
    fn has_files_of(&self, number: u64, file: &[u8]) -> Result<bool> {
        let Some(opened) = self.files().open_entry(number, file)? else { return Ok(false) };
        for change in &opened.entry.changes {
            let path = match change {
                Change::AddPack(name, _) => Folder::Packs.path(name),
                Change::AddSegment(name, _) => Folder::Index.path(name),
                _ => continue,
            };
            if self.storage().backend.read(&path, 0..0).optional()?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails if another machine has written the head of `view`.
    pub(super) fn check_nobody_else_has_written(&self, view: &LogView) -> Result<()> {
        self.check_head_is_ours(view, &self.last_sent()?)
    }

    /// Another address may lead to the same store, or to a copy that has gone its own way.
    fn check_head_is_ours(&self, view: &LogView, notes: &[LastSent]) -> Result<()> {
        let is_first_time_here = notes.iter().all(|last| last.address != self.storage().address);
        // A head that is lost has no hash.
        let is_head = |last: &LastSent| {
            last.number == view.head && (last.hash == view.head_hash || view.lost.contains(&view.head))
        };
        if self.is_taking_over()
            || is_first_time_here
            || notes.iter().any(|last| last.number > view.head || is_head(last))
        {
            return Ok(());
        }
        Err(self.someone_else_has_written())
    }

    fn someone_else_has_written(&self) -> Error {
        let message =
            format!("someone else has written to {}, whose single writer this machine is", self.storage().address);
        Error::new(ErrorKind::Refused, message).with_remedy(Remedy::TakeOver)
    }

    /// It goes by the store's id, since processes that reach one store by two addresses have to take turns too.
    fn note_of_last_sent(&self) -> String {
        note_name("turns", &[&self.storage().sealer.store_id])
    }

    /// One for each address.
    fn last_sent(&self) -> Result<Vec<LastSent>> {
        let note = self.storage().machine.read(&self.note_of_last_sent())?;
        Ok(note.and_then(|note| codec::decode(&note, "").ok()).unwrap_or_default())
    }

    fn note_sent(&self, number: u64, hash: [u8; 32], in_doubt: Option<&[u8]>) -> Result<()> {
        let address = self.storage().address.clone();
        let mut notes = self.last_sent()?;
        notes.retain(|last| last.address != address);
        notes.push(LastSent { address, number, hash, in_doubt: in_doubt.map(|file| file.to_vec().into()) });
        self.storage().machine.save(&self.note_of_last_sent(), &codec::encode(&notes))
    }
}
