//! Capturing one ordinary file, which may be changing, growing or gone.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::already_read::key;
use super::chunker::Cut;
use super::directory::Child;
use super::outcome::{Outcome, Problem};
use super::pipeline::Run;
use super::writer::Failure;
use crate::base::error::{Result, describe};
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::os::Stat;
use crate::root::{DatabaseStat, Fingerprint, LiveFile, Readable, SQLITE_MAGIC, is_database_header, is_whole_pages};
use crate::snapshot::{Entry, Extent, Form, Node};

/// How often a file that keeps changing is read.
const READS: usize = 3;

/// Where times are coarse, a small new file may have the very status of the one whose name it has taken. So only
/// from this size on is such a file remembered for later rounds.
const DISTINCTIVE_SIZE: u64 = 1 << 20;

/// What the stat cache binds to a file's status.
pub(super) fn findings(entry: &Entry) -> impl serde::Serialize + '_ {
    (&entry.node, &entry.meta.xattrs)
}

enum Reading {
    /// With whether its status alone showed that it held still.
    Steady(Outcome, bool),
    Unsteady(Outcome),
    Database(DatabaseStat),
}

impl Run<'_> {
    /// The earlier entry of a file that has not changed, if its objects are present.
    pub fn reused(&self, stat: &Stat, earlier: &Entry) -> Result<Option<Outcome>> {
        if !earlier.content().map_or(Ok(false), |content| self.capture.writer.can_reuse(content))? {
            return Ok(None);
        }
        self.system.progress.advance(stat.size);
        Ok(Some(Outcome::stored(stat, Ok(earlier.meta.xattrs.clone()), earlier.node.clone())))
    }

    /// The outcome for a file that need not be read, because this capture or an earlier one has read it.
    pub fn known_file(&self, child: &Child<'_>) -> Result<Option<Outcome>> {
        let Child { path, found, earlier } = child;
        if let Some(database) = self.databases.get(path) {
            return Ok(Some(database.outcome.clone()));
        }
        if !self.databases.is_empty() && self.is_journal_of_a_database(path) {
            return Ok(Some(Outcome::default()));
        }
        if let Some(outcome) = self.links.outcome(found)
            && !self.may_have_journal(path)
        {
            self.system.progress.advance(found.stat.size);
            return Ok(Some(outcome.clone()));
        }
        if let Some((node, xattrs)) = self.already_read.find(&found.stat, path) {
            self.system.progress.advance(found.stat.size);
            return Ok(Some(Outcome::stored(&found.stat, Ok(xattrs.clone()), node.clone())));
        }
        let Some(earlier) = earlier.as_ref().filter(|_| found.shows_changes()) else { return Ok(None) };
        let is_all_in_the_file = match earlier.node {
            Node::File(_, Form::Plain) => true,
            Node::File(_, Form::Database) => !self.may_have_journal(path),
            _ => false,
        };
        if is_all_in_the_file && self.capture.stat_cache.confirm(Fingerprint::new([&found.stat], &findings(earlier))) {
            self.reused(&found.stat, earlier)
        } else {
            Ok(None)
        }
    }

    /// Turns a failure to read into an absence or a gap.
    pub fn settle(&self, path: &RelPath, stat: &Stat, outcome: Result<Outcome, Failure>) -> Result<Outcome> {
        match outcome {
            Ok(outcome) => Ok(outcome),
            Err(Failure::Store(error)) => Err(error),
            Err(Failure::Read(cause)) if cause.kind() == io::ErrorKind::NotFound => Ok(Outcome::vanished()),
            Err(Failure::Read(cause)) => match self.capture.root.stat(path) {
                // Servers report with any error that a file has gone, or has become a directory.
                Ok(now) if now.is_none_or(|now| !now.is_the_same_file(stat)) => Ok(Outcome::vanished()),
                _ => self.gap(path, stat, Problem::Unreadable(describe(&cause))),
            },
        }
    }

    /// Returns the outcome and, if that holds for later rounds too, the key to remember it by.
    pub fn file(
        &self,
        child: &Child<'_>,
        opened: io::Result<Box<dyn LiveFile + '_>>,
    ) -> Result<(Outcome, Option<Fingerprint>)> {
        match opened.map_err(Failure::Read).and_then(|file| self.read_until_steady(child, file)) {
            Ok(read) => Ok(read),
            Err(failure) => Ok((self.settle(&child.path, &child.found.stat, Err(failure))?, None)),
        }
    }

    fn read_until_steady<'f>(
        &'f self,
        child: &'f Child<'_>,
        mut file: Box<dyn LiveFile + 'f>,
    ) -> Result<(Outcome, Option<Fingerprint>), Failure> {
        let Child { path, found, earlier } = child;
        let mut reads = 1;
        loop {
            let stat = *file.stat();
            let is_another_file = stat.identity() != found.stat.identity();
            let mut reading = self.read_once(child, &*file, true)?;
            if matches!(reading, Reading::Unsteady(_))
                && reads > 1
                && is_whole_pages(stat.size)
                && let Ok(Some(database)) = self.capture.root.watch_for_database(path)?
            {
                reading = Reading::Database(database);
            }
            match reading {
                Reading::Steady(outcome, is_quiet) => {
                    // Some filesystems make up inode numbers, and give a file a new one when they have forgotten it.
                    let is_renumbered = is_quiet && found.stat.unchanged(&Stat { inode: found.stat.inode, ..stat });
                    let key = match (is_quiet, found.shows_changes()) {
                        (true, true) => Some(key(&stat, None)),
                        (false, false) if stat.size < DISTINCTIVE_SIZE => None,
                        _ => Some(key(&stat, Some(path))),
                    };
                    return Ok((Outcome { has_moved: is_another_file && !is_renumbered, ..outcome }, key));
                }
                Reading::Unsteady(mut outcome) if reads == READS => {
                    outcome.problems.push(Problem::Unsteady);
                    return Ok((Outcome { has_moved: is_another_file, ..outcome }, None));
                }
                Reading::Unsteady(_) => reads += 1,
                Reading::Database(stat) => {
                    let database = self.database(path, found, &stat, earlier.as_ref())?;
                    if database.in_use {
                        // Its rows may name files that the walk did not see.
                        self.look_again_once();
                    }
                    return Ok((database.outcome, None));
                }
            }
            file = self.capture.root.open_one(path)?;
        }
    }

    fn read_once(&self, child: &Child<'_>, file: &dyn LiveFile, stops_at_header: bool) -> Result<Reading, Failure> {
        let stat = file.stat();
        let earlier = child.earlier.as_ref().and_then(Entry::content);
        let may_be_database = is_whole_pages(stat.size);
        let watched = Watched::new(file, stops_at_header && may_be_database);
        let extents = match self.capture.writer.chunks(&watched, stat.size, Cut::ByContent, earlier) {
            Err(Failure::Read(_)) if watched.has_stopped.load(Ordering::Relaxed) => {
                return match self.as_database(&child.path)? {
                    Some(database) => Ok(Reading::Database(database)),
                    None => self.read_once(child, file, false),
                };
            }
            extents => extents?,
        };
        let xattrs = file.xattrs();
        let changed = file.changed()?;
        // An encrypted database looks like any file, until a transaction gives it a journal.
        if changed.is_some()
            && may_be_database
            && !file.is_known_to_be_no_database()
            && let Some(database) = self.as_database(&child.path)?
        {
            return Ok(Reading::Database(database));
        }
        let is_whole = extents.iter().map(Extent::size).sum::<u64>() == stat.size;
        let is_steady = match changed {
            Some(now) => is_whole && now.size >= stat.size && still_begins_with(file, &extents)?,
            None => true,
        };
        let form = if is_steady { Form::Plain } else { Form::Unsteady };
        let mut outcome =
            Outcome::stored(stat, xattrs, Node::File(self.capture.writer.content(extents, earlier)?, form));
        let is_quiet = changed.is_none() && is_whole;
        if let Some(entry) = outcome.flawless_entry().filter(|_| is_quiet) {
            self.capture.stat_cache.learn([stat], &findings(entry), self.reading_began);
        }
        if watched.has_magic.into_inner() {
            let fault =
                if may_be_database { "its header is garbled" } else { "it was not a whole number of pages long" };
            outcome.problems.push(Problem::NotADatabase(fault.to_owned()));
        }
        Ok(if is_steady { Reading::Steady(outcome, is_quiet) } else { Reading::Unsteady(outcome) })
    }

    fn as_database(&self, path: &RelPath) -> Result<Option<DatabaseStat>, Failure> {
        let finding = self.capture.root.find_databases(std::slice::from_ref(path))?.pop().unwrap_or(Ok(None));
        Ok(finding.map_err(io::Error::other)?)
    }
}

/// Whether the file has only grown, or only been touched, since these extents were read from it.
fn still_begins_with(file: &dyn LiveFile, extents: &[Extent]) -> io::Result<bool> {
    let (mut offset, mut stretches) = (0, Vec::new());
    for extent in extents {
        let end = offset + extent.size();
        match extent.id() {
            Some(_) => stretches.push(offset..end),
            None if file.next_data(offset)?.is_some_and(|data| data.start < end) => return Ok(false),
            None => {}
        }
        offset = end;
    }
    Ok(file.hash(&stretches)?.into_iter().eq(extents.iter().filter_map(Extent::id)))
}

/// Notices SQLite's header as the file's first bytes go by, and can end the reading there.
struct Watched<'a> {
    file: &'a dyn LiveFile,
    stops_at_header: bool,
    has_stopped: AtomicBool,
    has_magic: AtomicBool,
}

impl<'a> Watched<'a> {
    fn new(file: &'a dyn LiveFile, stops_at_header: bool) -> Self {
        Self { file, stops_at_header, has_stopped: false.into(), has_magic: false.into() }
    }
}

impl Readable for Watched<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let is_at_start = range.start == 0;
        let before = buffer.len();
        let count = self.file.read_into(range, buffer)?;
        if is_at_start && buffer[before..].starts_with(SQLITE_MAGIC) {
            self.has_magic.store(true, Ordering::Relaxed);
            if self.stops_at_header && is_database_header(&buffer[before..]) {
                self.has_stopped.store(true, Ordering::Relaxed);
                return Err(io::Error::other("it is a database"));
            }
        }
        Ok(count)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        self.file.next_data(offset)
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn hash(&self, stretches: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        self.file.hash(stretches)
    }

    fn expect(&self, stretches: &[Range<u64>]) -> io::Result<()> {
        self.file.expect(stretches)
    }
}
