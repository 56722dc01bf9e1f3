//! Finding the SQLite databases of a root, and capturing them before all other files.
//!
//! A row may name a file, and programs write the file before they commit the row. So if the databases are captured
//! first, the snapshot has every file that their rows name. `database.rs` captures each one.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::database::{CAN_WAIT, CapturedDatabase, capture_database};
use super::outcome::PathOutcome;
use super::previous::PreviousSnapshot;
use super::round::{Child, Round};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::root::{DatabaseStat, Finding, Fingerprint, Found, JOURNAL_SUFFIXES, Scan, database_of, is_whole_pages};

/// How many files one request to the root probes. A remote root then costs one round trip for that many.
const PROBES_PER_REQUEST: usize = 1024;

/// The suffixes `-wal` and `-journal`. The third one, `-shm`, is of a file that is only an index.
const SUFFIXES_WITH_DATA: &[&str] = JOURNAL_SUFFIXES.split_at(2).0;

/// What a capture knows of the root's databases.
#[derive(Default)]
pub(super) struct Databases {
    /// Those that were captured before the other files, in this round or an earlier one.
    captured: BTreeMap<RelPath, CapturedDatabase>,
    /// The paths that had a `-wal` or a `-journal` beside them in the latest walk.
    with_journals: HashSet<RelPath>,
}

/// A file that has turned out to be a database, and is still to be captured.
struct FoundDatabase<'a> {
    child: Child<'a>,
    stat: DatabaseStat,
}

impl Databases {
    /// Notes which files have journals, and forgets the databases that are no longer under their names.
    pub fn update_from_walk(&mut self, scan: &Scan) {
        let mut journals = Vec::new();
        scan.each_matching(|name, _| is_named_like_a_journal(name), &mut |dir, found| {
            journals.push(dir.join(&found.name));
        });
        for left_out in &scan.left_out {
            if is_named_like_a_journal(&left_out.path.bytes()) {
                journals.push(left_out.path.clone());
            }
        }
        self.with_journals = journals.iter().filter_map(database_of).collect();
        self.captured.retain(|path, database| {
            scan.find(path).is_some_and(|found| found.is_file() && found.stat.identity() == database.identity)
        });
    }

    /// Captures the databases that no earlier round has. Returns whether any of them was in use.
    pub fn capture_new(&mut self, round: &Round<'_>, scan: &Scan) -> Result<bool> {
        let files = self.files_to_probe(round, scan);
        let found = probe(round, &files)?;
        let captured: Vec<CapturedDatabase> = found
            .par_iter()
            .with_max_len(1)
            .map(|database| capture_database(round, &database.child, &database.stat))
            .collect::<Result<_>>()?;
        let mut any_in_use = false;
        for (found, database) in found.into_iter().zip(captured) {
            any_in_use |= database.in_use;
            // One that has moved is met again among the other files, where a move leads to another round.
            if !database.outcome.has_moved {
                self.captured.insert(found.child.path, database);
            }
        }
        Ok(any_in_use)
    }

    /// The outcome for a database that has been captured, or for one of its journals.
    pub fn outcome(&self, path: &RelPath) -> Option<PathOutcome> {
        if self.captured.is_empty() {
            return None;
        }
        if let Some(database) = self.captured.get(path) {
            return Some(database.outcome.clone());
        }
        if self.owns_journal(path) { Some(PathOutcome::default()) } else { None }
    }

    /// Whether `path` is a journal of a database that has been captured.
    pub fn owns_journal(&self, path: &RelPath) -> bool {
        let Some(database) = database_of(path).and_then(|database| self.captured.get(&database)) else { return false };
        database.outcome.journals.iter().any(|journal| path.bytes().ends_with(journal.suffix.as_bytes()))
    }

    /// The paths that have a journal beside them.
    pub fn with_journals(&self) -> impl Iterator<Item = &RelPath> {
        self.with_journals.iter()
    }

    /// Whether a journal may lie beside `path`. If so, the file's own status does not show every change.
    pub fn may_have_journal(&self, round: &Round<'_>, path: &RelPath) -> bool {
        // A walk of selected files does not see what lies beside them.
        let selection = &round.capture.filter.selection;
        self.with_journals.contains(path) || path.parent().is_some_and(|parent| !selection.covers(&parent))
    }

    /// The files that may be databases and that have to be opened to find out, in the order of the walk.
    fn files_to_probe(&self, round: &Round<'_>, scan: &Scan) -> Vec<(RelPath, Found)> {
        let capture = round.capture;
        let mut files = Vec::new();
        let mut linked = HashSet::new();
        scan.each_matching(|_, stat| is_whole_pages(stat.size), &mut |dir, found| {
            if !found.is_file() {
                return;
            }
            let path = dir.join(&found.name);
            let is_known =
                found.shows_changes() && capture.stat_cache.confirm(Fingerprint::new([&found.stat], &CAN_WAIT));
            let is_further_name = found.stat.linked && !linked.insert(found.stat.identity());
            let can_wait = (is_known || is_further_name) && !self.may_have_journal(round, &path);
            if !can_wait && !self.captured.contains_key(&path) && capture.key_rules(&path).is_none() {
                files.push((path, found.clone()));
            }
        });
        files
    }
}

fn is_named_like_a_journal(name: &[u8]) -> bool {
    SUFFIXES_WITH_DATA.iter().any(|suffix| name.ends_with(suffix.as_bytes()))
}

/// Asks the root which of these files are databases.
fn probe<'s>(round: &Round<'_>, files: &'s [(RelPath, Found)]) -> Result<Vec<FoundDatabase<'s>>> {
    let findings: Vec<Vec<Finding>> =
        files.par_chunks(PROBES_PER_REQUEST).map(|batch| probe_batch(round, batch)).collect::<Result<_>>()?;
    let mut previous = PreviousSnapshot::of(round.capture);
    let mut databases = Vec::new();
    for ((path, found), finding) in files.iter().zip(findings.into_iter().flatten()) {
        match finding {
            Ok(Some(stat)) => {
                let child = Child { previous: previous.entry(path)?, path: path.clone(), found };
                databases.push(FoundDatabase { child, stat });
            }
            Ok(None) => round.capture.stat_cache.learn([&found.stat], &CAN_WAIT, round.began),
            // The file cannot be read. It is tried again among the other files, and reported there.
            Err(_) => {}
        }
    }
    Ok(databases)
}

fn probe_batch(round: &Round<'_>, batch: &[(RelPath, Found)]) -> Result<Vec<Finding>> {
    round.system.check_interrupt()?;
    let paths: Vec<RelPath> = batch.iter().map(|(path, _)| path.clone()).collect();
    round.capture.root.find_databases(&paths)
}
