//! Empty stand-ins for the `-wal` and `-shm` of a database in WAL mode.
//!
//! SQLite refuses to open such a database where it can neither find nor make those two files, and a snapshot has
//! neither. Given empty ones that it cannot write, it reads the database as it is. They are found by name and never
//! listed, so a copy of the directory does not get them.

use super::inode::Journal;
use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::snapshot::{Entry, Form, Node};
use crate::root::{DATABASE_HEADER_SIZE, is_database_header};
use crate::snapshot::ContentReader;

/// Where the header says how the database has to be read, and what it says there for WAL mode.
const READ_VERSION: usize = 19;
const WAL_MODE: u8 = 2;

/// The name of the database whose journal would have this name.
pub(super) fn database_of(name: &Name) -> Option<(Name, Journal)> {
    for (suffix, journal) in [(b"-wal", Journal::Log), (b"-shm", Journal::SharedIndex)] {
        if let Some(stem) = name.as_bytes().strip_suffix(suffix) {
            return Some((Name::new(stem).ok()?, journal));
        }
    }
    None
}

/// Whether a file is a database in WAL mode. An encrypted one does not show its mode, so it is taken to be.
pub(super) fn needs_journals(entry: &Entry, reader: &ContentReader) -> Result<bool> {
    let mut header = [0; DATABASE_HEADER_SIZE];
    reader.read_at(0, &mut header)?;
    if is_database_header(&header) {
        return Ok(header[READ_VERSION] == WAL_MODE);
    }
    Ok(matches!(entry.node, Node::File(_, Form::Database)))
}
