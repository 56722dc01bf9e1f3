//! The steps of a capture, in order.
//!
//! Programs go on working in a root while it is captured. A file that is renamed between the walk and the read is
//! gone from the name that the walk saw, but it is still in the root, and the snapshot must not silently lack it. So
//! a capture is made in **rounds**, each with a walk of its own, until one finds all that its walk saw. Only that
//! last round counts. A quiet root takes one round, and a further round reads only what has changed.
//!
//! The caller then commits the result with [`SnapshotWriter::commit`](super::SnapshotWriter::commit).

use tracing::debug;

use super::already_read::AlreadyRead;
use super::databases::Databases;
use super::directory::{BuiltTrees, capture_trees};
use super::handful::RoundFiles;
use super::hard_links::HardLinks;
use super::outcome::Problem;
use super::request::{Capture, Captured};
use super::round::Round;
use crate::base::error::Result;
use crate::base::threads::thread_pool;
use crate::format::Time;
use crate::os::Phase;
use crate::root::Scan;

/// Threads that read a remote root spend much of their time waiting for it, so each core gets several.
const REMOTE_THREADS_PER_CORE: usize = 4;

/// Each thread holds a few blocks in memory, so no threads are added beyond this many.
const ENOUGH_REMOTE_THREADS: usize = 16;

/// What one round hands on to the next.
struct AcrossRounds {
    /// When the capture began. The snapshot need not have a file that was made after that.
    began: Time,
    databases: Databases,
    already_read: AlreadyRead,
}

impl Capture<'_> {
    /// Captures the root, and shows its progress as `phase`. `None` if the root is missing.
    pub fn run(&self, phase: Phase) -> Result<Option<Captured>> {
        let system = self.writer.trees.system();
        let mut across = AcrossRounds {
            began: system.clock.now().into(),
            databases: Databases::default(),
            already_read: AlreadyRead::default(),
        };
        let mut number = 1;
        loop {
            let Some(scan) = walk(self)? else { return Ok(None) };
            let bytes = scan.bytes();
            debug!(round = number, bytes, "walked the root");
            system.progress.begin(phase.clone(), bytes);

            let round = Round::new(self, number, scan.started);
            let Some(captured) = run_round(&round, scan, &mut across)? else { return Ok(None) };
            // The last round never asks for another. What still moves then is reported as a problem.
            if !round.needs_another() {
                debug!(
                    rounds = number,
                    files = captured.totals.files,
                    gaps = captured.totals.gaps,
                    "captured the root"
                );
                return Ok(Some(captured));
            }
            across.already_read.end_round();
            number += 1;
        }
    }
}

/// Captures what `scan` found. `None` if the root has gone missing since.
fn run_round(round: &Round<'_>, mut scan: Scan, across: &mut AcrossRounds) -> Result<Option<Captured>> {
    let capture = round.capture;

    // 1. Databases come first, so that every file that their rows name is captured after those rows.
    let databases = &mut across.databases;
    databases.update_from_walk(&scan);
    let any_in_use = databases.capture_new(round, &scan)?;
    if any_in_use {
        debug!("walking again, since a database is in use and its newest rows may name files that the walk missed");
        // Two walks of a huge root should not be in memory together.
        drop(scan);
        let Some(newer) = walk(capture)? else { return Ok(None) };
        scan = newer;
        databases.update_from_walk(&scan);
    }
    // A journal is captured with its database, so it is not reported as left out even if no rule keeps its name.
    scan.left_out.retain(|left_out| !databases.owns_journal(&left_out.path));

    // 2. All other files are read, and the trees are built.
    let files = RoundFiles { round, databases, already_read: &across.already_read };
    let BuiltTrees { root, mut totals, visits } = if capture.root.is_local() {
        capture_files(&files, &scan)?
    } else {
        thread_pool(threads_for_remote_root())?.install(|| capture_files(&files, &scan))?
    };

    // 3. Most moves have shown by now, as files that were gone or replaced. On some filesystems they need not have.
    if scan.hides_moves && !round.needs_another() {
        look_for_hidden_moves(round, &scan, across)?;
    }

    // 4. If the root as a whole went out of reach, its files only seemed to have been removed.
    capture.root.check()?;

    if capture.root.is_local() {
        totals.look_up_owners();
    }
    totals.drop_nameless_owners();
    Ok(Some(Captured { root, totals, scan, problems: round.take_problems(), visits }))
}

/// Walks the root, and refuses at once what is already known to be wrong. `None` if the root is missing.
fn walk(capture: &Capture<'_>) -> Result<Option<Scan>> {
    let Some(scan) = capture.root.scan(capture.filter)? else { return Ok(None) };
    (capture.vet)(&scan)?;
    for (path, reason) in scan.unreadable() {
        capture.check_tolerated(&path, &Problem::Unreadable(reason.to_owned()))?;
    }
    Ok(Some(scan))
}

/// Reads each file that has several names, once, and then goes through the directories.
fn capture_files(files: &RoundFiles<'_>, scan: &Scan) -> Result<BuiltTrees> {
    let hard_links = HardLinks::capture(files, scan)?;
    capture_trees(files, &hard_links, scan)
}

/// On some filesystems a file can be renamed, and another can take its name, without any status showing it. The first
/// file then shows only under its new name. So this walks again after the reading, and looks for files that `scan`
/// lacks although they are older than the capture.
fn look_for_hidden_moves(round: &Round<'_>, scan: &Scan, across: &AcrossRounds) -> Result<()> {
    let Some(newer) = round.capture.root.scan(round.capture.filter)? else { return Ok(()) };
    newer.each(&mut |dir, found| {
        let path = dir.join(&found.name);
        if found.directory().is_some() || scan.find(&path).is_some() || across.databases.owns_journal(&path) {
            return;
        }
        if found.stat.mtime > across.began {
            round.ask_for_second(&path, "it appeared during the capture");
        } else if round.is_last() {
            debug!(%path, "giving up: it still moves in the last round");
            round.report(&path, Problem::Moving);
        } else {
            round.ask_for_another(&path, "it is older than the capture, but the walk did not see it under this name");
        }
    });
    Ok(())
}

fn threads_for_remote_root() -> usize {
    let cores = rayon::current_num_threads();
    (REMOTE_THREADS_PER_CORE * cores).min(ENOUGH_REMOTE_THREADS).max(cores)
}
