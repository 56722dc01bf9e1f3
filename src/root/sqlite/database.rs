//! What a root tells its caller about a database: its state, and a consistent view of its bytes.

use serde::{Deserialize, Serialize};

use super::journal::JOURNAL_SUFFIXES;
use crate::os::Stat;
use crate::root::readable::LiveFile;

/// What a look for a database found, or why the file or one of its journals cannot be read.
pub(crate) type Finding = Result<Option<DatabaseStat>, String>;

/// A database as of one moment, open for reading.
pub(crate) struct Database<'a> {
    /// Its status is the original's, but for the size.
    pub file: Box<dyn LiveFile + 'a>,
    /// The `-wal` and `-journal` that go with it, if they could not be folded into it.
    pub journals: [Option<Box<dyn LiveFile + 'a>>; 2],
    pub in_use: bool,
    /// It did not change while it was read, but its writer keeps no journal and may be halfway through a transaction.
    pub may_be_torn: bool,
}

/// The state of a database and its journals. A change in any of them is a change of the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DatabaseStat {
    pub file: Stat,
    /// The `-wal` and the `-journal`, if they hold data.
    pub journals: [Option<Stat>; 2],
    /// While it is open in WAL mode, what the shared index says of the last commit. A commit counts only
    /// once it shows there, which no file's status reflects.
    pub commit: Option<Vec<u8>>,
    /// Whether any further change will show in [`Self::significant_stats`] or in `commit`.
    pub has_settled: bool,
    /// For each of `JOURNAL_SUFFIXES`, whether that name belongs to a file that SQLite cannot have written.
    pub(super) is_foreign: [bool; 3],
}

impl DatabaseStat {
    pub fn all(&self) -> impl Iterator<Item = &Stat> + Clone {
        std::iter::once(&self.file).chain(self.journals.iter().flatten())
    }

    /// The statuses that, with `commit`, show every change. While `commit` is known, those of the journals are not
    /// among them, because SQLite changes the ctime of a WAL whenever the superuser merely opens it.
    pub fn significant_stats(&self) -> impl Iterator<Item = &Stat> + Clone {
        let journals = if self.commit.is_some() { &[] } else { &self.journals[..] };
        std::iter::once(&self.file).chain(journals.iter().flatten())
    }

    /// Whether the file alone is the whole database.
    pub fn is_one_file(&self) -> bool {
        self.commit.is_none() && self.journals == [None, None]
    }

    /// The suffixes of the files that are the database's own, whether or not they exist.
    pub fn own_suffixes(&self) -> impl Iterator<Item = &'static str> {
        let suffixes = JOURNAL_SUFFIXES.into_iter().zip(self.is_foreign);
        suffixes.filter(|(_, is_foreign)| !is_foreign).map(|(suffix, _)| suffix)
    }
}
