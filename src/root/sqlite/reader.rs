//! Finding databases, and choosing how to get a consistent view of one. It retries while writers get in the way, and
//! holds them up only when the first tries have failed.

use std::io;
use std::time::Duration;

use tracing::debug;

use super::copy::copy_database;
use super::database::{Database, DatabaseStat};
use super::header::is_database_header;
use super::original::Original;
use super::view::{View, ViewSource};
use super::wal::PinnedCommit;
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{Cursor, Dir, Filesystem, System};
use crate::root::quiet::Quiet;
use crate::root::scratch::Scratch;

/// A database is given up after this long, but not before it has had this many tries, as one copy may take longer.
const TIMEOUT: Duration = Duration::from_secs(2);
const FEWEST_TRIES: u32 = 4;

/// The pause between tries doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The first tries go without a lock, which would make a writer wait, or fail if it has no busy timeout.
const TRIES_WITHOUT_LOCKING: u32 = 2;

/// How many tries wait for a WAL checkpoint, or for a writer that keeps no journal, to end.
const TRIES_OF_WAITING: u32 = 8;

/// How long a file that keeps changing is watched for SQLite's locks and journals. The pause has to be shorter than
/// a commit.
const WATCH_TIMEOUT: Duration = Duration::from_millis(500);
const WATCH_PAUSE: Duration = Duration::from_micros(100);

/// The parts of a local root that reading its databases needs.
pub(in crate::root) struct DatabaseReader<'a> {
    pub root: &'a Dir,
    pub system: &'a System,
    pub scratch: &'a Scratch,
    pub quiet: &'a Quiet,
}

/// How one try goes about it.
struct ReadStrategy {
    must_copy: bool,
    is_retry: bool,
    /// It may keep writers out while it copies.
    may_lock: bool,
    /// It may leave the database to a later try, in the hope of a view that is cheaper or is certain to be whole.
    may_wait: bool,
}

/// Why a try gave no view.
#[derive(Clone, Copy)]
enum Obstacle {
    CommitNotPinned,
    WriterWithoutJournal,
    ChangedWhileCopied,
}

impl Obstacle {
    fn as_str(self) -> &'static str {
        match self {
            Self::CommitNotPinned => "its last commit could not be pinned, as during a WAL checkpoint",
            Self::WriterWithoutJournal => "a writer that keeps no journal is at work",
            Self::ChangedWhileCopied => "it changed while it was copied",
        }
    }
}

impl DatabaseReader<'_> {
    /// `None` if the file is no database.
    pub fn find(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> io::Result<Option<DatabaseStat>> {
        let original = Original::open(cursor, path, self.quiet)?;
        if !original.is_database()? {
            return Ok(None);
        }
        Ok(Some(original.database_stat(self.quiet)?))
    }

    /// An encrypted database in rollback mode shows what it is only for the moment of each commit.
    pub fn watch(&self, path: &RelPath) -> io::Result<Option<DatabaseStat>> {
        debug!(%path, timeout = ?WATCH_TIMEOUT, "watching a file that keeps changing for signs of SQLite");
        let mut cursor = Cursor::new(self.root);
        let deadline = self.system.clock.now() + WATCH_TIMEOUT;
        while self.system.clock.now() < deadline {
            if let Some(stat) = self.find(&mut cursor, path)? {
                return Ok(Some(stat));
            }
            self.system.clock.sleep(WATCH_PAUSE);
        }
        Ok(None)
    }

    /// `None` if its writers never let a view be taken.
    pub fn open(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<Database<'static>>> {
        let deadline = self.system.clock.now() + TIMEOUT;
        let mut pause = FIRST_PAUSE;
        let mut tries = 0;
        loop {
            self.system.check_interrupt().map_err(io::Error::other)?;
            let is_last = tries + 1 >= FEWEST_TRIES && self.system.clock.now() >= deadline;
            let attempt = ReadStrategy {
                must_copy,
                is_retry: tries > 0,
                may_lock: tries >= TRIES_WITHOUT_LOCKING,
                may_wait: tries < TRIES_OF_WAITING && !is_last,
            };
            let obstacle = match self.try_to_open(path, &attempt)? {
                Ok(database) => return Ok(Some(database)),
                Err(obstacle) => obstacle.as_str(),
            };
            tries += 1;
            if is_last {
                debug!(%path, tries, "giving a database up: {obstacle}");
                return Ok(None);
            }
            debug!(%path, tries, ?pause, "waiting to retry a database: {obstacle}");
            self.system.clock.sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn try_to_open(&self, path: &RelPath, attempt: &ReadStrategy) -> io::Result<Result<Database<'static>, Obstacle>> {
        let ReadStrategy { must_copy, is_retry, may_lock, may_wait } = *attempt;
        let original = Original::open(&mut Cursor::new(self.root), path, self.quiet)?;
        let in_use = must_copy || is_retry || original.is_open_elsewhere()? || original.has_data_in_journals();
        if !must_copy && may_wait && is_database_header(&original.header) && original.has_live_index()? {
            let Some(commit) = PinnedCommit::pin(&original)? else { return Ok(Err(Obstacle::CommitNotPinned)) };
            debug!(%path, "reading a database in place, as of its last commit");
            return Ok(Ok(self.in_place(original, ViewSource::Pinned(Box::new(commit)), in_use)?));
        }
        if !must_copy && self.can_be_read_in_place(path, &original)? {
            debug!(%path, "reading an idle database in place");
            return Ok(Ok(self.in_place(original, ViewSource::Original, in_use)?));
        }
        let is_locked = may_lock && original.try_to_keep_writers_out()?;
        if may_wait && original.has_writer_without_journal()? {
            return Ok(Err(Obstacle::WriterWithoutJournal));
        }
        debug!(%path, is_locked, "copying a database");
        Ok(match copy_database(original, is_locked, self.scratch, self.system)? {
            None => Err(Obstacle::ChangedWhileCopied),
            Some(copy) if copy.may_be_torn && may_wait => Err(Obstacle::WriterWithoutJournal),
            Some(copy) => Ok(Database { in_use, ..copy }),
        })
    }

    fn in_place(&self, original: Original, backing: ViewSource, in_use: bool) -> io::Result<Database<'static>> {
        let view = View::new(original, backing, self.scratch, self.system)?;
        Ok(Database { file: Box::new(view), journals: [None, None], in_use, may_be_torn: false })
    }

    /// Whether the file alone is the database, and any change to it from now on will show in its status.
    fn can_be_read_in_place(&self, path: &RelPath, original: &Original) -> io::Result<bool> {
        if original.has_data_in_journals() || original.has_writer_without_journal()? {
            return Ok(false);
        }
        if self.quiet.check(&original.file, &original.stat, original.filesystem).is_ok() {
            return Ok(true);
        }
        // Where times are exact, it is enough that the clock has ticked since the last change. A ctime without a
        // fraction suggests a disk that keeps whole seconds only.
        if !original.filesystem.has_exact_times() || original.stat.ctime.nanos == 0 {
            return Ok(false);
        }
        if original.stat.ctime > Time::from(self.system.clock.now()).minus(Filesystem::TICK) {
            debug!(%path, "waiting for the clock to tick, because a database has just changed");
            self.system.clock.sleep(Filesystem::TICK);
        }
        original.is_unchanged()
    }
}
