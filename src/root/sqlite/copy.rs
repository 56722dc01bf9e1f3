//! Copying a database with its journals, as a crash at some moment would have left them.
//!
//! The database is copied first, then its journals. Either of two checks proves such a copy:
//!
//! - The WAL had the same header before and after. It has then not started over, so whatever WAL checkpoints wrote to
//!   the database meanwhile came from frames that the copy of the WAL has, and that recovery writes again.
//! - A second reading of the journals, and then of the database, finds the same bytes. They then all held
//!   at the moment between the two readings.

use std::io;
use std::ops::Range;
use std::path::Path;

use tracing::debug;

use super::database::Database;
use super::header::header_of;
use super::journal::{JournalFile, JournalKind};
use super::original::Original;
use super::recover::{self, RecoveryOutcome};
use super::wal;
use crate::os::{File, Stat, System};
use crate::root::file::{open_regular, xattrs_of};
use crate::root::readable::{LiveFile, Readable, Xattrs};
use crate::root::scratch::{Scratch, ScratchDir};

/// The name of a copy in its scratch directory.
pub(super) const COPY_NAME: &str = "copy";

/// How much is copied or compared at a time, which is all the memory that a copy takes.
pub(super) const PIECE: u64 = 1 << 20;

/// A private copy of a file, with the original's attributes.
struct FileCopy {
    file: File,
    stat: Stat,
    xattrs: Xattrs,
}

/// Copies of a database's files that all held at one moment.
struct CrashImage {
    database: FileCopy,
    wal: Option<FileCopy>,
    rollback: Option<FileCopy>,
    may_be_torn: bool,
}

/// `None` if a writer got in the way. `is_locked` says that `original` keeps writers out. They are let in as soon as
/// the files are copied, before recovery.
pub(super) fn copy_database(
    original: Original,
    mut is_locked: bool,
    scratch: &Scratch,
    system: &System,
) -> io::Result<Option<Database<'static>>> {
    let image = scratch.try_each(system, |dir| {
        let taken = CrashImage::take(&original, is_locked, dir, system);
        if is_locked {
            original.let_writers_in()?;
            is_locked = false;
        }
        let Some(mut image) = taken? else { return Ok(None) };
        match image.recover(dir)? {
            RecoveryOutcome::Done | RecoveryOutcome::NotTried => Ok(Some(image)),
            RecoveryOutcome::Failed => {
                debug!(
                    "SQLite cannot recover the copy of a database, so it is copied again and kept with its journals"
                );
                CrashImage::take(&original, false, &scratch.make(system)?, system)
            }
        }
    })?;
    Ok(image.map(CrashImage::into_database))
}

impl CrashImage {
    /// `None` if neither check proves the copy.
    fn take(original: &Original, is_locked: bool, scratch: &ScratchDir, system: &System) -> io::Result<Option<Self>> {
        let generation = wal::generation(&original.open_journal(JournalKind::Wal)?);
        let (file, stat) = open_regular(&original.dir, &original.name)?;
        let database = FileCopy::make(&file, stat, scratch, COPY_NAME.as_ref(), system)?;
        let may_be_torn = original.has_writer_without_journal()?;
        // A writer that we keep out may be filling its rollback journal, but cannot have touched the database.
        let needs_rollback = !(is_locked && original.is_reserved()?);
        let wal = copy_journal(original, JournalKind::Wal, scratch, system)?;
        let rollback =
            if needs_rollback { copy_journal(original, JournalKind::Rollback, scratch, system)? } else { None };
        let image = Self { database, wal, rollback, may_be_torn };

        let wal_only_grew = generation.is_some()
            && image.wal.is_some()
            && image.rollback.is_none()
            && generation == wal::generation(&original.open_journal(JournalKind::Wal)?);
        let is_proven = wal_only_grew || image.equals_second_reading(original, needs_rollback, system)?;
        Ok(if is_proven { Some(image) } else { None })
    }

    fn equals_second_reading(&self, original: &Original, needs_rollback: bool, system: &System) -> io::Result<bool> {
        if !journal_equals(self.wal.as_ref(), original, JournalKind::Wal, system)? {
            return Ok(false);
        }
        if needs_rollback && !journal_equals(self.rollback.as_ref(), original, JournalKind::Rollback, system)? {
            return Ok(false);
        }
        let (file, stat) = open_regular(&original.dir, &original.name)?;
        self.database.equals(&file, &stat, system)
    }

    /// Folds the journals into the database, if SQLite can be trusted with them.
    fn recover(&mut self, scratch: &ScratchDir) -> io::Result<RecoveryOutcome> {
        if self.wal.is_none() && self.rollback.is_none() {
            return Ok(RecoveryOutcome::Done);
        }
        if let Some(journal) = &self.rollback
            && !recover::detach_from_super_journal(&journal.file)?
        {
            self.rollback = None;
            scratch.dir.remove(JournalKind::Rollback.beside(COPY_NAME))?;
        }
        let recovery = recover::recover(&scratch.path.join(COPY_NAME), &header_of(&self.database.file)?)?;
        if matches!(recovery, RecoveryOutcome::Done) {
            self.database.stat.size = self.database.file.stat()?.size;
            self.wal = None;
            self.rollback = None;
        }
        Ok(recovery)
    }

    fn into_database(self) -> Database<'static> {
        let boxed = |copy: FileCopy| Box::new(copy) as Box<dyn LiveFile>;
        Database {
            file: boxed(self.database),
            journals: [self.wal.map(boxed), self.rollback.map(boxed)],
            in_use: true,
            may_be_torn: self.may_be_torn,
        }
    }
}

/// `None` if the journal holds no data.
fn copy_journal(
    original: &Original,
    kind: JournalKind,
    scratch: &ScratchDir,
    system: &System,
) -> io::Result<Option<FileCopy>> {
    let JournalFile::Valid(journal) = original.open_journal(kind)? else { return Ok(None) };
    Ok(Some(FileCopy::make(&journal.file, journal.stat, scratch, &kind.beside(COPY_NAME), system)?))
}

fn journal_equals(
    copy: Option<&FileCopy>,
    original: &Original,
    kind: JournalKind,
    system: &System,
) -> io::Result<bool> {
    match (copy, original.open_journal(kind)?.valid()) {
        (Some(copy), Some(journal)) => copy.equals(&journal.file, &journal.stat, system),
        (None, None) => Ok(true),
        _ => Ok(false),
    }
}

impl FileCopy {
    fn make(from: &File, stat: Stat, scratch: &ScratchDir, name: &Path, system: &System) -> io::Result<Self> {
        let file = scratch.dir.create(name, 0o600)?;
        let mut piece = Vec::new();
        let mut size = 0;
        while size < stat.size {
            system.check_interrupt().map_err(io::Error::other)?;
            piece.clear();
            if from.read_into(size..stat.size.min(size + PIECE), &mut piece)? == 0 {
                break;
            }
            file.write_at(&piece, size)?;
            size += piece.len() as u64;
        }
        Ok(Self { file, stat: Stat { size, sparse: false, ..stat }, xattrs: xattrs_of(from) })
    }

    fn equals(&self, original: &File, now: &Stat, system: &System) -> io::Result<bool> {
        if !self.stat.unchanged(now) {
            return Ok(false);
        }
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for offset in (0..now.size).step_by(PIECE as usize) {
            system.check_interrupt().map_err(io::Error::other)?;
            ours.clear();
            theirs.clear();
            self.file.read_into(offset..offset + PIECE, &mut ours)?;
            original.read_into(offset..offset + PIECE, &mut theirs)?;
            if ours != theirs {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Readable for FileCopy {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.file.read_into(range, buffer)
    }
}

impl LiveFile for FileCopy {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        self.xattrs.clone()
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        Ok(None)
    }
}
