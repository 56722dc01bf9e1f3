//! A database in the source: its files, what their first bytes say, and who has locks on them.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use super::database::DatabaseStat;
use super::header::{header_of, is_database_header, is_whole_pages};
use super::journal::{JournalFile, JournalKind};
use super::wal_index::IndexHead;
use crate::base::path::RelPath;
use crate::os::{Cursor, Dir, File, Filesystem, Lock, Stat, WHOLE_FILE};
use crate::root::file::open_regular;
use crate::root::quiet::Quiet;

/// The bytes of a database that SQLite locks: one while a transaction is being prepared, and a range
/// that readers share and that whoever writes to the file has alone.
const RESERVED_BYTE: Range<i64> = 0x4000_0001..0x4000_0002;
const SHARED_BYTES: Range<i64> = 0x4000_0002..0x4000_0200;

/// SQLite never locks this byte. A program that locks whole files does.
const FIRST_BYTE: Range<i64> = 0..1;

/// A writer that commits back to back lets go for microseconds only, so the lock is tried without a pause. Over a
/// network each try takes about a thousand times as long.
const LOCK_TRIES: u32 = 100_000;
const LOCK_TRIES_BY_NETWORK: u32 = 100;

/// The database as it was at one moment.
pub(super) struct Original {
    pub dir: Dir,
    pub name: PathBuf,
    pub file: File,
    pub stat: Stat,
    pub filesystem: Filesystem,
    /// Its first bytes. They hold a counter that each commit in rollback mode changes.
    pub header: Vec<u8>,
    // The journals were looked for after the file's status was taken.
    wal: JournalFile,
    rollback: JournalFile,
    index: JournalFile,
}

impl Original {
    pub fn open(cursor: &mut Cursor<'_>, path: &RelPath, quiet: &Quiet) -> io::Result<Self> {
        let (dir, name) = cursor.parent(path)?;
        let (file, stat) = open_regular(dir, &name)?;
        let header = header_of(&file)?;
        let wal = JournalFile::open(dir, &name, JournalKind::Wal)?;
        let rollback = JournalFile::open(dir, &name, JournalKind::Rollback)?;
        let index = JournalFile::open(dir, &name, JournalKind::WalIndex)?;
        let filesystem = quiet.filesystem(&file, &stat);
        Ok(Self { dir: dir.duplicate()?, name, file, stat, filesystem, header, wal, rollback, index })
    }

    /// The journal as it is now.
    pub fn open_journal(&self, kind: JournalKind) -> io::Result<JournalFile> {
        JournalFile::open(&self.dir, &self.name, kind)
    }

    /// An encrypted database has no header to know it by, but while it is in use it has SQLite's journals or locks.
    pub fn is_database(&self) -> io::Result<bool> {
        if !is_whole_pages(self.stat.size) {
            return Ok(false);
        }
        if is_database_header(&self.header) || self.has_data_in_journals() {
            return Ok(true);
        }
        Ok(self.file.is_locked_against(Lock::Exclusive, SHARED_BYTES)?
            && !self.file.is_locked_against(Lock::Exclusive, FIRST_BYTE)?)
    }

    pub fn database_stat(&self, quiet: &Quiet) -> io::Result<DatabaseStat> {
        let live_index = if self.has_live_index()? { self.index.valid() } else { None };
        let commit = match live_index {
            Some(index) => IndexHead::read(&index.file)?.map(|head| head.header().to_vec()),
            None => None,
        };
        // A live index that cannot be read is being written to.
        let is_commit_unknown = live_index.is_some() && commit.is_none();
        let mut stat = DatabaseStat {
            file: self.stat,
            journals: [&self.wal, &self.rollback].map(|journal| journal.valid().map(|valid| valid.stat)),
            commit,
            has_settled: false,
            is_foreign: [&self.wal, &self.rollback, &self.index].map(|journal| matches!(journal, JournalFile::Foreign)),
        };
        let files_have_settled = stat.significant_stats().all(|one| quiet.has_settled(one, self.filesystem));
        stat.has_settled = files_have_settled && !is_commit_unknown;
        Ok(stat)
    }

    pub fn has_data_in_journals(&self) -> bool {
        self.wal.valid().is_some() || self.rollback.valid().is_some()
    }

    pub fn is_open_elsewhere(&self) -> io::Result<bool> {
        self.file.is_locked_against(Lock::Exclusive, WHOLE_FILE)
    }

    /// Whether a process whose locks we can see keeps the index of the WAL up to date.
    pub fn has_live_index(&self) -> io::Result<bool> {
        match self.index.valid() {
            Some(index) => index.file.is_locked_against(Lock::Exclusive, WHOLE_FILE),
            None => Ok(false),
        }
    }

    /// Whether someone may write to the file now, with no journal on disk from which that could be taken back.
    pub fn has_writer_without_journal(&self) -> io::Result<bool> {
        if !self.file.is_locked_against(Lock::Shared, SHARED_BYTES)? {
            return Ok(false);
        }
        let file_written = self.file.stat()?.mtime;
        let has_rollback_journal = match self.open_journal(JournalKind::Rollback)? {
            JournalFile::Valid(_) => true,
            // A commit blanks its journal last. One that is older than the file was left by another connection.
            JournalFile::Blank { written } => written >= file_written,
            JournalFile::Absent | JournalFile::Foreign => false,
        };
        Ok(!has_rollback_journal
            && matches!(self.open_journal(JournalKind::Wal)?, JournalFile::Absent | JournalFile::Foreign))
    }

    /// Whether a writer is preparing a transaction. While we keep writers out, its journal says nothing of the file.
    pub fn is_reserved(&self) -> io::Result<bool> {
        self.file.is_locked_against(Lock::Shared, RESERVED_BYTE)
    }

    /// Takes the lock of a reader in rollback mode, which lasts until [`Self::let_writers_in`]. In WAL mode it would
    /// keep nobody out, so it is not taken.
    pub fn try_to_keep_writers_out(&self) -> io::Result<bool> {
        if self.wal.valid().is_some() {
            return Ok(false);
        }
        let tries = if self.filesystem.is_network() { LOCK_TRIES_BY_NETWORK } else { LOCK_TRIES };
        for _ in 0..tries {
            if self.file.try_lock_bytes(Lock::Shared, SHARED_BYTES)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn let_writers_in(&self) -> io::Result<()> {
        self.file.unlock_bytes(SHARED_BYTES)
    }

    /// Whether the file is as it was when it was opened, and still all of the database.
    pub fn is_unchanged(&self) -> io::Result<bool> {
        for kind in JournalKind::WITH_DATA {
            if self.open_journal(kind)?.valid().is_some() {
                return Ok(false);
            }
        }
        let (file, stat) = open_regular(&self.dir, &self.name)?;
        Ok(self.stat.unchanged(&stat) && header_of(&file)? == self.header)
    }
}
