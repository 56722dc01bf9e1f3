//! Reading one ordinary file, which may be changing, growing or gone, or may turn out to be a database.
//!
//! What is stored is a version that the file really had, or its beginning if it only grew. Otherwise the entry is
//! marked as unsteady and the user is told.

use std::io;

use tracing::debug;

use super::already_read::{key_by_path, key_by_status};
use super::database::capture_database;
use super::header_watch::HeaderWatch;
use super::outcome::{PathOutcome, Problem};
use super::previous::findings;
use super::round::{Child, Round};
use super::write::{CaptureFailure, Cut};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Extent, Form, Node};
use crate::os::Stat;
use crate::root::{DatabaseStat, Fingerprint, LiveFile, is_whole_pages};

/// How often a file that keeps changing is read. One that spoils this many reads is unlikely to hold still for another.
const MAX_READS: usize = 3;

/// Where times are coarse, a small new file may have the very status of the one whose name it has taken. Two large
/// files rarely have the same size, so only from this size on is such a file remembered for later rounds.
const DISTINCTIVE_SIZE: u64 = 1 << 20;

pub(super) struct CapturedFile {
    pub outcome: PathOutcome,
    /// The key under which later rounds may find the outcome. `None` if they have to read the file again.
    pub key: Option<Fingerprint>,
}

/// What came of one pass over a file.
enum Reading {
    /// What was read is a version that the file had.
    Steady {
        outcome: PathOutcome,
        /// Whether its status alone proved that. If not, it took a second pass over the bytes.
        is_proved_by_status: bool,
    },
    /// It changed meanwhile, so what was read may be a mixture.
    Unsteady(PathOutcome),
    /// It is a database, and has to be read as one.
    Database(DatabaseStat),
}

pub(super) fn capture_file(
    round: &Round<'_>,
    child: &Child<'_>,
    opened: io::Result<Box<dyn LiveFile + '_>>,
) -> Result<CapturedFile> {
    let read = match opened {
        Ok(file) => read_until_steady(round, child, file),
        Err(cause) => Err(CaptureFailure::Read(cause)),
    };
    match read {
        Ok(captured) => Ok(captured),
        Err(failure) => {
            let outcome = round.after_failure(&child.path, &child.found.stat, failure)?;
            Ok(CapturedFile { outcome, key: None })
        }
    }
}

fn read_until_steady<'f>(
    round: &'f Round<'_>,
    child: &'f Child<'_>,
    mut file: Box<dyn LiveFile + 'f>,
) -> Result<CapturedFile, CaptureFailure> {
    let Child { path, found, .. } = child;
    let mut reads = 1;
    loop {
        let stat = *file.stat();
        let is_another_file = stat.identity() != found.stat.identity();
        let mut reading = read_once(round, child, &*file)?;
        // A file that keeps changing may be an encrypted database, which shows that only during a commit.
        if matches!(reading, Reading::Unsteady(_))
            && reads > 1
            && is_whole_pages(stat.size)
            && let Ok(Some(database)) = round.capture.root.watch_for_database(path)?
        {
            reading = Reading::Database(database);
        }
        match reading {
            Reading::Steady { mut outcome, is_proved_by_status } => {
                // Some filesystems make up inode numbers, and give a file a new one when they have forgotten it.
                let is_renumbered =
                    is_proved_by_status && found.stat.unchanged(&Stat { inode: found.stat.inode, ..stat });
                outcome.has_moved = is_another_file && !is_renumbered;
                return Ok(CapturedFile { outcome, key: key_for_later_rounds(child, &stat, is_proved_by_status) });
            }
            Reading::Unsteady(mut outcome) if reads == MAX_READS => {
                debug!(%path, reads, "giving up on a steady read: it changed during each, so the last is stored");
                outcome.problems.push(Problem::Unsteady);
                outcome.has_moved = is_another_file;
                return Ok(CapturedFile { outcome, key: None });
            }
            Reading::Unsteady(_) => {
                debug!(%path, reads, "reading again: it changed while it was read");
                reads += 1;
                file = round.capture.root.open_one(path)?;
            }
            Reading::Database(stat) => {
                debug!(%path, "reading again: it has turned out to be a database");
                let database = capture_database(round, child, &stat)?;
                if database.in_use {
                    round.ask_for_second(
                        path,
                        "it is a database in use, whose rows may name files that the walk missed",
                    );
                }
                return Ok(CapturedFile { outcome: database.outcome, key: None });
            }
        }
    }
}

/// The less a file's status can be trusted, the more has to agree before a later round takes it for the same file.
fn key_for_later_rounds(child: &Child<'_>, stat: &Stat, is_proved_by_status: bool) -> Option<Fingerprint> {
    let shows_changes = child.found.shows_changes();
    if is_proved_by_status && shows_changes {
        Some(key_by_status(stat))
    } else if is_proved_by_status || shows_changes || stat.size >= DISTINCTIVE_SIZE {
        Some(key_by_path(stat, &child.path))
    } else {
        None
    }
}

/// Stores the file's bytes, and then checks whether it held still.
fn read_once(round: &Round<'_>, child: &Child<'_>, file: &dyn LiveFile) -> Result<Reading, CaptureFailure> {
    let path = &child.path;
    let writer = round.capture.writer;
    let stat = file.stat();
    let previous = child.previous.as_ref().and_then(Entry::content);
    let may_be_database = is_whole_pages(stat.size);

    let mut watch = if may_be_database { HeaderWatch::stopping(file) } else { HeaderWatch::noticing(file) };
    let mut stored = writer.store_chunks(&watch, stat.size, Cut::ByContent, previous);
    if watch.has_stopped() && matches!(stored, Err(CaptureFailure::Read(_))) {
        if let Some(database) = probe_for_database(round, path)? {
            return Ok(Reading::Database(database));
        }
        debug!(%path, "reading again: it began like a database, but is none now");
        watch = HeaderWatch::noticing(file);
        stored = writer.store_chunks(&watch, stat.size, Cut::ByContent, previous);
    }
    let extents = stored?;
    let xattrs = file.xattrs();

    let changed = file.changed()?;
    // An encrypted database looks like any file, until a transaction gives it a journal.
    if changed.is_some()
        && may_be_database
        && !file.is_known_to_be_no_database()
        && let Some(database) = probe_for_database(round, path)?
    {
        return Ok(Reading::Database(database));
    }
    let is_whole = extents.iter().map(Extent::size).sum::<u64>() == stat.size;
    let is_steady = match changed {
        None => true,
        Some(now) => {
            debug!(%path, "checking what was read: its status does not prove that it held still");
            is_whole && now.size >= stat.size && still_begins_with(file, &extents)?
        }
    };
    let is_proved_by_status = changed.is_none() && is_whole;

    let form = if is_steady { Form::Plain } else { Form::Unsteady };
    let mut outcome = PathOutcome::stored(stat, xattrs, Node::File(writer.store_content(extents, previous)?, form));
    if is_proved_by_status && let Some(entry) = outcome.flawless_entry() {
        round.capture.stat_cache.learn([stat], &findings(entry), round.began);
    }
    if watch.has_seen_magic() {
        let fault = if may_be_database { "its header is garbled" } else { "it was not a whole number of pages long" };
        outcome.problems.push(Problem::NotADatabase(fault.to_owned()));
    }
    Ok(if is_steady { Reading::Steady { outcome, is_proved_by_status } } else { Reading::Unsteady(outcome) })
}

fn probe_for_database(round: &Round<'_>, path: &RelPath) -> Result<Option<DatabaseStat>, CaptureFailure> {
    match round.capture.root.find_databases(std::slice::from_ref(path))?.pop() {
        Some(Ok(database)) => Ok(database),
        Some(Err(reason)) => Err(CaptureFailure::Read(io::Error::other(reason))),
        None => Ok(None),
    }
}

/// Whether the file has only grown, or only been touched, since these extents were read from it.
fn still_begins_with(file: &dyn LiveFile, extents: &[Extent]) -> io::Result<bool> {
    let mut chunks = Vec::new();
    let mut offset = 0;
    for extent in extents {
        let end = offset + extent.size();
        if !matches!(extent, Extent::Hole(_)) {
            chunks.push(offset..end);
        } else if file.next_data(offset)?.is_some_and(|data| data.start < end) {
            // Something has been written into what was a hole.
            return Ok(false);
        }
        offset = end;
    }
    Ok(file.hash(&chunks)?.into_iter().eq(extents.iter().filter_map(Extent::hash_of_data)))
}
