//! Telling that nothing has changed in a whole directory, without reading its tree in the previous snapshot.
//!
//! The stat cache binds a hash of all that the walk saw beneath the directory to the tree that came of it. It learns
//! that only if it knew every file there, so a hit proves for each of them what its own fingerprint would.
//!
//! A watcher keeps that hash in the directory's summary, and so spares the next capture the walk as well.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::databases::Databases;
use super::round::Round;
use super::write::Totals;
use crate::base::path::RelPath;
use crate::base::threads::with_room_on_the_stack;
use crate::format::{ObjectId, codec};
use crate::os::Stat;
use crate::root::{Coverage, Detail, Directory, Fingerprint, Found, Scan, Summary, Visit};

/// While directories are passed over, the stat cache cannot drop what is outdated. Once it has more than two
/// fingerprints for each path and this many besides, one capture looks at every file again.
const SPARE_FINGERPRINTS: usize = 1024;

/// The directories of one walk whose status says all there is to say of them.
#[derive(Default)]
pub(super) struct Subtrees {
    by_path: HashMap<RelPath, Subtree>,
    may_pass_over: bool,
}

struct Subtree {
    status: [u8; 32],
    /// This and the next are of all that is beneath the directory.
    totals: Totals,
    paths: usize,
    /// Whether the stat cache binds the status to the directory's tree in this capture.
    is_bound: AtomicBool,
}

/// What is known of a directory and of those beneath it.
struct Survey {
    own: Option<Subtree>,
    beneath: Vec<(RelPath, Subtree)>,
    paths: usize,
}

impl Subtrees {
    pub fn of(round: &Round<'_>, databases: &Databases, scan: &Scan) -> Self {
        let capture = round.capture;
        if !capture.reuses_directories {
            return Self::default();
        }
        let with_journals = databases.with_journals().filter_map(RelPath::parent).collect();
        let Survey { own, mut beneath, paths } = survey(&RelPath::root(), &scan.root, &with_journals);
        beneath.extend(own.map(|own| (RelPath::root(), own)));
        let is_outdated = capture.stat_cache.size() > 2 * paths + SPARE_FINGERPRINTS;
        Self { by_path: beneath.into_iter().collect(), may_pass_over: round.trusts_previous && !is_outdated }
    }

    /// The totals beneath the directory at `path`, if it is known still to hold what `tree` does.
    pub fn unchanged(&self, round: &Round<'_>, path: &RelPath, tree: ObjectId) -> Option<Totals> {
        let subtree = self.by_path.get(path)?;
        let stat_cache = round.capture.stat_cache;
        if !self.may_pass_over || !stat_cache.confirm(Fingerprint::new([], &(subtree.status, tree))) {
            return None;
        }
        stat_cache.keep_all();
        subtree.is_bound.store(true, Ordering::Relaxed);
        Some(subtree.totals.clone())
    }

    /// Notes that the directory at `path` has this tree. The stat cache must have known every file beneath it.
    pub fn learn(&self, round: &Round<'_>, path: &RelPath, tree: ObjectId) {
        if let Some(subtree) = self.by_path.get(path) {
            round.capture.stat_cache.learn([], &(subtree.status, tree), round.began);
            subtree.is_bound.store(true, Ordering::Relaxed);
        }
    }

    /// What a watcher is to be told of the walk, in path order.
    pub fn visits(&self, scan: &Scan) -> Vec<(RelPath, Visit)> {
        let mut visits = Vec::new();
        scan.each_matching(|_, stat| stat.is_dir(), &mut |dir, found| {
            let Some(directory) = found.directory() else { return };
            let path = dir.join(&found.name);
            if directory.is_passed_over() {
                visits.push((path, Visit::PassedOver));
            } else if let Some(summary) = self.summary(scan, &path, &found.stat, directory) {
                visits.push((path, Visit::Listed(summary.into())));
            }
        });
        visits
    }

    fn summary(&self, scan: &Scan, path: &RelPath, stat: &Stat, directory: &Directory) -> Option<Summary> {
        let basis = directory.basis()?;
        let Subtree { status, totals, paths, .. } = self.by_path.get(path)?;
        // A directory is bound only after all beneath it, which a capture then no longer looks at.
        let is_bound = |path| self.by_path.get(&path).is_some_and(|subtree| subtree.is_bound.load(Ordering::Relaxed));
        if !path.ancestors().any(is_bound) {
            return None;
        }
        let from_here = &scan.left_out[scan.left_out.partition_point(|one| one.path < *path)..];
        Some(Summary {
            identity: stat.identity(),
            basis,
            status: *status,
            paths: *paths,
            files: totals.files,
            bytes: totals.bytes,
            users: totals.users.keys().copied().collect(),
            groups: totals.groups.keys().copied().collect(),
            left_out: from_here.iter().take_while(|one| one.path.starts_with(path)).cloned().collect(),
        })
    }
}

impl From<&Summary> for Subtree {
    fn from(summary: &Summary) -> Self {
        let nameless = |ids: &[u32]| ids.iter().map(|id| (*id, String::new())).collect();
        let totals = Totals {
            files: summary.files,
            bytes: summary.bytes,
            users: nameless(&summary.users),
            groups: nameless(&summary.groups),
            ..Totals::default()
        };
        Self { status: summary.status, totals, paths: summary.paths, is_bound: AtomicBool::new(false) }
    }
}

/// `with_journals` are the directories in which a database may have changed without its status showing it.
fn survey(path: &RelPath, directory: &Directory, with_journals: &HashSet<RelPath>) -> Survey {
    if let Coverage::PassedOver(summary) = &directory.coverage {
        return Survey { own: Some(Subtree::from(&**summary)), beneath: Vec::new(), paths: summary.paths };
    }
    let subdirectories: Vec<(RelPath, &Directory)> = directory
        .children
        .unpacked()
        .iter()
        .filter_map(|found| found.directory().map(|inner| (path.join(&found.name), inner)))
        .collect();
    let inner: Vec<Survey> = with_room_on_the_stack(|| {
        subdirectories.par_iter().map(|(path, inner)| survey(path, inner, with_journals)).collect()
    });
    let paths = directory.children.len() + inner.iter().map(|survey| survey.paths).sum::<usize>();
    let own = if with_journals.contains(path) { None } else { summarise(directory, &inner, paths) };
    let mut beneath = Vec::new();
    for ((path, _), survey) in subdirectories.into_iter().zip(inner) {
        beneath.extend(survey.own.map(|own| (path, own)));
        beneath.extend(survey.beneath);
    }
    Survey { own, beneath, paths }
}

/// `inner` has the surveys of the subdirectories, in order.
fn summarise(directory: &Directory, inner: &[Survey], paths: usize) -> Option<Subtree> {
    let mut inner = inner.iter();
    let mut seen = Vec::new();
    let mut totals = Totals::default();
    for found in directory.children.iter() {
        let Found { name, stat, has_displaced, detail, .. } = &*found;
        if *has_displaced || (stat.linked && !stat.is_dir()) {
            return None;
        }
        codec::encode_into(&(name, stat.file_type, stat.mode, stat.uid, stat.gid), &mut seen);
        let Stat { inode, size, mtime, ctime, .. } = *stat;
        match detail {
            Detail::File { shows_changes: true } => codec::encode_into(&(inode, size, mtime, ctime), &mut seen),
            Detail::Special(special) => {
                codec::encode_into(&(size, mtime, &special.target, special.xattrs.as_ref().ok()?), &mut seen);
            }
            Detail::Dir(directory) => {
                let subtree = inner.next()?.own.as_ref()?;
                codec::encode_into(&(subtree.status, directory.xattrs.as_ref().ok()?), &mut seen);
                totals.add(subtree.totals.clone());
            }
            _ => return None,
        }
        totals.count_unchanged(stat);
    }
    Some(Subtree { status: blake3::hash(&seen).into(), totals, paths, is_bound: AtomicBool::new(false) })
}
