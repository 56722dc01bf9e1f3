//! Capturing one SQLite database. What is stored is the database as it was at one commit, or else a problem says that
//! it may not be. The root provides the consistent view; see `root/sqlite`.

use tracing::{debug, trace};

use super::outcome::{JournalOutcome, PathOutcome, Problem, new_entry};
use super::previous::{findings, reuse};
use super::round::{Child, Round};
use super::write::{CaptureFailure, Cut};
use crate::base::error::Result;
use crate::format::snapshot::{Entry, Form, Node};
use crate::os::FileId;
use crate::root::{Database, DatabaseStat, Fingerprint, JOURNAL_SUFFIXES, LiveFile};

/// A mark in the stat cache for a file that need not be captured before the others while it has no journal. Either
/// it is no database, or it is one whose content the cache knows. These words go into fingerprints.
pub(super) const CAN_WAIT: &str = "can wait";

pub(super) struct CapturedDatabase {
    pub outcome: PathOutcome,
    /// The identity of the file that was read, which need not be the one that the walk found.
    pub identity: FileId,
    /// Whether a program may have committed to it since the walk.
    pub in_use: bool,
}

pub(super) fn capture_database(round: &Round<'_>, child: &Child<'_>, stat: &DatabaseStat) -> Result<CapturedDatabase> {
    let path = &child.path;
    let unread = |outcome| CapturedDatabase { outcome, identity: stat.file.identity(), in_use: false };
    let mut database = match reuse_if_unchanged(round, child, stat)? {
        Some(outcome) => unread(outcome),
        None => match read(round, child, stat) {
            Ok(Some(database)) => database,
            Ok(None) => unread(round.gap(path, &stat.file, Problem::Busy)?),
            Err(failure) => unread(round.after_failure(path, &stat.file, failure)?),
        },
    };
    database.outcome.has_moved |= database.identity != child.found.stat.identity();
    // A journal that was read at another moment than its database would corrupt it. So all of SQLite's names are
    // claimed here, which keeps them from being captured as ordinary files.
    let journals = &mut database.outcome.journals;
    for suffix in stat.own_suffixes() {
        if !journals.iter().any(|journal| journal.suffix == suffix) {
            journals.push(JournalOutcome { suffix, entry: None, problems: Vec::new() });
        }
    }
    Ok(database)
}

/// `None` if the database has to be read.
fn reuse_if_unchanged(round: &Round<'_>, child: &Child<'_>, stat: &DatabaseStat) -> Result<Option<PathOutcome>> {
    let path = &child.path;
    let Some(previous @ Entry { node: Node::File(_, Form::Database), .. }) = &child.previous else {
        debug!(%path, "reading a database: the previous snapshot has no sound copy of it");
        return Ok(None);
    };
    if !child.found.shows_changes() {
        debug!(%path, "reading a database: a change need not show in its status");
        return Ok(None);
    }
    let fingerprint = if stat.is_one_file() {
        Fingerprint::new([&stat.file], &findings(previous))
    } else {
        Fingerprint::new(stat.significant_stats(), &(&stat.commit, findings(previous)))
    };
    if !round.capture.stat_cache.confirm(fingerprint) {
        debug!(%path, "reading a database: it has changed, or the stat cache does not know it");
        return Ok(None);
    }
    trace!(%path, "the database is unchanged");
    reuse(round, path, &stat.file, previous)
}

/// Teaches the stat cache the fingerprint that [`reuse_if_unchanged`] asks for.
fn learn(round: &Round<'_>, stat: &DatabaseStat, entry: &Entry) {
    if !stat.has_settled {
        return;
    }
    let cache = round.capture.stat_cache;
    if stat.is_one_file() {
        cache.learn([&stat.file], &findings(entry), round.began);
        cache.learn([&stat.file], &CAN_WAIT, round.began);
    } else {
        cache.learn(stat.significant_stats(), &(&stat.commit, findings(entry)), round.began);
    }
}

/// Reads the database in place if the root allows that, and from a private copy if a writer spoils that read.
/// `None` if it never held still.
fn read(round: &Round<'_>, child: &Child<'_>, stat: &DatabaseStat) -> Result<Option<CapturedDatabase>, CaptureFailure> {
    let path = &child.path;
    let writer = round.capture.writer;
    let previous = child.previous.as_ref().and_then(Entry::content);
    for must_copy in [false, true] {
        let Some(database) = round.capture.root.open_database(path, must_copy)? else { break };
        let Database { file, journals, in_use, may_be_torn } = database;
        let extents = writer.store_chunks(&*file, file.stat().size, Cut::ByPages, previous)?;
        let xattrs = file.xattrs();
        if file.changed()?.is_some() {
            debug!(%path, must_copy, "discarding what was read of a database: it changed meanwhile");
            continue;
        }

        let form = if may_be_torn { Form::Unsteady } else { Form::Database };
        let mut outcome =
            PathOutcome::stored(file.stat(), xattrs, Node::File(writer.store_content(extents, previous)?, form));
        if may_be_torn {
            debug!(%path, "the database may be torn: its writer keeps no journal");
            outcome.problems.push(Problem::MayBeTorn);
        }
        for (suffix, journal) in JOURNAL_SUFFIXES.into_iter().zip(journals) {
            if let Some(journal) = journal {
                debug!(%path, suffix, "storing a journal beside its database, since it cannot be folded in");
                outcome.journals.push(store_journal(round, suffix, &*journal)?);
            }
        }
        if let Some(entry) = outcome.flawless_entry() {
            learn(round, stat, entry);
        }
        return Ok(Some(CapturedDatabase { outcome, identity: file.stat().identity(), in_use }));
    }
    Ok(None)
}

/// `copy` is private, so it cannot change while it is read.
fn store_journal(
    round: &Round<'_>,
    suffix: &'static str,
    copy: &dyn LiveFile,
) -> Result<JournalOutcome, CaptureFailure> {
    let writer = round.capture.writer;
    let extents = writer.store_chunks(copy, copy.stat().size, Cut::ByContent, None)?;
    let node = Node::File(writer.store_content(extents, None)?, Form::Plain);
    let (entry, problems) = new_entry(copy.stat(), copy.xattrs(), node);
    Ok(JournalOutcome { suffix, entry: Some(entry), problems })
}
