//! A consistent view of a SQLite database, whoever is writing it and however they died.
//!
//! The source is never written to. Closing any descriptor of a file drops all of this process's
//! POSIX locks on it, so ours stays open until SQLite's connection is gone.

mod view;
mod wal;

use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::{Deserialize, Serialize};

use self::view::{Bytes, View};
use self::wal::{Pinned, Wal};
use super::LiveFile;
use super::local::{LocalRoot, open_regular};
use crate::disk::{self, Cursor, Dir, File, Stat};
use crate::error::Optional;
use crate::path::RelPath;

pub(crate) const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// The first two hold data. The third is only an index of the first.
pub(crate) const JOURNAL_SUFFIXES: [&str; 3] = ["-wal", "-journal", "-shm"];

/// How long a database may stay locked before it counts as unreadable.
const DEADLINE: Duration = Duration::from_secs(10);
const PAUSES: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));

/// The name of a copy in its scratch directory.
const COPY: &str = "copy";

/// A database and its journals. A change in any is a change of the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DatabaseStat {
    pub file: Stat,
    /// Those that are not empty, in the order of `JOURNAL_SUFFIXES`.
    pub journals: [Option<Stat>; 2],
    /// While it is open in WAL mode, what the shared index says of the last commit. A commit counts only
    /// once it shows there, which no file's status reflects.
    pub commit: Option<Vec<u8>>,
    /// For each of `JOURNAL_SUFFIXES`, whether a file has that name that SQLite cannot have written.
    strangers: [bool; 3],
}

impl DatabaseStat {
    pub fn all(&self) -> impl Iterator<Item = &Stat> + Clone {
        std::iter::once(&self.file).chain(self.journals.iter().flatten())
    }

    /// The statuses that, with `commit`, show every change. The log's is not among them while its index
    /// speaks for it: SQLite changes the ctime of a log that the superuser merely reads.
    pub fn telling(&self) -> impl Iterator<Item = &Stat> + Clone {
        self.all().take(if self.commit.is_some() { 1 } else { usize::MAX })
    }

    /// The suffixes of the files that are the database's own, whether or not they exist.
    pub fn own_suffixes(&self) -> impl Iterator<Item = &'static str> {
        JOURNAL_SUFFIXES
            .into_iter()
            .zip(self.strangers)
            .filter(|(_, is_stranger)| !is_stranger)
            .map(|(suffix, _)| suffix)
    }

    fn look(dir: &Dir, name: &Path, file: &File) -> io::Result<Self> {
        let journal = |at: usize| match dir.stat(beside(name, at)) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidFilename => Ok(None),
            other => other.optional().map(|stat| stat.filter(|stat| stat.is_file() && stat.size > 0)),
        };
        Ok(Self { file: file.stat()?, journals: [journal(0)?, journal(1)?], commit: None, strangers: [false; 3] })
    }

    fn unchanged(&self, later: &Self) -> bool {
        self.all().count() == later.all().count() && self.all().zip(later.all()).all(|(a, b)| a.unchanged(b))
    }
}

/// The database that a path would be a journal of.
pub(crate) fn database_of(journal: &RelPath) -> Option<RelPath> {
    JOURNAL_SUFFIXES.iter().find_map(|suffix| RelPath::new(journal.as_bytes().strip_suffix(suffix.as_bytes())?).ok())
}

fn beside(name: &Path, journal: usize) -> std::ffi::OsString {
    let mut name = name.as_os_str().to_owned();
    name.push(JOURNAL_SUFFIXES[journal]);
    name
}

pub(crate) enum Database<'a> {
    /// Its status is the original's, but for the size.
    Consistent { file: Box<dyn LiveFile + 'a>, in_use: bool },
    /// SQLite cannot make sense of it, for this reason.
    Corrupt(String),
}

pub(super) fn find(cursor: &mut Cursor<'_>, path: &RelPath) -> io::Result<Option<DatabaseStat>> {
    let (dir, name) = cursor.parent(path)?;
    let (file, _) = open_regular(dir, &name)?;
    if !header_of(&file)?.starts_with(SQLITE_MAGIC) {
        return Ok(None);
    }
    let stat = DatabaseStat::look(dir, &name, &file)?;
    let commit = Wal::open(dir, &name)?.map(|wal| wal.last_commit()).transpose()?.flatten();
    let strangers = [is_stranger(dir, &name, 0)?, is_stranger(dir, &name, 1)?, is_stranger(dir, &name, 2)?];
    Ok(Some(DatabaseStat { commit, strangers, ..stat }))
}

/// A journal starts with its magic number or, while it holds nothing valid, with zeros.
fn is_stranger(dir: &Dir, name: &Path, journal: usize) -> io::Result<bool> {
    const MAGICS: [&[u8]; 3] = [&[0x37, 0x7f, 0x06], &[0xd9, 0xd5, 0x05, 0xf9], &3_007_000_u32.to_ne_bytes()];
    let start = match open_regular(dir, beside(name, journal).as_ref()) {
        Ok((file, _)) => header_of(&file)?,
        Err(cause) if disk::is_gone(&cause) || cause.kind() == io::ErrorKind::InvalidFilename => return Ok(false),
        Err(cause) => return if cause.kind() == io::ErrorKind::PermissionDenied { Ok(false) } else { Err(cause) },
    };
    Ok(start.iter().zip(MAGICS[journal]).any(|(byte, expected)| byte != expected && *byte != 0))
}

/// The database file itself, as it was at one moment.
struct Original {
    dir: Dir,
    name: std::path::PathBuf,
    file: File,
    stat: DatabaseStat,
    /// It holds a counter that every commit in rollback mode changes.
    header: Vec<u8>,
}

impl Original {
    fn open(root: &Dir, path: &RelPath) -> io::Result<Self> {
        let mut cursor = Cursor::new(root);
        let (dir, name) = cursor.parent(path)?;
        let (dir, (file, _)) = (dir.open_dir(".")?, open_regular(dir, &name)?);
        Ok(Self { stat: DatabaseStat::look(&dir, &name, &file)?, header: header_of(&file)?, dir, name, file })
    }

    /// Whether nobody holds it, and nobody has changed it or its journals since it was opened.
    fn lies_still(&self) -> io::Result<bool> {
        Ok(!self.file.has_record_locks()?
            && self.stat.unchanged(&DatabaseStat::look(&self.dir, &self.name, &self.file)?)
            && header_of(&self.file)? == self.header)
    }
}

fn header_of(file: &File) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    file.read_into(0..100, &mut header).map(|_| header)
}

/// Why a way of reading a database did not work.
enum Setback {
    /// Someone is using it in a way that calls for another try, perhaps another way.
    Busy,
    Corrupt(String),
    Failed(io::Error),
}

impl From<io::Error> for Setback {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause)
    }
}

impl From<rusqlite::Error> for Setback {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::{
            DatabaseBusy, DatabaseCorrupt, DatabaseLocked, FileLockingProtocolFailed, NotADatabase, ReadOnly,
        };
        match cause.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Corrupt(crate::text::escape(cause.to_string())),
            // A reader is told "read-only" when the writer has just died and left a hot journal.
            Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed | ReadOnly) => Self::Busy,
            _ => Self::Failed(io::Error::other(format!("SQLite says: {}", crate::text::escape(cause.to_string())))),
        }
    }
}

impl LocalRoot {
    pub(super) fn consistent_view(&self, path: &RelPath, copy: bool) -> io::Result<Database<'_>> {
        let (mut waited, mut was_recovering) = (Duration::ZERO, false);
        while waited < DEADLINE {
            self.system.check_interrupt().map_err(io::Error::other)?;
            let original = Original::open(self.dir()?, path)?;
            let journaled = original.stat.all().count() > 1;
            let held = original.file.has_record_locks()?;
            let in_use = held || copy || !waited.is_zero();
            // A journal that changed under a recovery has a writer, who holds no lock between transactions.
            let recovering = journaled && !held && !was_recovering;
            let bytes = if recovering {
                self.recovered_copy(&original).map(Bytes::Copy)
            } else if in_use {
                self.in_a_transaction(path, &original, copy)
            } else {
                self.check_as_it_lies(path, &original).map(|()| Bytes::AsTheyLie)
            };
            match bytes {
                Ok(bytes) => {
                    return Ok(Database::Consistent { file: Box::new(View::new(self, original, bytes)?), in_use });
                }
                Err(Setback::Corrupt(reason)) => return Ok(Database::Corrupt(reason)),
                Err(Setback::Failed(cause)) => return Err(cause),
                Err(Setback::Busy) => was_recovering = recovering,
            }
            let pause = (waited / 20).clamp(PAUSES.0, PAUSES.1);
            self.system.clock.sleep(pause);
            waited += pause;
        }
        Err(io::Error::other(format!("the database stayed locked for {} seconds", DEADLINE.as_secs())))
    }

    /// Opens the original with SQLite, which takes only paths, and makes sure that it got the same file.
    fn connect(&self, path: &RelPath, original: &Original, query: &str) -> Result<Connection, Setback> {
        let identity = original.stat.file.identity();
        let full = std::fs::canonicalize(&self.path)?.join(path);
        let encoded: String = full.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let before = disk::own_descriptors_of(identity);
        let connection = Connection::open_with_flags(format!("file:{encoded}{query}"), flags)?;
        connection.busy_timeout(Duration::ZERO)?;
        // Without /proc there are none to count, and SQLite's own refusal of links has to do.
        if before > 0 && disk::own_descriptors_of(identity) <= before { Err(Setback::Busy) } else { Ok(connection) }
    }

    fn check_as_it_lies(&self, path: &RelPath, original: &Original) -> Result<(), Setback> {
        // A write in the same clock tick as the last one would not show in the file's times.
        let age = self.system.clock.now().duration_since(original.stat.file.ctime.timestamp());
        if age.unsigned_abs() < Duration::from_millis(20) {
            self.system.clock.sleep(Duration::from_millis(20));
        }
        let schema = self
            .connect(path, original, "?immutable=1")
            .and_then(|connection| Ok(connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?));
        match schema {
            _ if !original.lies_still()? => Err(Setback::Busy),
            Err(Setback::Corrupt(reason)) => Err(Setback::Corrupt(reason)),
            // The bytes are read through our own descriptor, so SQLite's opinion is not needed.
            _ => Ok(()),
        }
    }

    /// Copies the database with its journals, and lets SQLite recover the copy.
    fn recovered_copy(&self, original: &Original) -> Result<File, Setback> {
        let scratch = self.scratch.make(&self.system)?;
        let copy = scratch.dir.create(COPY, 0o600)?;
        original.file.copy_to(&copy)?;
        for at in (0..2).filter(|at| original.stat.journals[*at].is_some()) {
            let (journal, _) =
                open_regular(&original.dir, beside(&original.name, at).as_ref()).optional()?.ok_or(Setback::Busy)?;
            journal.copy_to(&scratch.dir.create(beside(COPY.as_ref(), at), 0o600)?)?;
        }
        if !original.lies_still()? {
            return Err(Setback::Busy);
        }
        let connection = Connection::open(scratch.path.join(COPY))?;
        connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF")?;
        match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)).map_err(Setback::from) {
            Ok(verdict) if verdict != "ok" => return Err(Setback::Corrupt(crate::text::escape(verdict))),
            Err(corrupt @ Setback::Corrupt(_)) => return Err(corrupt),
            // The check may need a collation or module that only the application has.
            _ => {}
        }
        // Unlike the checkpoint on closing, this one reports a full disk. It reads first, and so recovers.
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        connection.close().map_err(|(_, cause)| cause)?;
        Ok(copy)
    }

    /// Reads as one of the database's own readers would, for whom a WAL writer never waits.
    fn in_a_transaction(&self, path: &RelPath, original: &Original, copy: bool) -> Result<Bytes, Setback> {
        let wal = if copy { None } else { Wal::open(&original.dir, &original.name)? };
        let source = self.connect(path, original, "")?;
        source.execute_batch("BEGIN; PRAGMA schema_version")?;
        let is_wal = header_of(&original.file)?.get(19) == Some(&2);
        let overlay = wal.as_ref().filter(|_| is_wal).map(|wal| wal.overlay(original)).transpose()?.flatten();
        match (overlay, wal) {
            (Some(overlay), Some(wal)) => {
                Ok(Bytes::Pinned(Pinned { _transaction: source.into(), wal, overlay }.into()))
            }
            (_, _still_open) => self.through_backup_api(source).map(Bytes::Copy),
        }
    }

    /// It takes one step, so that a busy writer cannot restart the copy.
    fn through_backup_api(&self, source: Connection) -> Result<File, Setback> {
        let scratch = self.scratch.make(&self.system)?;
        let copy = scratch.dir.create(COPY, 0o600)?;
        let mut target = Connection::open(scratch.path.join(COPY))?;
        target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        let outcome = Backup::new(&source, &mut target)?.step(-1)?;
        if outcome == StepResult::Done { Ok(copy) } else { Err(Setback::Busy) }
    }
}
