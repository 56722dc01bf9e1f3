//! Telling that nothing has changed in a whole directory, without reading its tree in the previous snapshot.
//!
//! The stat cache binds a hash of all that the walk saw beneath the directory to the tree that came of it. It learns
//! that only if it knew every file there, so a hit proves for each of them what its own fingerprint would.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::databases::Databases;
use super::round::Round;
use super::write::Totals;
use crate::base::path::RelPath;
use crate::base::threads::with_room_on_the_stack;
use crate::format::{ObjectId, codec};
use crate::os::Stat;
use crate::root::{Detail, Directory, Fingerprint, Found, Scan};

/// While directories are passed over, the stat cache cannot drop what is outdated. Once it has more than two
/// fingerprints for each path and this many besides, one capture looks at every file again.
const SPARE_FINGERPRINTS: usize = 1024;

/// The directories of one walk whose status says all there is to say of them.
#[derive(Default)]
pub(super) struct Subtrees {
    by_path: HashMap<RelPath, Subtree>,
    may_pass_over: bool,
}

#[derive(Clone)]
struct Subtree {
    status: [u8; 32],
    /// Of all that is beneath the directory.
    totals: Totals,
}

/// What is known of a directory and of those beneath it.
#[derive(Default)]
struct Survey {
    own: Option<Subtree>,
    all: Vec<(RelPath, Subtree)>,
    paths: usize,
}

impl Subtrees {
    pub fn of(round: &Round<'_>, databases: &Databases, scan: &Scan) -> Self {
        let capture = round.capture;
        if !capture.reuses_directories {
            return Self::default();
        }
        let with_journals = databases.with_journals().filter_map(RelPath::parent).collect();
        let Survey { all, paths, .. } = survey(&RelPath::root(), &scan.root, &with_journals);
        // With damage, each file's objects have to be looked for in the store.
        let has_damage = capture.writer.trees.store().state().packs.values().any(|pack| pack.damaged);
        let is_outdated = capture.stat_cache.size() > 2 * paths + SPARE_FINGERPRINTS;
        Self { by_path: all.into_iter().collect(), may_pass_over: !has_damage && !is_outdated }
    }

    /// The totals beneath the directory at `path`, if it is known still to hold what `tree` does.
    pub fn unchanged(&self, round: &Round<'_>, path: &RelPath, tree: ObjectId) -> Option<Totals> {
        let subtree = self.by_path.get(path)?;
        let stat_cache = round.capture.stat_cache;
        if !self.may_pass_over || !stat_cache.confirm(Fingerprint::new([], &(subtree.status, tree))) {
            return None;
        }
        stat_cache.keep_all();
        Some(subtree.totals.clone())
    }

    /// Notes that the directory at `path` has this tree. The stat cache must have known every file beneath it.
    pub fn learn(&self, round: &Round<'_>, path: &RelPath, tree: ObjectId) {
        if let Some(subtree) = self.by_path.get(path) {
            round.capture.stat_cache.learn([], &(subtree.status, tree), round.began);
        }
    }
}

/// `with_journals` are the directories in which a database may have changed without its status showing it.
fn survey(path: &RelPath, directory: &Directory, with_journals: &HashSet<RelPath>) -> Survey {
    let subdirectories: Vec<(RelPath, &Directory)> = directory
        .children
        .iter()
        .filter_map(|found| found.directory().map(|inner| (path.join(&found.name), inner)))
        .collect();
    let inner: Vec<Survey> = with_room_on_the_stack(|| {
        subdirectories.par_iter().map(|(path, inner)| survey(path, inner, with_journals)).collect()
    });
    let mut whole = Survey { paths: directory.children.len(), ..Survey::default() };
    if !with_journals.contains(path) {
        whole.own = summarise(directory, &inner);
    }
    whole.all.extend(whole.own.clone().map(|own| (path.clone(), own)));
    for survey in inner {
        whole.paths += survey.paths;
        whole.all.extend(survey.all);
    }
    whole
}

/// `inner` has the surveys of the subdirectories, in order.
fn summarise(directory: &Directory, inner: &[Survey]) -> Option<Subtree> {
    let mut inner = inner.iter();
    let mut seen = Vec::new();
    let mut totals = Totals::default();
    for found in &directory.children {
        let Found { name, stat, has_displaced, detail, .. } = found;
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
    Some(Subtree { status: blake3::hash(&seen).into(), totals })
}
