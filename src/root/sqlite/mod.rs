//! A consistent view of a SQLite database, whoever is writing it and however they died.
//!
//! SQLite never opens the source: even a read-only connection writes to `-shm`, and ruins a database whose
//! locks it cannot see. We only read, and take read locks of our own. They make writers hold still, but as not
//! every mount shares locks, it is always a check after the read that proves a view to be consistent.

mod copy;
mod original;
mod recover;
mod view;
mod wal;

use std::io;
use std::path::Path;
use std::time::Duration;

use self::original::Original;
pub(crate) use self::original::{DatabaseStat, SQLITE_MAGIC, is_database_header, is_whole_pages};
use self::view::{Bytes, View};
use super::LiveFile;
use super::local::LocalRoot;
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{Cursor, Filesystem};

/// The first two hold data. The third is only an index of the first.
pub(crate) const JOURNAL_SUFFIXES: [&str; 3] = ["-wal", "-journal", "-shm"];
const LOG: usize = 0;
const ROLLBACK: usize = 1;
const INDEX: usize = 2;

/// The name of a copy in its scratch directory.
const COPY: &str = "copy";

/// A database is given up after this long, but not before it has had this many tries.
const DEADLINE: Duration = Duration::from_secs(2);
const FEWEST_TRIES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The first tries go without a lock that would make a writer wait, or fail if it has no busy timeout.
const TRIES_WITHOUT_LOCKING: u32 = 2;

/// How many tries wait for a checkpoint, or for a writer that keeps no journal, to end.
const TRIES_OF_WAITING: u32 = 8;

/// How long a file that keeps changing is watched for SQLite's locks and journals, and how closely.
const WATCH: Duration = Duration::from_millis(500);
const WATCH_PAUSE: Duration = Duration::from_micros(100);

pub(crate) struct Database<'a> {
    /// Its status is the original's, but for the size.
    pub file: Box<dyn LiveFile + 'a>,
    /// The `-wal` and `-journal` that go with it, if they could not be folded into it.
    pub journals: [Option<Box<dyn LiveFile + 'a>>; 2],
    pub in_use: bool,
    /// It lay still, but under a writer that keeps no journal, and that may be halfway through a transaction.
    pub may_be_torn: bool,
}

/// The database that a path would be a journal of.
pub(crate) fn database_of(journal: &RelPath) -> Option<RelPath> {
    JOURNAL_SUFFIXES.iter().find_map(|suffix| RelPath::new(journal.bytes().strip_suffix(suffix.as_bytes())?).ok())
}

fn beside(name: &Path, journal: usize) -> std::path::PathBuf {
    let mut name = name.as_os_str().to_owned();
    name.push(JOURNAL_SUFFIXES[journal]);
    name.into()
}

impl LocalRoot {
    pub(super) fn find_database(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> io::Result<Option<DatabaseStat>> {
        let original = Original::open(cursor, path, &self.quiet)?;
        if original.is_database()? { original.database_stat(&self.quiet).map(Some) } else { Ok(None) }
    }

    /// An encrypted database in rollback mode shows what it is only for the moment of each commit.
    pub(super) fn watch_database(&self, path: &RelPath) -> io::Result<Option<DatabaseStat>> {
        let mut cursor = Cursor::new(self.dir()?);
        let deadline = self.system.clock.now() + WATCH;
        while self.system.clock.now() < deadline {
            if let Some(stat) = self.find_database(&mut cursor, path)? {
                return Ok(Some(stat));
            }
            self.system.clock.sleep(WATCH_PAUSE);
        }
        Ok(None)
    }

    pub(super) fn consistent_view(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<Database<'_>>> {
        let deadline = self.system.clock.now() + DEADLINE;
        let mut pause = Duration::from_millis(1);
        let mut tries = 0;
        loop {
            self.system.check_interrupt().map_err(io::Error::other)?;
            let is_last = tries + 1 >= FEWEST_TRIES && self.system.clock.now() >= deadline;
            let is_waiting = tries < TRIES_OF_WAITING && !is_last;
            let database = self.try_view(path, must_copy, tries, is_waiting)?;
            if database.is_some() || is_last {
                return Ok(database);
            }
            self.system.clock.sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
            tries += 1;
        }
    }

    /// `None` if a writer got in the way.
    fn try_view(
        &self,
        path: &RelPath,
        must_copy: bool,
        tries: u32,
        is_waiting: bool,
    ) -> io::Result<Option<Database<'_>>> {
        let original = Original::open(&mut Cursor::new(self.dir()?), path, &self.quiet)?;
        let in_use = must_copy || tries > 0 || original.is_open_elsewhere()? || original.has_data_in_journals();
        let uncopied = |original, bytes| {
            let file = Box::new(View::new(self, original, bytes)?);
            Ok(Some(Database { file, journals: [None, None], in_use, may_be_torn: false }))
        };
        if !must_copy && is_waiting && is_database_header(&original.header) && original.has_live_index()? {
            return match wal::pin(&original)? {
                Some(pinned) => uncopied(original, Bytes::Pinned(pinned.into())),
                None => Ok(None),
            };
        }
        if !must_copy && self.can_be_read_as_it_lies(&original)? {
            return uncopied(original, Bytes::AsTheyLie);
        }
        let is_locked = tries >= TRIES_WITHOUT_LOCKING && original.try_to_keep_writers_out()?;
        if is_waiting && original.has_writer_without_journal()? {
            return Ok(None);
        }
        match copy::of(self, original, is_locked)? {
            Some(database) if database.may_be_torn && is_waiting => Ok(None),
            database => Ok(database.map(|database| Database { in_use, ..database })),
        }
    }

    /// Whether the file alone is the database, and any change to it from now on will show in its status.
    fn can_be_read_as_it_lies(&self, original: &Original) -> io::Result<bool> {
        if original.has_data_in_journals() || original.has_writer_without_journal()? {
            return Ok(false);
        }
        if self.quiet.is_quiet(&original.file, &original.stat, original.filesystem) {
            return Ok(true);
        }
        // Some disks keep whole seconds only.
        if !original.filesystem.has_exact_times() || original.stat.ctime.nanos == 0 {
            return Ok(false);
        }
        if original.stat.ctime > Time::from(self.system.clock.now()).minus(Filesystem::TICK) {
            self.system.clock.sleep(Filesystem::TICK);
        }
        original.lies_still()
    }
}
