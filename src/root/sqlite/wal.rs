//! Reading a WAL database in place, as of one commit, while others write to it.
//!
//! The database at a commit is its file, overlaid with the WAL's frames up to that commit that no WAL checkpoint has
//! copied yet. We take the read lock that a WAL checkpoint needs before it writes to the file, and then look up the
//! last commit. So the file stays as it is. The WAL can start over only while it has no uncopied frame, and then
//! there is no overlay.
//!
//! A WAL checkpoint passes over a frame whose page has a later one, yet counts it as copied. That later frame is in
//! the overlay as long as the count is no newer than the commit, which `IndexHead::read` ensures.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::journal::{JournalFile, JournalKind};
use super::original::Original;
use super::wal_index::IndexHead;
use crate::base::error::Optional;
use crate::os::{File, Lock, Stat};
use crate::root::file::open_regular;

/// The byte of the index that a reader locks if it needs the database file to stay as it is: `WAL_READ_LOCK(0)`.
const FILE_READERS: Range<i64> = 123..124;

const WAL_HEADER_SIZE: u64 = 32;

/// A frame is a header and a page. The header starts with the page's number, counted from 1.
const FRAME_HEADER_SIZE: u64 = 24;
const FRAME_SALT: Range<usize> = 8..16;

/// The header of a WAL, which is different each time that the WAL starts over.
pub(super) fn generation(wal: &JournalFile) -> Option<Vec<u8>> {
    wal.valid()?.header.get(..WAL_HEADER_SIZE as usize).map(<[u8]>::to_vec)
}

/// From a page's offset in the database to its offset in the WAL.
type Overlay = BTreeMap<u64, u64>;

/// One commit, held in place by a lock on the index.
pub(super) struct PinnedCommit {
    wal: File,
    index: File,
    head: IndexHead,
    /// The status of the database file beneath the overlay.
    file_stat: Stat,
    pub size: u64,
    overlay: Overlay,
    wal_was_truncated: AtomicBool,
}

impl PinnedCommit {
    /// Finds the pages of the last commit. `None` if a WAL checkpoint is running, or anything is not as expected.
    pub fn pin(original: &Original) -> io::Result<Option<Self>> {
        let wal = open_regular(&original.dir, &JournalKind::Wal.beside(&original.name)).optional()?;
        let index = open_regular(&original.dir, &JournalKind::WalIndex.beside(&original.name)).optional()?;
        let (Some((wal, _)), Some((index, _))) = (wal, index) else { return Ok(None) };
        if !index.try_lock_bytes(Lock::Shared, FILE_READERS)? {
            return Ok(None);
        }
        let file_stat = original.file.stat()?;
        let Some(head) = IndexHead::read(&index)? else { return Ok(None) };
        let Some(overlay) = read_overlay(&wal, &head)? else { return Ok(None) };
        let size = if head.pages() == 0 { file_stat.size } else { head.pages() * head.page_size() };
        // Only the few pages that SQLite never writes can be in neither file. A damaged index could claim terabytes.
        if size > 2 * (file_stat.size + wal.stat()?.size) {
            return Ok(None);
        }
        let pinned = Self { wal, index, head, file_stat, size, overlay, wal_was_truncated: AtomicBool::new(false) };
        Ok(if pinned.has_held(original)? { Some(pinned) } else { None })
    }

    /// Reads from the database file, and lays the WAL's pages over that.
    pub fn read_into(&self, database: &File, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let page_size = self.head.page_size();
        let start = range.start;
        let end = range.end.min(self.size).max(start);
        let before = buffer.len();
        database.read_into(start..end, buffer)?;
        buffer.resize(before + (end - start) as usize, 0);
        let first_page = start - start % page_size.max(1);
        let mut page = Vec::new();
        for (in_database, in_wal) in self.overlay.range(first_page..end) {
            let from = start.max(*in_database);
            let to = end.min(in_database + page_size);
            page.clear();
            self.wal.read_into(in_wal + (from - in_database)..in_wal + (to - in_database), &mut page)?;
            if page.len() as u64 != to - from {
                self.wal_was_truncated.store(true, Ordering::Relaxed);
            }
            buffer[before + (from - start) as usize..][..page.len()].copy_from_slice(&page);
        }
        Ok(buffer.len() - before)
    }

    /// Whether the writers have respected the lock so far. The last connection to close does not: it runs a
    /// WAL checkpoint, and deletes the WAL and the index.
    pub fn has_held(&self, original: &Original) -> io::Result<bool> {
        let file_has_held = self.file_stat.unchanged(&original.file.stat()?);
        let Some(now) = IndexHead::read(&self.index)? else { return Ok(false) };
        let has_started_over = now.salt() != self.head.salt();
        let wal_has_held = if has_started_over {
            self.overlay.is_empty() && now.frames_being_copied() == 0
        } else {
            now.frames_being_copied() <= self.head.uncopied_frames().end
        };
        let have_their_names = has_name(original, &original.file, &original.name)?
            && has_name(original, &self.wal, &JournalKind::Wal.beside(&original.name))?
            && has_name(original, &self.index, &JournalKind::WalIndex.beside(&original.name))?;
        Ok(have_their_names && file_has_held && wal_has_held && !self.wal_was_truncated.load(Ordering::Relaxed))
    }
}

/// `None` if a frame is missing, or belongs to another generation of the WAL.
fn read_overlay(wal: &File, head: &IndexHead) -> io::Result<Option<Overlay>> {
    let page_size = head.page_size();
    let mut overlay = Overlay::new();
    let mut header = Vec::new();
    for frame in head.uncopied_frames() {
        let start = WAL_HEADER_SIZE + u64::from(frame) * (FRAME_HEADER_SIZE + page_size);
        header.clear();
        wal.read_into(start..start + FRAME_HEADER_SIZE, &mut header)?;
        if header.get(FRAME_SALT) != Some(head.salt()) {
            return Ok(None);
        }
        let page = header.first_chunk().and_then(|number| u32::from_be_bytes(*number).checked_sub(1));
        let Some(page) = page else { return Ok(None) };
        overlay.insert(u64::from(page) * page_size, start + FRAME_HEADER_SIZE);
    }
    Ok(Some(overlay))
}

/// Whether the open `file` is still the one that has `name` in the database's directory.
fn has_name(original: &Original, file: &File, name: &Path) -> io::Result<bool> {
    let named = original.dir.stat(name).optional()?;
    Ok(named.map(|stat| stat.identity()) == Some(file.stat()?.identity()))
}
