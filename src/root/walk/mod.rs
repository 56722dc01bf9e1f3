//! Walking a root while others rename things in it.
//!
//! One pass can miss a file that moves from a directory it has yet to list into one that it has listed. So
//! further passes check every directory, and list again those that have changed. A pass that finds no change
//! proves that the listings all held at one moment. A root that is never still gets a bounded number of
//! passes instead, and what went missing in the last few of them is marked as moving.

mod pass;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use self::pass::Pass;
use super::filter::{Filter, Verdict};
use super::{Detail, Directory, Found, LocalRoot, Scan};
use crate::base::error::{At, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::format::Time;
use crate::manifest::LeftOut;
use crate::os::{Dir, FileId, Filesystem, Stat};

/// In a root that is never still, a file counts as removed once this many passes in a row have not found it:
/// as many as fit in `CALLS_TO_SPARE` calls to the filesystem, within these bounds.
const FEWEST_PASSES: u64 = 2;
const MOST_PASSES: u64 = 16;
const CALLS_TO_SPARE: u64 = 100_000;

/// The walk ends after this many times that number of passes, whatever goes on.
const PATIENCE: u64 = 3;

/// Something from before the verb began, which a pass no longer found under its name.
struct Lost {
    path: RelPath,
    stat: Stat,
    in_pass: u64,
}

pub(super) fn scan(root: &LocalRoot, dir: &Dir, filter: &Filter) -> Result<Scan> {
    let started = root.system.clock.now().into();
    let has_change_times = Mutex::default();
    let mut pass = Pass::new(root, filter, &has_change_times);
    let (stat, directory) = pass.root(dir, None)?.at("read", &root.path)?;
    let hides_moves = pass.hides_moves.load(Ordering::Relaxed);
    let mut scan = Scan { stat, root: directory, left_out: Vec::new(), started, hides_moves };
    let mut lost: HashMap<FileId, Lost> = HashMap::new();
    let mut has_seen_moves = hides_moves;
    for number in 1.. {
        // From then on, any change to a directory gives it a ctime other than the one that was seen.
        if *lock(&pass.last_change) > Time::from(root.system.clock.now()).minus(Filesystem::TICK) {
            root.system.clock.sleep(Filesystem::TICK);
        }
        pass = Pass::new(root, filter, &has_change_times);
        (scan.stat, scan.root) = pass.root(dir, Some((scan.stat, scan.root)))?.at("read", &root.path)?;
        if !pass.saw_change.load(Ordering::Relaxed) {
            lost.clear();
            break;
        }
        for (path, stat) in lock(&pass.missing).drain(..) {
            lost.insert(stat.identity(), Lost { path, stat, in_pass: number });
        }
        let enough = (CALLS_TO_SPARE / pass.calls.load(Ordering::Relaxed).max(1)).clamp(FEWEST_PASSES, MOST_PASSES);
        lost.retain(|_, one| number < one.in_pass + enough);
        if !lost.is_empty() {
            scan.each(&mut |_, found| {
                let was_lost = lost.remove(&found.stat.identity()).is_some();
                has_seen_moves |= was_lost && !found.is_new;
            });
        }
        if (number >= enough && lost.is_empty()) || number >= PATIENCE * enough {
            break;
        }
    }
    // Where files keep going and none ever turns up again, as when a cache is being emptied, they were removed.
    if has_seen_moves {
        for Lost { path, stat, .. } in lost.into_values() {
            mark_as_moving(&mut scan.root, &path, stat);
        }
    }
    let without_change_times =
        lock(&has_change_times).iter().filter(|(_, has)| !**has).map(|(device, _)| *device).collect();
    let mut finish = Finish { filter, without_change_times, left_out: Vec::new() };
    finish.directory(&RelPath::root(), &mut scan.root);
    scan.left_out = finish.left_out;
    scan.left_out.sort();
    Ok(scan)
}

/// Marks `path`, or the first directory on the way to it that has gone too.
fn mark_as_moving(root: &mut Directory, path: &RelPath, stat: Stat) {
    let mut directory = root;
    let mut names = path.names().peekable();
    while let Some(name) = names.next() {
        match directory.position(&name) {
            Ok(at) => {
                let Found { detail, has_displaced, .. } = &mut directory.children[at];
                match detail {
                    Detail::Dir(inner) if names.peek().is_some() => directory = inner,
                    _ => {
                        *has_displaced = true;
                        return;
                    }
                }
            }
            Err(at) => {
                let stat = if names.peek().is_some() { pass::UNKNOWN_DIR } else { stat };
                return directory
                    .children
                    .insert(at, Found { name, stat, is_new: false, has_displaced: false, detail: Detail::Moving });
            }
        }
    }
}

/// What can be settled only once the passes are over.
struct Finish<'a> {
    filter: &'a Filter,
    without_change_times: HashSet<u64>,
    left_out: Vec<LeftOut>,
}

impl Finish<'_> {
    fn directory(&mut self, path: &RelPath, directory: &mut Directory) {
        if let Some(listing) = directory.listing.take() {
            self.left_out.extend(listing.left_out);
        }
        for found in &mut directory.children {
            match &mut found.detail {
                Detail::Dir(inner) => self.directory(&path.join(&found.name), inner),
                Detail::File { shows_changes } => {
                    *shows_changes &= !self.without_change_times.contains(&found.stat.device)
                }
                _ => {}
            }
        }
        directory.children.retain(|found| match found.detail {
            Detail::Moving => !found.is_new || found.has_displaced,
            _ => !self.is_empty_passage(path, found),
        });
    }

    fn is_empty_passage(&self, parent: &RelPath, found: &Found) -> bool {
        !self.filter.keep_empty_ancestors
            && found.directory().is_some_and(|directory| directory.children.is_empty())
            && matches!(self.filter.judge(&parent.join(&found.name), &found.stat), Verdict::Ancestor)
    }
}
