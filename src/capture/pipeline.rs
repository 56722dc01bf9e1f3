//! Capturing a root: walk it, take its databases, then its other files, and look again if anything has moved.
//!
//! A file that goes from under its name between the walk and the read may still be in the root. So the capture
//! is made in rounds, each with a walk of its own, until one finds all that its walk saw. Only that round counts.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::SnapshotWriter;
use super::already_read::AlreadyRead;
use super::databases::Captures;
use super::directory::Child;
use super::links::Links;
use super::outcome::{Outcome, Problem};
use super::writer::Totals;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::base::threads::{lock, thread_pool};
use crate::format::Time;
use crate::os::{self, Phase, Stat, System};
use crate::root::{Detail, Filter, Root, Scan, StatCache};
use crate::snapshot::{Entry, Node};

/// What still moves in the last round is a gap.
const ROUNDS: u32 = 5;

/// What to capture, and how.
pub(crate) struct Capture<'a> {
    pub root: &'a dyn Root,
    pub filter: &'a Filter,
    pub writer: &'a SnapshotWriter<'a>,
    /// The root entry of the previous snapshot.
    pub earlier: Option<&'a Entry>,
    pub stat_cache: &'a StatCache,
    /// Whether a path with this problem may become a gap.
    pub tolerates: &'a (dyn Fn(&RelPath, &Problem) -> bool + Sync),
    /// For a safety snapshot: accepted keys are stored whatever their values.
    pub ignore_constraints: bool,
    /// Sees each walk before anything in it is stored.
    pub vet: &'a (dyn Fn(&Scan) -> Result<()> + Sync),
}

pub(crate) struct Captured {
    pub root: Entry,
    pub totals: Totals,
    pub scan: Scan,
    /// Sorted by path.
    pub problems: Vec<(RelPath, Problem)>,
}

/// One capture under way.
pub(super) struct Run<'a> {
    pub capture: &'a Capture<'a>,
    pub system: &'a System,
    began: Time,
    pub reading_began: Time,
    pub already_read: AlreadyRead,
    /// The databases that were captured before the other files, in this round or an earlier one.
    pub databases: Captures,

    /// From 1. The fields from here on are about this round alone.
    round: u32,
    /// The paths that have a `-wal` or a `-journal` beside them.
    pub with_journals: HashSet<RelPath>,
    pub links: Links,
    pub totals: Mutex<Totals>,
    problems: Mutex<Vec<(RelPath, Problem)>>,
    must_look_again: AtomicBool,
}

impl Capture<'_> {
    /// `None` if the root is missing.
    pub fn run(&self, phase: Phase) -> Result<Option<Captured>> {
        let system = self.writer.trees.system();
        let mut run = Run {
            capture: self,
            system,
            began: system.clock.now().into(),
            reading_began: Time::default(),
            already_read: AlreadyRead::default(),
            databases: BTreeMap::new(),
            round: 0,
            with_journals: HashSet::new(),
            links: Links::default(),
            totals: Mutex::default(),
            problems: Mutex::default(),
            must_look_again: false.into(),
        };
        loop {
            let Some(captured) = run.next_round(phase.clone())? else { return Ok(None) };
            if !std::mem::take(run.must_look_again.get_mut()) {
                return Ok(Some(captured));
            }
            run.already_read.end_round();
        }
    }

    /// Walks the root, and refuses at once what is already known to be wrong.
    fn walk(&self) -> Result<Option<Scan>> {
        let Some(scan) = self.root.scan(self.filter)? else { return Ok(None) };
        (self.vet)(&scan)?;
        let mut first = Ok(());
        scan.each(&mut |dir, found| {
            if let (Detail::Unreadable(reason), true) = (&found.detail, first.is_ok()) {
                first = self.check_tolerated(&dir.join(&found.name), &Problem::Unreadable(reason.to_string()));
            }
        });
        first.map(|()| Some(scan))
    }

    fn check_tolerated(&self, path: &RelPath, problem: &Problem) -> Result<()> {
        if (self.tolerates)(path, problem) {
            return Ok(());
        }
        let reason = problem.reason_for_gap().unwrap_or_default();
        let error = Error::new(
            ErrorKind::Unreadable,
            format!("cannot read {}: {reason}", escape_path(&self.root.path().join(path.to_path()))),
        );
        Err(match problem {
            Problem::Busy => error.with_remedy(Remedy::ReachDatabaseInside),
            Problem::Moving => error.with_hint("try again"),
            _ => error,
        })
    }
}

impl Run<'_> {
    /// `None` if the root is missing.
    fn next_round(&mut self, phase: Phase) -> Result<Option<Captured>> {
        self.round += 1;
        let Some(mut scan) = self.capture.walk()? else { return Ok(None) };
        self.reading_began = scan.started;
        let mut bytes = 0u64;
        scan.each(&mut |_, found| bytes = bytes.saturating_add(if found.stat.is_file() { found.stat.size } else { 0 }));
        self.system.progress.begin(phase, bytes);
        self.take_note_of_walk(&scan);
        if self.capture_databases(&scan)? {
            // Rows committed since the walk may name files that it did not see.
            drop(scan);
            let Some(again) = self.capture.walk()? else { return Ok(None) };
            scan = again;
            self.take_note_of_walk(&scan);
        }
        scan.left_out.retain(|left_out| !self.is_journal_of_a_database(&left_out.path));

        // Threads that read a far root spend much of their time waiting for it.
        let cores = rayon::current_num_threads();
        let root = if self.capture.root.is_local() {
            self.capture_files(&scan)?
        } else {
            thread_pool(cores.max(16.min(4 * cores)))?.install(|| self.capture_files(&scan))?
        };
        if scan.hides_moves && !self.must_look_again.load(Ordering::Relaxed) {
            self.look_for_arrivals(&scan)?;
        }
        self.capture.root.check()?;

        let mut totals = std::mem::take(&mut *lock(&self.totals));
        totals.count(&root);
        totals.name_owners(self.capture.root.is_local());
        let mut problems = std::mem::take(&mut *lock(&self.problems));
        problems.sort();
        Ok(Some(Captured { root, totals, scan, problems }))
    }

    fn capture_files(&mut self, scan: &Scan) -> Result<Entry> {
        self.links = Links::default();
        self.links = self.capture_links(scan)?;
        let tree = self.directory(&RelPath::root(), &scan.root, self.capture.earlier.and_then(Entry::tree))?;
        let (meta, problem) = Outcome::meta(&scan.stat, scan.root.xattrs.clone());
        if let Some(problem) = problem {
            self.note(&RelPath::root(), problem);
        }
        Ok(Entry { meta, node: Node::Dir(tree), link: None })
    }

    /// Where a file can take the name of another unseen, the other shows only under its new name. So this walks
    /// again after the reading, and looks for files that are older than the capture and that `scan` lacks.
    fn look_for_arrivals(&self, scan: &Scan) -> Result<()> {
        let Some(again) = self.capture.root.scan(self.capture.filter)? else { return Ok(()) };
        again.each(&mut |dir, found| {
            let path = dir.join(&found.name);
            if found.directory().is_some() || scan.find(&path).is_some() || self.is_journal_of_a_database(&path) {
                return;
            }
            if found.stat.mtime > self.began {
                self.look_again_once();
            } else if self.round < ROUNDS {
                self.must_look_again.store(true, Ordering::Relaxed);
            } else {
                self.note(&path, Problem::Moving);
            }
        });
        Ok(())
    }

    pub fn note(&self, path: &RelPath, problem: Problem) {
        lock(&self.problems).push((path.clone(), problem));
    }

    /// The outcome for something that cannot be saved, if the capture may go on without it.
    pub fn gap(&self, path: &RelPath, stat: &Stat, problem: Problem) -> Result<Outcome> {
        self.capture.root.check()?;
        self.capture.check_tolerated(path, &problem)?;
        let node = Node::Gap(problem.reason_for_gap().unwrap_or_default().to_owned());
        Ok(Outcome { problems: vec![problem], ..Outcome::stored(stat, Ok(Vec::new()), node) })
    }

    /// Asks for a second round. It does not ask for a third, or a busy root would always use them all.
    pub fn look_again_once(&self) {
        if self.round == 1 {
            self.must_look_again.store(true, Ordering::Relaxed);
        }
    }

    /// Asks for another round if the path has moved. In the last round, it names the path instead.
    pub fn follow_up_on_move(&self, child: &Child<'_>, mut outcome: Outcome) -> Result<Outcome> {
        if !outcome.has_moved && !child.found.has_displaced {
            return Ok(outcome);
        }
        // A name that is never free belongs in the snapshot, however new each thing is that has it.
        let is_name_missed = outcome.entry.is_none() && self.capture.root.stat(&child.path)?.is_some();
        if child.found.is_new && !child.found.has_displaced && !is_name_missed {
            self.look_again_once();
        } else if self.round < ROUNDS {
            self.must_look_again.store(true, Ordering::Relaxed);
        } else if outcome.entry.is_none() {
            return self.gap(&child.path, &child.found.stat, Problem::Moving);
        } else {
            outcome.problems.push(Problem::Replaced);
        }
        Ok(outcome)
    }
}

impl Totals {
    /// Adds one entry, and its owners, whose names are still to be looked up.
    pub fn count(&mut self, entry: &Entry) {
        self.gaps += u64::from(entry.is_gap());
        self.files += u64::from(!entry.is_gap() && !entry.is_dir());
        self.bytes = self.bytes.saturating_add(entry.size());
        self.users.entry(entry.meta.uid).or_default();
        self.groups.entry(entry.meta.gid).or_default();
    }

    pub(super) fn add(&mut self, other: Self) {
        self.gaps += other.gaps;
        self.files += other.files;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.secret |= other.secret;
        self.users.extend(other.users);
        self.groups.extend(other.groups);
    }

    /// Keeps the owners that have names, which only those of a local root can.
    fn name_owners(&mut self, is_local: bool) {
        if is_local {
            for (uid, name) in &mut self.users {
                *name = os::user_name(*uid).unwrap_or_default();
            }
            for (gid, name) in &mut self.groups {
                *name = os::group_name(*gid).unwrap_or_default();
            }
        }
        self.users.retain(|_, name| !name.is_empty());
        self.groups.retain(|_, name| !name.is_empty());
    }
}
