//! Capturing SQLite databases, before all other files, so that what their rows name is captured too.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::chunker::Cut;
use super::earlier::Earlier;
use super::file::findings;
use super::outcome::{Outcome, Problem};
use super::pipeline::Run;
use super::writer::Failure;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::Class;
use crate::os::FileId;
use crate::root::{
    Database, DatabaseStat, Finding, Fingerprint, Found, JOURNAL_SUFFIXES, LiveFile, Scan, database_of, is_whole_pages,
};
use crate::snapshot::{Content, Entry, Form, Node};

/// What the stat cache notes of a file that can wait its turn while it has no journal: it is no database, or
/// one whose content the cache knows.
const CAN_WAIT: &str = "can wait";

/// How many files one request looks into.
const BATCH: usize = 1024;

pub(super) struct CapturedDatabase {
    pub outcome: Outcome,
    /// Of the file that was read.
    pub identity: FileId,
    pub in_use: bool,
}

pub(super) type Captures = BTreeMap<RelPath, CapturedDatabase>;

/// A file that has turned out to be a database.
struct Candidate<'a> {
    path: RelPath,
    found: &'a Found,
    stat: DatabaseStat,
    earlier: Option<Entry>,
}

impl Run<'_> {
    /// Notes which files have journals, and forgets the databases that are no longer under their names.
    pub fn take_note_of_walk(&mut self, scan: &Scan) {
        let mut journals: Vec<RelPath> = Vec::new();
        let holds_data = |name: &[u8]| JOURNAL_SUFFIXES[..2].iter().any(|suffix| name.ends_with(suffix.as_bytes()));
        scan.each(&mut |dir, found| {
            if holds_data(found.name.as_bytes()) {
                journals.push(dir.join(&found.name));
            }
        });
        let left_out = scan.left_out.iter().map(|one| &one.path).filter(|path| holds_data(&path.bytes()));
        self.with_journals = journals.iter().chain(left_out).filter_map(database_of).collect();
        self.databases.retain(|path, database| {
            scan.find(path).is_some_and(|found| found.is_file() && found.stat.identity() == database.identity)
        });
    }

    /// A walk of selected files does not see what is beside them.
    pub fn may_have_journal(&self, path: &RelPath) -> bool {
        let selection = &self.capture.filter.selection;
        self.with_journals.contains(path) || path.parent().is_some_and(|parent| !selection.covers(&parent))
    }

    pub fn is_journal_of_a_database(&self, path: &RelPath) -> bool {
        let Some(database) = database_of(path).and_then(|database| self.databases.get(&database)) else { return false };
        database.outcome.journals.iter().any(|(suffix, _)| path.bytes().ends_with(suffix.as_bytes()))
    }

    /// Returns whether any database was in use.
    pub fn capture_databases(&mut self, scan: &Scan) -> Result<bool> {
        let candidates = self.find_databases(scan)?;
        let capture = |Candidate { path, found, stat, earlier }: &Candidate<'_>| {
            self.database(path, found, stat, earlier.as_ref())
        };
        let captured: Vec<CapturedDatabase> =
            candidates.par_iter().with_max_len(1).map(capture).collect::<Result<_>>()?;
        let mut any_in_use = false;
        for (candidate, database) in candidates.into_iter().zip(captured) {
            any_in_use |= database.in_use;
            // One that has moved is met again among the other files, which follow up on that.
            if !database.outcome.has_moved {
                self.databases.insert(candidate.path, database);
            }
        }
        Ok(any_in_use)
    }

    fn find_databases<'s>(&self, scan: &'s Scan) -> Result<Vec<Candidate<'s>>> {
        let mut files: Vec<(RelPath, &Found)> = Vec::new();
        let mut linked = HashSet::new();
        scan.each(&mut |dir, found| {
            if !found.is_file() || !is_whole_pages(found.stat.size) {
                return;
            }
            let path = dir.join(&found.name);
            let is_known =
                found.shows_changes() && self.capture.stat_cache.confirm(Fingerprint::new([&found.stat], &CAN_WAIT));
            let is_further_name = found.stat.linked && !linked.insert(found.stat.identity());
            let can_wait = (is_known || is_further_name) && !self.may_have_journal(&path);
            let is_settings = || matches!(self.capture.filter.compiled.classify(&path, false), Class::Keys(_));
            if !can_wait && !self.databases.contains_key(&path) && !is_settings() {
                files.push((path, found));
            }
        });
        let look = |batch: &[(RelPath, &Found)]| {
            self.system.check_interrupt()?;
            self.capture.root.find_databases(&batch.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>())
        };
        let stats: Vec<Vec<Finding>> = files.par_chunks(BATCH).map(look).collect::<Result<_>>()?;
        let mut earlier = Earlier::new(self.capture.writer.trees, self.capture.earlier)?;
        let mut candidates = Vec::new();
        for ((path, found), stat) in files.into_iter().zip(stats.into_iter().flatten()) {
            match stat {
                Ok(Some(stat)) => candidates.push(Candidate { earlier: earlier.entry(&path)?, path, found, stat }),
                Ok(None) => self.capture.stat_cache.learn([&found.stat], &CAN_WAIT, self.reading_began),
                // The attempt to read it among the other files will report that.
                Err(_) => {}
            }
        }
        Ok(candidates)
    }

    pub fn database(
        &self,
        path: &RelPath,
        found: &Found,
        stat: &DatabaseStat,
        earlier: Option<&Entry>,
    ) -> Result<CapturedDatabase> {
        let without_content = |outcome| CapturedDatabase { outcome, identity: stat.file.identity(), in_use: false };
        let mut database = match self.unchanged_database(found, stat, earlier)? {
            Some(outcome) => without_content(outcome),
            None => match self.read_database(path, stat, earlier.and_then(Entry::content)) {
                Ok(Some(database)) => database,
                Ok(None) => without_content(self.gap(path, &stat.file, Problem::Busy)?),
                Err(failure) => without_content(self.settle(path, &stat.file, Err(failure))?),
            },
        };
        database.outcome.has_moved |= database.identity != found.stat.identity();
        for suffix in stat.own_suffixes() {
            if database.outcome.journals.iter().all(|(stored, _)| *stored != suffix) {
                database.outcome.journals.push((suffix, None));
            }
        }
        Ok(database)
    }

    fn unchanged_database(
        &self,
        found: &Found,
        stat: &DatabaseStat,
        earlier: Option<&Entry>,
    ) -> Result<Option<Outcome>> {
        let Some(earlier) = earlier.filter(|earlier| matches!(earlier.node, Node::File(_, Form::Database))) else {
            return Ok(None);
        };
        let fingerprint = if stat.is_one_file() {
            Fingerprint::new([&stat.file], &findings(earlier))
        } else {
            Fingerprint::new(stat.telling(), &(&stat.commit, findings(earlier)))
        };
        if found.shows_changes() && self.capture.stat_cache.confirm(fingerprint) {
            self.reused(&stat.file, earlier)
        } else {
            Ok(None)
        }
    }

    /// `None` if it never held still.
    fn read_database(
        &self,
        path: &RelPath,
        stat: &DatabaseStat,
        earlier: Option<&Content>,
    ) -> Result<Option<CapturedDatabase>, Failure> {
        for must_copy in [false, true] {
            let Some(Database { file, journals, in_use, may_be_torn }) =
                self.capture.root.open_database(path, must_copy)?
            else {
                break;
            };
            let extents = self.capture.writer.chunks(&*file, file.stat().size, Cut::ByPages, earlier)?;
            let xattrs = file.xattrs();
            if file.changed()?.is_some() {
                continue;
            }
            let form = if may_be_torn { Form::Unsteady } else { Form::Database };
            let node = Node::File(self.capture.writer.content(extents, earlier)?, form);
            let mut outcome = Outcome::stored(file.stat(), xattrs, node);
            if may_be_torn {
                outcome.problems.push(Problem::MayBeTorn);
            }
            for (suffix, journal) in JOURNAL_SUFFIXES.into_iter().zip(journals) {
                if let Some(journal) = journal {
                    outcome.journals.push((suffix, self.journal(&*journal)?.entry));
                }
            }
            if let Some(entry) = outcome.flawless_entry() {
                self.learn_database(stat, entry);
            }
            return Ok(Some(CapturedDatabase { outcome, identity: file.stat().identity(), in_use }));
        }
        Ok(None)
    }

    fn journal(&self, copy: &dyn LiveFile) -> Result<Outcome, Failure> {
        let extents = self.capture.writer.chunks(copy, copy.stat().size, Cut::ByContent, None)?;
        let node = Node::File(self.capture.writer.content(extents, None)?, Form::Plain);
        Ok(Outcome::stored(copy.stat(), copy.xattrs(), node))
    }

    fn learn_database(&self, stat: &DatabaseStat, entry: &Entry) {
        let cache = self.capture.stat_cache;
        if stat.has_settled && stat.is_one_file() {
            cache.learn([&stat.file], &findings(entry), self.reading_began);
            cache.learn([&stat.file], &CAN_WAIT, self.reading_began);
        } else if stat.has_settled {
            cache.learn(stat.telling(), &(&stat.commit, findings(entry)), self.reading_began);
        }
    }
}
