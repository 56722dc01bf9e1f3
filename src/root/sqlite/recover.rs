//! Letting SQLite fold the journals of a private copy into it, as it would after a crash. It never sees the source.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{Connection, ErrorCode};

use super::header::{ROLLBACK_MAGIC, is_database_header};
use crate::base::text::escape;
use crate::os::File;

/// Where a database's header says how many bytes of each page belong to an extension, such as a cipher.
const RESERVED_SPACE: usize = 20;

pub(super) enum RecoveryOutcome {
    Done,
    /// The database is encrypted or has an extension, so only its own program can be trusted to read its journals.
    NotTried,
    /// SQLite cannot make sense of it. The attempt may have changed the copy.
    Failed,
}

/// `header` is that of the database at `path`.
pub(super) fn recover(path: &Path, header: &[u8]) -> io::Result<RecoveryOutcome> {
    if !is_database_header(header) || header[RESERVED_SPACE] != 0 {
        return Ok(RecoveryOutcome::NotTried);
    }
    let Err(cause) = fold_journals_in(path) else { return Ok(RecoveryOutcome::Done) };
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Err(io::ErrorKind::StorageFull.into()),
        Some(ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory) => {
            Err(io::Error::other(format!("SQLite says: {}", escape(cause.to_string()))))
        }
        _ => Ok(RecoveryOutcome::Failed),
    }
}

fn fold_journals_in(path: &Path) -> rusqlite::Result<()> {
    let connection = Connection::open(path)?;
    // Recovery moves whole pages, so a schema in another dialect need not stop it. The first read recovers.
    connection.execute_batch("PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF")?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
    // Unlike the WAL checkpoint on closing, this one reports a full disk.
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
    connection.close().map_err(|(_, cause)| cause)
}

/// The journal of a transaction over several databases ends with the path of a super-journal in the source,
/// which SQLite would go and delete. This takes that path out of a copy. It returns false if the super-journal
/// is gone, which says that the transaction was committed and that the journal is void.
pub(super) fn detach_from_super_journal(journal: &File) -> io::Result<bool> {
    /// After the path come its length, a checksum and the magic number.
    const TRAILER: u64 = 16;
    /// Linux's `PATH_MAX`.
    const LONGEST_PATH: u64 = 4096;
    let size = journal.stat()?.size;
    let mut end = Vec::new();
    journal.read_into(size.saturating_sub(LONGEST_PATH + TRAILER)..size, &mut end)?;
    let Some(rest) = end.strip_suffix(&ROLLBACK_MAGIC) else { return Ok(true) };
    let Some((rest, _checksum)) = rest.split_last_chunk::<4>() else { return Ok(true) };
    let Some((rest, length)) = rest.split_last_chunk::<4>() else { return Ok(true) };
    let Some(start) = rest.len().checked_sub(u32::from_be_bytes(*length) as usize) else { return Ok(true) };
    journal.write_at(&[0; TRAILER as usize], size - TRAILER)?;
    Ok(Path::new(OsStr::from_bytes(&rest[start..])).symlink_metadata().is_ok())
}
