//! Repeating passes until the root holds still, or until it is clear that it never will.

use std::collections::HashMap;
use std::path::Path;

use tracing::debug;

use super::finish::{finish, mark_as_moving};
use super::pass::{Observed, Walk};
use crate::base::error::{At, Result};
use crate::base::path::RelPath;
use crate::format::Time;
use crate::os::{Dir, FileId, Filesystem, Stat, System};
use crate::root::filter::Filter;
use crate::root::quiet::Quiet;
use crate::root::scan::Scan;
use crate::root::summary::Unchanged;

/// In a root that is never still, a file counts as removed once enough passes in a row have not found it. Enough is
/// as many as fit in `CALLS_TO_SPARE` calls to the filesystem, a fraction of a second, within these bounds.
const FEWEST_PASSES: u64 = 2;
const MOST_PASSES: u64 = 16;
const CALLS_TO_SPARE: u64 = 100_000;

/// The walk ends after this many times that number of passes, even if files are still going missing.
const PASS_LIMIT_FACTOR: u64 = 3;

/// Walks the open directory `root`. `root_path` is for errors.
pub(in crate::root) fn scan(
    root: &Dir,
    root_path: &Path,
    filter: &Filter,
    system: &System,
    quiet: &Quiet,
    unchanged: Option<&Unchanged>,
) -> Result<Scan> {
    let started = system.clock.now().into();
    let walk = Walk::new(filter, system, quiet, unchanged);
    let (walked, first) = walk.pass(root, None)?;
    let (stat, directory) = walked.at("read", root_path)?;
    let mut scan =
        Scan { stat, root: directory, left_out: Vec::new(), started, hides_moves: first.hides_moves, ticket: None };
    let mut missing = MissingFiles { files: HashMap::new(), has_seen_moves: first.hides_moves };
    let mut last_change = first.last_change;
    for number in 1.. {
        wait_for_next_tick(last_change, system);
        let (walked, observed) = walk.pass(root, Some((scan.stat, scan.root)))?;
        (scan.stat, scan.root) = walked.at("read", root_path)?;
        if !observed.saw_change {
            missing.files.clear();
            break;
        }
        last_change = observed.last_change;
        let enough = (CALLS_TO_SPARE / observed.calls.max(1)).clamp(FEWEST_PASSES, MOST_PASSES);
        missing.update(observed, &scan, number, enough);
        debug!(pass = number + 1, missing = missing.files.len(), "directories changed during the walk");
        if (number >= enough && missing.files.is_empty()) || number >= PASS_LIMIT_FACTOR * enough {
            break;
        }
    }
    // If files keep going and none ever turns up again, as when a cache is being emptied, they were removed.
    if missing.has_seen_moves {
        for MissingFile { path, stat, .. } in missing.files.into_values() {
            debug!(%path, "the walk cannot tell whether this was moved or removed");
            mark_as_moving(&mut scan.root, &path, stat);
        }
    }
    finish(&mut scan, filter, walk.devices_without_change_times());
    Ok(scan)
}

/// Once the clock has ticked, any further change to a directory gives it a ctime other than the one that was seen.
fn wait_for_next_tick(last_change: Time, system: &System) {
    if last_change > Time::from(system.clock.now()).minus(Filesystem::TICK) {
        system.clock.sleep(Filesystem::TICK);
    }
}

/// Something from before the operation began, which a pass no longer found under its name.
struct MissingFile {
    path: RelPath,
    stat: Stat,
    since_pass: u64,
}

struct MissingFiles {
    files: HashMap<FileId, MissingFile>,
    /// Whether one has turned up under another name, or the filesystem could hide that.
    has_seen_moves: bool,
}

impl MissingFiles {
    /// Adds what pass `number` missed. Drops what has been missing for `enough` passes, and what has turned up again.
    fn update(&mut self, observed: Observed, scan: &Scan, number: u64, enough: u64) {
        for (path, stat) in observed.missing {
            self.files.insert(stat.identity(), MissingFile { path, stat, since_pass: number });
        }
        self.files.retain(|_, file| number < file.since_pass + enough);
        if self.files.is_empty() {
            return;
        }
        scan.each(&mut |_, found| {
            let was_missing = self.files.remove(&found.stat.identity()).is_some();
            // A new file may merely have been given the inode of one that was removed.
            if was_missing && !found.is_new {
                self.has_seen_moves = true;
            }
        });
    }
}
