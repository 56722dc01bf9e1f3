//! Copying a database with its journals, as a crash at some moment would have left them.
//!
//! The database is copied first, then its journals. Either of two checks proves such a copy:
//!
//! - The log had the same header before and after. It has then not started over, so whatever checkpoints wrote to
//!   the database meanwhile came from frames that the copy of the log has, and that recovery writes again.
//! - A second reading of the journals, and then of the database, finds the same bytes. They then all held
//!   at the moment between the two readings.

use std::io;
use std::ops::Range;
use std::path::Path;

use super::original::{Journal, Original, header_of};
use super::recover::{self, Recovery};
use super::{COPY, Database, LOG, ROLLBACK, beside, wal};
use crate::os::System;
use crate::os::{File, Stat};
use crate::root::file::{open_regular, xattrs_of};
use crate::root::scratch::ScratchDir;
use crate::root::{LiveFile, LocalRoot, Readable, Xattrs};

/// How much is copied or compared at a time.
pub(super) const PIECE: u64 = 1 << 20;

/// A private copy of a file, with the original's attributes.
struct Copy {
    file: File,
    stat: Stat,
    xattrs: Xattrs,
}

struct Image {
    database: Copy,
    journals: [Option<Copy>; 2],
    may_be_torn: bool,
}

/// `None` if a writer got in the way. `is_locked` says that `original` keeps writers out.
pub(super) fn of(root: &LocalRoot, original: Original, mut is_locked: bool) -> io::Result<Option<Database<'static>>> {
    let system = &root.system;
    let image = root.scratch.try_each(system, |scratch| {
        let taken = Image::take(&original, is_locked, scratch, system);
        if is_locked {
            original.let_writers_in()?;
            is_locked = false;
        }
        let Some(mut image) = taken? else { return Ok(None) };
        if image.journals.iter().all(Option::is_none) {
            return Ok(Some(image));
        }
        if let Some(journal) = &image.journals[ROLLBACK]
            && !recover::detach_from_super_journal(&journal.file)?
        {
            image.journals[ROLLBACK] = None;
            scratch.dir.remove(beside(COPY.as_ref(), ROLLBACK))?;
        }
        match recover::recover(&scratch.path.join(COPY), &header_of(&image.database.file)?)? {
            Recovery::Done => {
                image.database.stat.size = image.database.file.stat()?.size;
                Ok(Some(Image { journals: [None, None], ..image }))
            }
            Recovery::NotTried => Ok(Some(image)),
            // The attempt may have changed the copy.
            Recovery::Failed => Image::take(&original, false, &root.scratch.make(system)?, system),
        }
    })?;
    let as_live_file = |copy: Copy| Box::new(copy) as Box<dyn LiveFile>;
    Ok(image.map(|Image { database, journals, may_be_torn }| Database {
        file: as_live_file(database),
        journals: journals.map(|journal| journal.map(as_live_file)),
        in_use: true,
        may_be_torn,
    }))
}

impl Image {
    fn take(original: &Original, is_locked: bool, scratch: &ScratchDir, system: &System) -> io::Result<Option<Self>> {
        let generation = wal::generation(&original.open_journal(LOG)?);
        let (file, stat) = open_regular(&original.dir, &original.name)?;
        let database = Copy::make(&file, stat, scratch, COPY.as_ref(), system)?;
        let may_be_torn = original.has_writer_without_journal()?;
        let kinds: &[usize] = if is_locked && original.is_reserved()? { &[LOG] } else { &[LOG, ROLLBACK] };
        let mut journals = [None, None];
        for &kind in kinds {
            if let Journal::Valid(journal) = original.open_journal(kind)? {
                let name = beside(COPY.as_ref(), kind);
                journals[kind] = Some(Copy::make(&journal.file, journal.stat, scratch, &name, system)?);
            }
        }
        let image = Self { database, journals, may_be_torn };
        let log_went_on = generation.is_some()
            && image.journals[LOG].is_some()
            && image.journals[ROLLBACK].is_none()
            && generation == wal::generation(&original.open_journal(LOG)?);
        Ok(if log_went_on || image.is_still_true(original, kinds, system)? { Some(image) } else { None })
    }

    fn is_still_true(&self, original: &Original, kinds: &[usize], system: &System) -> io::Result<bool> {
        for &kind in kinds {
            let is_the_same = match (&self.journals[kind], original.open_journal(kind)?.valid()) {
                (Some(copy), Some(journal)) => copy.equals(&journal.file, &journal.stat, system)?,
                (None, None) => true,
                _ => false,
            };
            if !is_the_same {
                return Ok(false);
            }
        }
        let (file, stat) = open_regular(&original.dir, &original.name)?;
        self.database.equals(&file, &stat, system)
    }
}

impl Copy {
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

impl Readable for Copy {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.file.read_into(range, buffer)
    }
}

impl LiveFile for Copy {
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
