//! The files that SQLite keeps beside a database, and telling them from other files that happen to have their names.

use std::io;
use std::path::{Path, PathBuf};

use super::header::{ROLLBACK_MAGIC, WAL_MAGIC, header_of};
use super::wal_index::INDEX_MAGIC;
use crate::base::error::describe;
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{self, Dir, File, Stat};
use crate::root::file::open_regular;

/// The first two hold data. The third is only an index of the first.
pub(crate) const JOURNAL_SUFFIXES: [&str; 3] =
    [JournalKind::Wal.suffix(), JournalKind::Rollback.suffix(), JournalKind::WalIndex.suffix()];

/// The length of the longest magic number.
pub(crate) const JOURNAL_MAGIC_SIZE: usize = ROLLBACK_MAGIC.len();

/// Whether a file with these first bytes is a journal that holds something.
pub(crate) fn starts_like_a_journal(start: &[u8]) -> bool {
    [JournalKind::Wal, JournalKind::Rollback, JournalKind::WalIndex].iter().any(|kind| start.starts_with(kind.magic()))
}

/// The database that a path would be a journal of.
pub(crate) fn database_of(journal: &RelPath) -> Option<RelPath> {
    JOURNAL_SUFFIXES.iter().find_map(|suffix| RelPath::new(journal.bytes().strip_suffix(suffix.as_bytes())?).ok())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JournalKind {
    /// The write-ahead log, which holds new pages until a WAL checkpoint copies them into the database.
    Wal,
    /// The rollback journal, which holds old pages until a transaction is committed.
    Rollback,
    WalIndex,
}

impl JournalKind {
    pub const WITH_DATA: [Self; 2] = [Self::Wal, Self::Rollback];

    const fn suffix(self) -> &'static str {
        match self {
            Self::Wal => "-wal",
            Self::Rollback => "-journal",
            Self::WalIndex => "-shm",
        }
    }

    /// What the file starts with. While it holds nothing valid, it starts with zeros instead.
    fn magic(self) -> &'static [u8] {
        match self {
            Self::Wal => &WAL_MAGIC,
            Self::Rollback => &ROLLBACK_MAGIC,
            Self::WalIndex => &INDEX_MAGIC,
        }
    }

    /// The name of this journal of `database`.
    pub fn beside(self, database: impl AsRef<Path>) -> PathBuf {
        let mut name = database.as_ref().as_os_str().to_owned();
        name.push(self.suffix());
        name.into()
    }
}

/// What has the name of one of a database's journals.
pub(super) enum JournalFile {
    Absent,
    /// Something that SQLite cannot have made.
    Foreign,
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

impl JournalFile {
    /// Opening it, unlike asking for its status, gets past the caches of a network filesystem.
    pub fn open(dir: &Dir, database: &Path, kind: JournalKind) -> io::Result<Self> {
        let name = kind.beside(database);
        let (file, stat) = match open_regular(dir, &name) {
            Ok(opened) => opened,
            Err(cause) => return Self::without_opening(dir, &name, kind, &cause),
        };
        let header = header_of(&file)?;
        if header.starts_with(kind.magic()) {
            return Ok(Self::Valid(ValidJournal { file, stat, header }));
        }
        // SQLite may be halfway through writing or zeroing the magic number.
        let is_blank = header.iter().zip(kind.magic()).all(|(byte, expected)| byte == expected || *byte == 0);
        Ok(if is_blank { Self::Blank { written: stat.mtime } } else { Self::Foreign })
    }

    /// Judges a journal that could not be opened because of `cause`. That is an error only if it may hold data.
    fn without_opening(dir: &Dir, name: &Path, kind: JournalKind, cause: &io::Error) -> io::Result<Self> {
        let stat = match dir.stat(name) {
            Ok(stat) => stat,
            // The suffix may make the name longer than any file's can be.
            Err(cause) if os::is_gone(&cause) || cause.kind() == io::ErrorKind::InvalidFilename => {
                return Ok(Self::Absent);
            }
            Err(cause) => return Err(cause),
        };
        if !stat.is_file() {
            Ok(Self::Foreign)
        } else if os::is_gone(cause) {
            Ok(Self::Absent)
        } else if stat.size == 0 || kind == JournalKind::WalIndex {
            // The WAL can be read without its index.
            Ok(Self::Blank { written: stat.mtime })
        } else {
            Err(io::Error::other(format!("its {} cannot be opened: {}", kind.suffix(), describe(cause))))
        }
    }

    pub fn valid(&self) -> Option<&ValidJournal> {
        if let Self::Valid(journal) = self { Some(journal) } else { None }
    }
}
