//! A database in the source: its files, what their first bytes say, and who has locks on them.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{INDEX, JOURNAL_SUFFIXES, LOG, ROLLBACK, beside, wal};
use crate::base::error::describe;
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{self, Cursor, Dir, File, Filesystem, Lock, Stat, WHOLE_FILE};
use crate::root::file::open_regular;
use crate::root::quiet::Quiet;

pub(crate) const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";
pub(super) const ROLLBACK_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

/// What each of `JOURNAL_SUFFIXES` starts with. While it holds nothing valid, it starts with zeros instead.
const JOURNAL_MAGICS: [&[u8]; 3] = [&[0x37, 0x7f, 0x06], &ROLLBACK_MAGIC, &wal::INDEX_VERSION.to_ne_bytes()];

const HEADER: u64 = 100;

/// Every page size is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

/// The bytes of a database that SQLite locks: one while a transaction is being prepared, and a range
/// that readers share and that whoever writes to the file has alone.
const RESERVED_BYTE: Range<i64> = 0x4000_0001..0x4000_0002;
const SHARED_BYTES: Range<i64> = 0x4000_0002..0x4000_0200;

/// A writer that commits back to back lets go for microseconds only, so the lock is tried without a pause.
const LOCK_TRIES: u32 = 100_000;
const LOCK_TRIES_BY_NETWORK: u32 = 100;

pub(crate) fn is_whole_pages(size: u64) -> bool {
    size > 0 && size.is_multiple_of(SMALLEST_PAGE)
}

/// Whether a file starts with SQLite's magic string, a possible page size and the three bytes that never vary.
pub(crate) fn is_database_header(start: &[u8]) -> bool {
    let Some([high, low, _, _, _, 64, 32, 32, ..]) = start.strip_prefix(SQLITE_MAGIC) else { return false };
    let page_size = u16::from_be_bytes([*high, *low]);
    page_size == 1 || (page_size.is_power_of_two() && u64::from(page_size) >= SMALLEST_PAGE)
}

pub(super) fn header_of(file: &File) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    file.read_into(0..HEADER, &mut header)?;
    Ok(header)
}

/// A database and its journals. A change in any is a change of the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DatabaseStat {
    pub file: Stat,
    /// Those that hold data, in the order of `JOURNAL_SUFFIXES`.
    pub journals: [Option<Stat>; 2],
    /// While it is open in WAL mode, what the shared index says of the last commit. A commit counts only
    /// once it shows there, which no file's status reflects.
    pub commit: Option<Vec<u8>>,
    /// Whether any further change will show in [`Self::telling`] or in `commit`.
    pub has_settled: bool,
    /// For each of `JOURNAL_SUFFIXES`, whether a file has that name that SQLite cannot have written.
    strangers: [bool; 3],
}

impl DatabaseStat {
    pub fn all(&self) -> impl Iterator<Item = &Stat> + Clone {
        std::iter::once(&self.file).chain(self.journals.iter().flatten())
    }

    /// The statuses that, with `commit`, show every change. The log's is not among them while its index
    /// speaks for it: SQLite changes the ctime of a log that the superuser merely opens.
    pub fn telling(&self) -> impl Iterator<Item = &Stat> + Clone {
        self.all().take(if self.commit.is_some() { 1 } else { usize::MAX })
    }

    /// Whether the file alone is all of it.
    pub fn is_one_file(&self) -> bool {
        self.commit.is_none() && self.journals == [None, None]
    }

    /// The suffixes of the files that are the database's own, whether or not they exist.
    pub fn own_suffixes(&self) -> impl Iterator<Item = &'static str> {
        JOURNAL_SUFFIXES
            .into_iter()
            .zip(self.strangers)
            .filter(|(_, is_stranger)| !is_stranger)
            .map(|(suffix, _)| suffix)
    }
}

/// What has the name of one of a database's journals.
pub(super) enum Journal {
    Absent,
    /// Something that SQLite cannot have made.
    Stranger,
    /// It is empty, or SQLite has zeroed its start.
    Blank {
        written: Time,
    },
    Valid(ValidJournal),
}

pub(super) struct ValidJournal {
    pub file: File,
    pub stat: Stat,
    pub header: Vec<u8>,
}

impl Journal {
    /// Opening it, unlike asking for its status, gets past the caches of a network filesystem.
    pub fn open(dir: &Dir, database: &Path, kind: usize) -> io::Result<Self> {
        let name = beside(database, kind);
        let (file, stat) = match open_regular(dir, &name) {
            Ok(opened) => opened,
            Err(cause) => return Self::unopened(dir, &name, kind, &cause),
        };
        let header = header_of(&file)?;
        let magic = JOURNAL_MAGICS[kind];
        Ok(if header.starts_with(magic) {
            Self::Valid(ValidJournal { file, stat, header })
        } else if header.iter().zip(magic).all(|(byte, expected)| byte == expected || *byte == 0) {
            Self::Blank { written: stat.mtime }
        } else {
            Self::Stranger
        })
    }

    fn unopened(dir: &Dir, name: &Path, kind: usize, cause: &io::Error) -> io::Result<Self> {
        let stat = match dir.stat(name) {
            Err(cause) if os::is_gone(&cause) || cause.kind() == io::ErrorKind::InvalidFilename => {
                return Ok(Self::Absent);
            }
            other => other?,
        };
        if !stat.is_file() {
            Ok(Self::Stranger)
        } else if os::is_gone(cause) {
            Ok(Self::Absent)
        } else if stat.size == 0 || kind == INDEX {
            // The log can be read without its index.
            Ok(Self::Blank { written: stat.mtime })
        } else {
            Err(io::Error::other(format!("its {} cannot be opened: {}", JOURNAL_SUFFIXES[kind], describe(cause))))
        }
    }

    pub fn valid(&self) -> Option<&ValidJournal> {
        if let Self::Valid(journal) = self { Some(journal) } else { None }
    }
}

/// The database as it was at one moment.
pub(super) struct Original {
    pub dir: Dir,
    pub name: PathBuf,
    pub file: File,
    pub stat: Stat,
    pub filesystem: Filesystem,
    /// It holds a counter that commits in rollback mode change.
    pub header: Vec<u8>,
    /// In the order of `JOURNAL_SUFFIXES`. They were looked for after the file's status was taken.
    pub journals: [Journal; 3],
}

impl Original {
    pub fn open(cursor: &mut Cursor<'_>, path: &RelPath, quiet: &Quiet) -> io::Result<Self> {
        let (dir, name) = cursor.parent(path)?;
        let (file, stat) = open_regular(dir, &name)?;
        let header = header_of(&file)?;
        let journal = |kind| Journal::open(dir, &name, kind);
        let journals = [journal(LOG)?, journal(ROLLBACK)?, journal(INDEX)?];
        let filesystem = quiet.filesystem(&file, &stat);
        Ok(Self { dir: dir.duplicate()?, name, file, stat, filesystem, header, journals })
    }

    pub fn open_journal(&self, kind: usize) -> io::Result<Journal> {
        Journal::open(&self.dir, &self.name, kind)
    }

    /// An encrypted database has no header to know it by, but while it is in use it has SQLite's journals or locks.
    pub fn is_database(&self) -> io::Result<bool> {
        if !is_whole_pages(self.stat.size) {
            return Ok(false);
        }
        if is_database_header(&self.header) || self.has_data_in_journals() {
            return Ok(true);
        }
        // Other programs lock whole files.
        Ok(self.file.is_locked_against(Lock::Exclusive, SHARED_BYTES)?
            && !self.file.is_locked_against(Lock::Exclusive, 0..1)?)
    }

    pub fn database_stat(&self, quiet: &Quiet) -> io::Result<DatabaseStat> {
        let live_index = if self.has_live_index()? { self.journals[INDEX].valid() } else { None };
        let commit = match live_index {
            Some(index) => wal::last_commit(&index.file)?,
            None => None,
        };
        let mut stat = DatabaseStat {
            file: self.stat,
            journals: [LOG, ROLLBACK].map(|kind| self.journals[kind].valid().map(|journal| journal.stat)),
            has_settled: commit.is_some() == live_index.is_some(),
            commit,
            strangers: self.journals.each_ref().map(|journal| matches!(journal, Journal::Stranger)),
        };
        let files_have_settled = stat.telling().all(|one| quiet.has_settled(one, self.filesystem));
        stat.has_settled &= files_have_settled;
        Ok(stat)
    }

    pub fn has_data_in_journals(&self) -> bool {
        self.journals[LOG].valid().is_some() || self.journals[ROLLBACK].valid().is_some()
    }

    pub fn is_open_elsewhere(&self) -> io::Result<bool> {
        self.file.is_locked_against(Lock::Exclusive, WHOLE_FILE)
    }

    /// Whether a process whose locks we can see keeps the index of the log up to date.
    pub fn has_live_index(&self) -> io::Result<bool> {
        match self.journals[INDEX].valid() {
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
        let has_rollback_journal = match self.open_journal(ROLLBACK)? {
            Journal::Valid(_) => true,
            // A commit blanks its journal last. One that is older than the file was left by another connection.
            Journal::Blank { written } => written >= file_written,
            Journal::Absent | Journal::Stranger => false,
        };
        Ok(!has_rollback_journal && matches!(self.open_journal(LOG)?, Journal::Absent | Journal::Stranger))
    }

    /// Whether a writer is preparing a transaction. While we keep writers out, its journal says nothing of the file.
    pub fn is_reserved(&self) -> io::Result<bool> {
        self.file.is_locked_against(Lock::Shared, RESERVED_BYTE)
    }

    /// Takes the lock of a reader in rollback mode, until they are let in. In WAL mode it would keep nobody out.
    pub fn try_to_keep_writers_out(&self) -> io::Result<bool> {
        if self.journals[LOG].valid().is_some() {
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
    pub fn lies_still(&self) -> io::Result<bool> {
        for kind in [LOG, ROLLBACK] {
            if self.open_journal(kind)?.valid().is_some() {
                return Ok(false);
            }
        }
        let (file, stat) = open_regular(&self.dir, &self.name)?;
        Ok(self.stat.unchanged(&stat) && header_of(&file)? == self.header)
    }
}
