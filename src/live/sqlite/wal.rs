//! Reading a WAL database where it lies, as of one commit, while others write to it.
//!
//! The database at a commit is its file, overlaid with the log's frames up to that commit that no
//! checkpoint has copied yet. We begin a read transaction and then take the last commit, which is the
//! transaction's or a later one. SQLite's locks keep that picture still, in one of two ways:
//!
//! - If the transaction reads the log, no checkpoint passes it, so the file changes only under the
//!   overlay. The log cannot start over, so the overlay's frames stay.
//! - If all of the log had been copied when it began, no checkpoint can copy more, so the file stays.
//!   The log can start over only while it has no uncopied frame, and then there is no overlay.
//!
//! A checkpoint passes over a frame whose page has a later one, yet counts it as copied. That later
//! frame is in the overlay as long as the count is no newer than the commit, which `Head::read` ensures.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::Connection;

use super::{Original, beside};
use crate::disk::{Dir, File, Stat};
use crate::error::Optional;
use crate::live::local::open_regular;

const LOG: usize = 0;
const INDEX: usize = 2;

const INDEX_VERSION: u32 = 3_007_000;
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

/// The log and its index, which some process is keeping up to date.
pub(super) struct Wal {
    log: File,
    index: File,
}

impl Wal {
    /// Open it before any connection, and drop it after: closing the index would release that one's locks.
    pub fn open(dir: &Dir, database: &Path) -> io::Result<Option<Self>> {
        let open = |at| match open_regular(dir, beside(database, at).as_ref()) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::InvalidFilename | io::ErrorKind::PermissionDenied) => {
                Ok(None)
            }
            other => other.map(|(file, _)| file).optional(),
        };
        let (Some(log), Some(index)) = (open(LOG)?, open(INDEX)?) else { return Ok(None) };
        Ok(index.has_record_locks()?.then_some(Self { log, index }))
    }

    /// Tells one commit from another.
    pub fn last_commit(&self) -> io::Result<Option<Vec<u8>>> {
        Ok(Head::read(&self.index)?.map(|head| head.header().to_vec()))
    }

    /// Finds the pages of the last commit, inside a read transaction. `None` if anything is not as expected.
    pub fn overlay(&self, original: &Original) -> io::Result<Option<Overlay>> {
        // The last connection to close deletes both files, so the transaction may be using newer ones.
        for (file, at) in [(&self.log, LOG), (&self.index, INDEX)] {
            let named = original.dir.stat(beside(&original.name, at)).optional()?;
            if named.map(|stat| stat.identity()) != Some(file.stat()?.identity()) {
                return Ok(None);
            }
        }
        let Some(head) = Head::read(&self.index)? else { return Ok(None) };
        let (page_size, mut pages, mut header) = (head.page_size(), BTreeMap::new(), Vec::new());
        for frame in head.uncopied() {
            let start = LOG_HEADER + u64::from(frame) * (FRAME_HEADER + page_size);
            header.clear();
            self.log.read_into(start..start + FRAME_HEADER, &mut header)?;
            let page = header.first_chunk().and_then(|number| u32::from_be_bytes(*number).checked_sub(1));
            let Some(page) = page.filter(|_| header.get(8..16) == Some(head.salt())) else { return Ok(None) };
            pages.insert(u64::from(page) * page_size, start + FRAME_HEADER);
        }
        // Until the first commit the index knows no size.
        let file = original.file.stat()?;
        let size = if head.pages() == 0 { file.size } else { head.pages() * page_size };
        // Only the few pages that SQLite never writes can be in neither file.
        let plausible = size <= 2 * (file.size + self.log.stat()?.size);
        Ok(plausible.then_some(Overlay { head, file, size, pages }))
    }
}

pub(super) struct Overlay {
    head: Head,
    /// The status of the file beneath it.
    file: Stat,
    pub size: u64,
    /// From a page's offset in the database to its offset in the log.
    pages: BTreeMap<u64, u64>,
}

/// One commit, held in place by a read transaction.
pub(super) struct Pinned {
    /// First, so that it is closed first.
    pub _transaction: Mutex<Connection>,
    pub wal: Wal,
    pub overlay: Overlay,
}

impl Pinned {
    pub fn read_into(&self, database: &File, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let Overlay { head, size, pages, .. } = &self.overlay;
        let (start, end, before) = (range.start, range.end.min(*size).max(range.start), buffer.len());
        database.read_into(start..end, buffer)?;
        buffer.resize(before + (end - start) as usize, 0);
        let mut page = Vec::new();
        for (offset, in_log) in pages.range(start - start % head.page_size().max(1)..end) {
            let (from, to) = (start.max(*offset), end.min(offset + head.page_size()));
            page.clear();
            if self.wal.log.read_into(in_log + (from - offset)..in_log + (to - offset), &mut page)? as u64 != to - from
            {
                return Err(io::Error::other("its write-ahead log was cut short while it was read"));
            }
            buffer[before + (from - start) as usize..][..page.len()].copy_from_slice(&page);
        }
        Ok(buffer.len() - before)
    }

    /// Whether the writers have respected the transaction so far, as they do wherever locks work.
    pub fn has_held(&self, database: &File) -> io::Result<bool> {
        let (then, lay_still) = (&self.overlay.head, self.overlay.file.unchanged(&database.stat()?));
        Ok(Head::read(&self.wal.index)?.is_some_and(|now| {
            if now.salt() == then.salt() {
                now.copying() <= then.uncopied().end
            } else {
                self.overlay.pages.is_empty() && now.copying() == 0 && lay_still
            }
        }))
    }
}
