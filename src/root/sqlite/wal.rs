//! Reading a WAL database where it lies, as of one commit, while others write to it.
//!
//! The database at a commit is its file, overlaid with the log's frames up to that commit that no
//! checkpoint has copied yet. We take the read lock that a checkpoint needs before it writes to the file, and
//! then the last commit. So the file stays. The log can start over only while it has no uncopied frame, and
//! then there is no overlay.
//!
//! A checkpoint passes over a frame whose page has a later one, yet counts it as copied. That later
//! frame is in the overlay as long as the count is no newer than the commit, which `Head::read` ensures.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::original::{Journal, Original};
use super::{INDEX, LOG, beside};
use crate::base::error::Optional;
use crate::os::{File, Lock, Stat};
use crate::root::file::open_regular;

/// The byte of the index that those readers lock who need the database file to stay as it is.
const FILE_READERS: Range<i64> = 123..124;

pub(super) const INDEX_VERSION: u32 = 3_007_000;
const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;

/// The start of `-shm`: a header, its copy, and how far checkpoints have come. In native byte order.
struct Head([u8; 136]);

impl Head {
    /// `None` unless a whole header, of the version that we know, held still while the rest was read.
    fn read(index: &File) -> io::Result<Option<Self>> {
        let once = || {
            let mut bytes = Vec::new();
            index.read_into(0..136, &mut bytes).map(|_| bytes.try_into().ok().map(Self))
        };
        for _ in 0..100 {
            let (Some(before), Some(head), Some(after)) = (once()?, once()?, once()?) else { break };
            if [before.header(), after.header(), &head.0[48..96]] == [head.header(); 3] {
                return Ok((head.number(0) == INDEX_VERSION && head.0[12] == 1).then_some(head));
            }
        }
        Ok(None)
    }

    /// It differs after every commit.
    fn header(&self) -> &[u8] {
        &self.0[..48]
    }

    fn number(&self, at: usize) -> u32 {
        u32::from_ne_bytes(std::array::from_fn(|byte| self.0[at + byte]))
    }

    fn page_size(&self) -> u64 {
        match u16::from_ne_bytes([self.0[14], self.0[15]]) {
            1 => 1 << 16,
            size => size.into(),
        }
    }

    fn pages(&self) -> u64 {
        self.number(20).into()
    }

    /// Every frame repeats it, and it changes when the log starts over.
    fn salt(&self) -> &[u8] {
        &self.0[32..40]
    }

    /// The committed frames that no checkpoint has copied yet, counted from 0.
    fn uncopied(&self) -> Range<u32> {
        self.number(96)..self.number(16)
    }

    /// How many frames a checkpoint has at least begun to copy.
    fn copying(&self) -> u32 {
        self.number(128)
    }
}

/// Tells one commit from another.
pub(super) fn last_commit(index: &File) -> io::Result<Option<Vec<u8>>> {
    Ok(Head::read(index)?.map(|head| head.header().to_vec()))
}

/// The header of a log, which is another each time that it starts over.
pub(super) fn generation(log: &Journal) -> Option<Vec<u8>> {
    log.valid()?.header.get(..LOG_HEADER as usize).map(<[u8]>::to_vec)
}

/// One commit, held in place by a lock on the index.
pub(super) struct Pinned {
    log: File,
    index: File,
    head: Head,
    /// The status of the file beneath the overlay.
    file: Stat,
    pub size: u64,
    /// From a page's offset in the database to its offset in the log.
    overlay: BTreeMap<u64, u64>,
    log_was_cut: AtomicBool,
}

/// Finds the pages of the last commit. `None` if a checkpoint is running, or anything is not as expected.
pub(super) fn pin(original: &Original) -> io::Result<Option<Pinned>> {
    let open = |kind| open_regular(&original.dir, &beside(&original.name, kind)).optional();
    let (Some((log, _)), Some((index, _))) = (open(LOG)?, open(INDEX)?) else { return Ok(None) };
    if !index.try_lock_bytes(Lock::Shared, FILE_READERS)? {
        return Ok(None);
    }
    let file = original.file.stat()?;
    let Some(head) = Head::read(&index)? else { return Ok(None) };
    let page_size = head.page_size();
    let mut overlay = BTreeMap::new();
    let mut header = Vec::new();
    for frame in head.uncopied() {
        let start = LOG_HEADER + u64::from(frame) * (FRAME_HEADER + page_size);
        header.clear();
        log.read_into(start..start + FRAME_HEADER, &mut header)?;
        let page = header.first_chunk().and_then(|number| u32::from_be_bytes(*number).checked_sub(1));
        let Some(page) = page.filter(|_| header.get(8..16) == Some(head.salt())) else { return Ok(None) };
        overlay.insert(u64::from(page) * page_size, start + FRAME_HEADER);
    }
    // Until the first commit the index knows no size.
    let size = if head.pages() == 0 { file.size } else { head.pages() * page_size };
    // Only the few pages that SQLite never writes can be in neither file.
    let is_plausible = size <= 2 * (file.size + log.stat()?.size);
    let pinned = Pinned { log, index, head, file, size, overlay, log_was_cut: false.into() };
    Ok(if is_plausible && pinned.has_held(original)? { Some(pinned) } else { None })
}

impl Pinned {
    pub fn read_into(&self, database: &File, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let page_size = self.head.page_size();
        let start = range.start;
        let end = range.end.min(self.size).max(start);
        let before = buffer.len();
        database.read_into(start..end, buffer)?;
        buffer.resize(before + (end - start) as usize, 0);
        let mut page = Vec::new();
        for (offset, in_log) in self.overlay.range(start - start % page_size.max(1)..end) {
            let from = start.max(*offset);
            let to = end.min(offset + page_size);
            page.clear();
            self.log.read_into(in_log + (from - offset)..in_log + (to - offset), &mut page)?;
            if page.len() as u64 != to - from {
                self.log_was_cut.store(true, Ordering::Relaxed);
            }
            buffer[before + (from - start) as usize..][..page.len()].copy_from_slice(&page);
        }
        Ok(buffer.len() - before)
    }

    /// Whether the writers have respected the lock so far. The last connection to close does not: it
    /// checkpoints, and deletes the log and the index.
    pub fn has_held(&self, original: &Original) -> io::Result<bool> {
        let lay_still = self.file.unchanged(&original.file.stat()?);
        let Some(now) = Head::read(&self.index)? else { return Ok(false) };
        let log_has_held = if now.salt() == self.head.salt() {
            now.copying() <= self.head.uncopied().end
        } else {
            self.overlay.is_empty() && now.copying() == 0
        };
        let files = [
            (&original.file, original.name.clone()),
            (&self.log, beside(&original.name, LOG)),
            (&self.index, beside(&original.name, INDEX)),
        ];
        for (file, name) in files {
            if original.dir.stat(name).optional()?.map(|stat| stat.identity()) != Some(file.stat()?.identity()) {
                return Ok(false);
            }
        }
        Ok(lay_still && log_has_held && !self.log_was_cut.load(Ordering::Relaxed))
    }
}
