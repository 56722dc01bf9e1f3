//! One round of a capture: the problems that it has met, and whether another round has to follow.
//!
//! This is where a path that could not be read is judged. It is absent if it was removed, it earns another round if it
//! may have moved, and otherwise it is a gap. So nothing that belongs in a snapshot goes missing unreported.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::debug;

use super::outcome::{PathOutcome, Problem};
use super::request::Capture;
use super::write::CaptureFailure;
use crate::base::error::{Result, describe};
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::base::threads::lock;
use crate::format::Time;
use crate::format::snapshot::{Entry, Node};
use crate::os::{Stat, System};
use crate::root::Found;

/// Each round costs a walk, and a root in which files move all the time must still get its snapshot.
const MAX_ROUNDS: u32 = 5;

/// Something that the walk found, with what the previous snapshot had under its name.
pub(super) struct Child<'a> {
    pub path: RelPath,
    pub found: &'a Found,
    pub previous: Option<Entry>,
}

/// All threads of a round share this.
pub(super) struct Round<'a> {
    pub capture: &'a Capture<'a>,
    pub system: &'a System,
    /// When its first walk began, by the root's own clock. The stat cache learns only of files that had settled
    /// by then.
    pub began: Time,
    /// Whether what the previous snapshot names counts as present without a look at the index. With damage it never does.
    pub trusts_previous: bool,
    /// The first round has the number 1.
    number: u32,
    problems: Mutex<Vec<(RelPath, Problem)>>,
    needs_another: AtomicBool,
}

impl<'a> Round<'a> {
    pub fn new(capture: &'a Capture<'a>, number: u32, began: Time) -> Self {
        let system = capture.writer.trees.system();
        let has_damage = || capture.writer.trees.store().state().packs.values().any(|pack| pack.damaged);
        let trusts_previous = capture.reuses_directories && !has_damage();
        Self {
            capture,
            system,
            began,
            trusts_previous,
            number,
            problems: Mutex::default(),
            needs_another: AtomicBool::new(false),
        }
    }

    pub fn is_last(&self) -> bool {
        self.number >= MAX_ROUNDS
    }

    pub fn needs_another(&self) -> bool {
        self.needs_another.load(Ordering::Relaxed)
    }

    /// Asks for another round because of `path`. The caller has checked that this one is not the last.
    pub fn ask_for_another(&self, path: &RelPath, why: &str) {
        debug!(%path, round = self.number, "another round is needed: {why}");
        self.needs_another.store(true, Ordering::Relaxed);
    }

    /// Asks for a second round, but never for a third. This is for what a busy root does all the time, which would
    /// otherwise use up every round of every capture.
    pub fn ask_for_second(&self, path: &RelPath, why: &str) {
        if self.number == 1 {
            self.ask_for_another(path, why);
        }
    }

    /// Records something that the user is told if this round turns out to be the last.
    pub fn report(&self, path: &RelPath, problem: Problem) {
        lock(&self.problems).push((path.clone(), problem));
    }

    /// All that has been reported, sorted by path.
    pub fn take_problems(&self) -> Vec<(RelPath, Problem)> {
        let mut problems = std::mem::take(&mut *lock(&self.problems));
        problems.sort();
        problems
    }

    /// The outcome for a path that cannot be saved, or an error if the capture may not go on without it.
    pub fn gap(&self, path: &RelPath, stat: &Stat, problem: Problem) -> Result<PathOutcome> {
        let reason = problem.reason_for_gap().unwrap_or_default().to_owned();
        debug!(%path, "giving up: {}", escape(&reason));
        // If the whole root is out of reach, that is the error, and not this one path.
        self.capture.root.check()?;
        self.capture.check_tolerated(path, &problem)?;
        let mut outcome = PathOutcome::stored(stat, Ok(Vec::new()), Node::Gap(reason));
        outcome.problems.push(problem);
        Ok(outcome)
    }

    /// The outcome for a file that could not be stored: it has vanished, or it is a gap. A failure of the store ends
    /// the capture. `stat` is the status that the file had when it was last seen.
    pub fn after_failure(&self, path: &RelPath, stat: &Stat, failure: CaptureFailure) -> Result<PathOutcome> {
        let cause = match failure {
            CaptureFailure::Store(error) => return Err(error),
            CaptureFailure::Read(cause) => cause,
        };
        // File servers may answer with any error when a file has gone or has become a directory, so the name is
        // looked at again whatever the error was.
        if cause.kind() == io::ErrorKind::NotFound || self.has_left_its_name(path, stat) {
            debug!(%path, "it vanished before it could be read");
            return Ok(PathOutcome::vanished());
        }
        self.gap(path, stat, Problem::Unreadable(describe(&cause)))
    }

    fn has_left_its_name(&self, path: &RelPath, stat: &Stat) -> bool {
        match self.capture.root.stat(path) {
            Ok(Some(now)) => !now.is_the_same_file(stat),
            Ok(None) => true,
            Err(_) => false,
        }
    }

    /// Asks for another round if what the walk found under this name may now be under another. The last round cannot
    /// do that, so it adds a problem to the outcome, or makes it a gap.
    pub fn follow_up_on_move(&self, child: &Child<'_>, mut outcome: PathOutcome) -> Result<PathOutcome> {
        let Child { path, found, .. } = child;
        if !outcome.has_moved && !found.has_displaced {
            return Ok(outcome);
        }
        // A program may replace a file again and again. Each of those files is new, but the name is always taken,
        // so the snapshot has to have something under it.
        let misses_a_taken_name = outcome.entry.is_none() && self.capture.root.stat(path)?.is_some();
        if found.is_new && !found.has_displaced && !misses_a_taken_name {
            self.ask_for_second(path, "it was made during the capture, and has been moved or removed");
        } else if !self.is_last() {
            self.ask_for_another(path, "it has been moved, removed or replaced since the walk");
        } else if outcome.entry.is_none() {
            return self.gap(path, &found.stat, Problem::Moving);
        } else {
            debug!(%path, "giving up on what had this name before: it was replaced in the last round too");
            outcome.problems.push(Problem::Replaced);
        }
        Ok(outcome)
    }
}
