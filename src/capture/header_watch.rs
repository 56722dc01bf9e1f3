//! Noticing SQLite's header as a file's first bytes go by, so that no database is stored as an ordinary file unnoticed
//! and no file needs a read of its own for that.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::format::ObjectId;
use crate::root::{LiveFile, Readable, SQLITE_MAGIC, is_database_header};

/// Reads as the file does that it wraps.
pub(super) struct HeaderWatch<'a> {
    file: &'a dyn LiveFile,
    stops_at_header: bool,
    has_stopped: AtomicBool,
    has_seen_magic: AtomicBool,
}

impl<'a> HeaderWatch<'a> {
    /// Lets every read through.
    pub fn noticing(file: &'a dyn LiveFile) -> Self {
        Self {
            file,
            stops_at_header: false,
            has_stopped: AtomicBool::new(false),
            has_seen_magic: AtomicBool::new(false),
        }
    }

    /// Fails the first read if it finds a valid header, so that nothing of a database is stored in the wrong way.
    pub fn stopping(file: &'a dyn LiveFile) -> Self {
        Self { stops_at_header: true, ..Self::noticing(file) }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }

    /// Whether the file starts with SQLite's magic string, whatever the rest of its header says.
    pub fn has_seen_magic(&self) -> bool {
        self.has_seen_magic.load(Ordering::Relaxed)
    }
}

impl Readable for HeaderWatch<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let is_at_start = range.start == 0;
        let before = buffer.len();
        let count = self.file.read_into(range, buffer)?;
        if is_at_start && buffer[before..].starts_with(SQLITE_MAGIC) {
            self.has_seen_magic.store(true, Ordering::Relaxed);
            if self.stops_at_header && is_database_header(&buffer[before..]) {
                self.has_stopped.store(true, Ordering::Relaxed);
                return Err(io::Error::other("it is a database"));
            }
        }
        Ok(count)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        self.file.next_data(offset)
    }

    fn allows_any_order(&self) -> bool {
        self.file.allows_any_order()
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn hash(&self, stretches: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        self.file.hash(stretches)
    }

    fn expect(&self, stretches: &[Range<u64>]) -> io::Result<()> {
        self.file.expect(stretches)
    }
}
