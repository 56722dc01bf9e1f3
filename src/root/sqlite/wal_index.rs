//! Reading the start of a `-shm` file, which says what has been committed to the WAL and what has been copied out.
//!
//! The layout is SQLite's "WAL-index format". Numbers are in native byte order.

use std::io;
use std::ops::Range;

use super::header::decode_page_size;
use crate::os::File;

const INDEX_VERSION: u32 = 3_007_000;
pub(super) const INDEX_MAGIC: [u8; 4] = INDEX_VERSION.to_ne_bytes();

/// The file starts with a header and a copy of that. The progress of WAL checkpoints follows.
const HEADER: Range<usize> = 0..48;
const HEADER_COPY: Range<usize> = 48..96;
const HEAD_SIZE: usize = 136;

// The offsets of fields, each with SQLite's name for it.
const VERSION: usize = 0; // iVersion
const IS_INITIALISED: usize = 12; // isInit
const PAGE_SIZE: usize = 14; // szPage
const COMMITTED_FRAMES: usize = 16; // mxFrame
const PAGES: usize = 20; // nPage
const SALT: Range<usize> = 32..40; // aSalt
const COPIED_FRAMES: usize = 96; // nBackfill
const FRAMES_BEING_COPIED: usize = 128; // nBackfillAttempted

/// A commit rewrites the header in far less time than one try takes, so only a header that is damaged fails them all.
const READ_TRIES: u32 = 100;

pub(super) struct IndexHead([u8; HEAD_SIZE]);

impl IndexHead {
    /// `None` unless a whole header, of the version that we know, held still while the rest was read.
    pub fn read(index: &File) -> io::Result<Option<Self>> {
        for _ in 0..READ_TRIES {
            let before = Self::read_once(index)?;
            let head = Self::read_once(index)?;
            let after = Self::read_once(index)?;
            let (Some(before), Some(head), Some(after)) = (before, head, after) else { return Ok(None) };
            let header = head.header();
            if before.header() == header && after.header() == header && head.0[HEADER_COPY] == *header {
                let is_usable = head.number(VERSION) == INDEX_VERSION && head.0[IS_INITIALISED] == 1;
                return Ok(if is_usable { Some(head) } else { None });
            }
        }
        Ok(None)
    }

    /// `None` if the file is too short.
    fn read_once(index: &File) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        index.read_into(0..HEAD_SIZE as u64, &mut bytes)?;
        Ok(bytes.try_into().ok().map(Self))
    }

    fn number(&self, at: usize) -> u32 {
        u32::from_ne_bytes([self.0[at], self.0[at + 1], self.0[at + 2], self.0[at + 3]])
    }

    /// It differs after every commit, so it tells one commit from another.
    pub fn header(&self) -> &[u8] {
        &self.0[HEADER]
    }

    pub fn page_size(&self) -> u64 {
        decode_page_size(u16::from_ne_bytes([self.0[PAGE_SIZE], self.0[PAGE_SIZE + 1]]))
    }

    /// The size of the database in pages. It is zero until the first commit.
    pub fn pages(&self) -> u64 {
        self.number(PAGES).into()
    }

    /// Every frame repeats it, and it changes when the WAL starts over.
    pub fn salt(&self) -> &[u8] {
        &self.0[SALT]
    }

    /// The committed frames that no WAL checkpoint has copied yet, counted from 0.
    pub fn uncopied_frames(&self) -> Range<u32> {
        self.number(COPIED_FRAMES)..self.number(COMMITTED_FRAMES)
    }

    /// How many frames a WAL checkpoint has at least begun to copy.
    pub fn frames_being_copied(&self) -> u32 {
        self.number(FRAMES_BEING_COPIED)
    }
}
