//! What a walk of a root found: a tree of names and statuses, without the content of any file.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::directory::{Detail, Directory, Found};
use super::summary::Ticket;
use crate::base::path::RelPath;
use crate::format::Time;
use crate::manifest::LeftOut;
use crate::os::Stat;

/// What a root held when it was walked.
pub(crate) struct Scan {
    pub stat: Stat,
    pub root: Directory,
    /// Sorted by path.
    pub left_out: Vec<LeftOut>,
    /// When the walk began, by the clock of the root's machine.
    pub started: Time,
    /// Whether some of it is on a filesystem whose inode numbers may belong to names, so that a moved file cannot be
    /// recognised by its number.
    pub hides_moves: bool,
    /// That of the watcher's answer by which the walk went.
    pub(super) ticket: Option<Ticket>,
}

impl Scan {
    pub fn find(&self, path: &RelPath) -> Option<Cow<'_, Found>> {
        let (parent, name) = path.split()?;
        self.directory(&parent)?.children.get(&name)
    }

    /// The directory at `path`, which may be the root.
    pub fn directory(&self, path: &RelPath) -> Option<&Directory> {
        let mut directory = &self.root;
        for name in path.names() {
            directory = directory.children.get_unpacked(&name)?.directory()?;
        }
        Some(directory)
    }

    /// Visits everything beneath the root in path order, each with the path of its directory.
    pub fn each(&self, visit: &mut impl FnMut(&RelPath, &Found)) {
        self.each_matching(|_, _| true, visit);
    }

    /// As [`Self::each`], but only what passes a test of its name and status. That is far quicker if little does.
    pub fn each_matching(&self, test: impl Fn(&[u8], &Stat) -> bool, visit: &mut impl FnMut(&RelPath, &Found)) {
        visit_beneath(&RelPath::root(), &self.root, &test, visit);
    }

    /// All that cannot be read, in path order, each with the reason.
    pub fn unreadable(&self) -> Vec<(RelPath, &str)> {
        let mut unreadable = Vec::new();
        find_unreadable(&RelPath::root(), &self.root, &mut unreadable);
        unreadable
    }

    /// The sum of the sizes of all regular files.
    pub fn bytes(&self) -> u64 {
        bytes_beneath(&self.root)
    }

    /// The mount points that the walk took in.
    pub fn mounts(&self) -> BTreeSet<RelPath> {
        let mut mounts = BTreeSet::new();
        find_mounts(&RelPath::root(), &self.stat, &self.root, &mut mounts);
        mounts
    }
}

fn visit_beneath(
    path: &RelPath,
    directory: &Directory,
    test: &impl Fn(&[u8], &Stat) -> bool,
    visit: &mut impl FnMut(&RelPath, &Found),
) {
    for found in directory.children.matching(|name, stat| stat.is_dir() || test(name, stat)) {
        if test(found.name.as_bytes(), &found.stat) {
            visit(path, &found);
        }
        if let Some(inner) = found.directory() {
            visit_beneath(&path.join(&found.name), inner, test, visit);
        }
    }
}

fn bytes_beneath(directory: &Directory) -> u64 {
    let files = directory.children.stats().filter(Stat::is_file).map(|stat| stat.size);
    let subdirectories = directory.children.unpacked().iter().filter_map(Found::directory).map(bytes_beneath);
    files.chain(subdirectories).fold(0, u64::saturating_add)
}

fn find_unreadable<'a>(path: &RelPath, directory: &'a Directory, unreadable: &mut Vec<(RelPath, &'a str)>) {
    for found in directory.children.unpacked() {
        match &found.detail {
            Detail::Unreadable(reason) => unreadable.push((path.join(&found.name), reason)),
            Detail::Dir(inner) => find_unreadable(&path.join(&found.name), inner, unreadable),
            _ => {}
        }
    }
}

fn find_mounts(path: &RelPath, stat: &Stat, directory: &Directory, mounts: &mut BTreeSet<RelPath>) {
    for found in directory.children.matching(|_, stat| stat.mount || stat.is_dir()) {
        // A Btrfs subvolume is no mount, but it has a device of its own, and no rename can leave it either.
        if found.stat.mount || (found.stat.is_dir() && found.stat.device != stat.device) {
            mounts.insert(path.join(&found.name));
        }
        if let Some(inner) = found.directory() {
            find_mounts(&path.join(&found.name), &found.stat, inner, mounts);
        }
    }
}
