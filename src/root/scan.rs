//! What a walk of a root found: a tree of names and statuses, without the content of any file.

use std::collections::BTreeSet;

use super::project::Scopes;
use super::readable::Xattrs;
use crate::base::path::{Name, RelPath};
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
}

pub(crate) struct Directory {
    pub xattrs: Xattrs,
    /// Sorted by name.
    pub children: Vec<Found>,
    /// While the walk lasts, what it needs to tell whether the directory has changed.
    pub(super) listing: Option<Box<PreviousPass>>,
}

/// What one pass of the walk remembers of a directory for the next.
pub(super) struct PreviousPass {
    /// A hash of all names and their inode numbers, unless the directory's status would show any change to them.
    pub hash: Option<u64>,
    pub left_out: Vec<LeftOut>,
    pub scopes: Scopes,
}

/// One entry of a directory.
pub(crate) struct Found {
    pub name: Name,
    pub stat: Stat,
    /// It is known to have been made after the operation began, so a snapshot need not have it.
    pub is_new: bool,
    /// It has taken the name of another file, and the walk could not tell whether that was moved or removed.
    pub has_displaced: bool,
    pub detail: Detail,
}

pub(crate) enum Detail {
    File {
        /// Whether every change since it was last read would show in its status.
        shows_changes: bool,
    },
    Dir(Box<Directory>),
    Special(Box<Special>),
    /// Why it cannot be read.
    Unreadable(Box<str>),
    /// It was here, and the walk could not tell whether it has been moved or removed.
    Moving,
}

/// A link, FIFO or device.
pub(crate) struct Special {
    pub target: Vec<u8>,
    pub xattrs: Xattrs,
}

impl Directory {
    pub(super) fn new(xattrs: Xattrs) -> Self {
        Self { xattrs, children: Vec::new(), listing: None }
    }

    /// Where the child with this name is, or where it would go.
    pub(super) fn position(&self, name: &Name) -> Result<usize, usize> {
        self.children.binary_search_by(|child| child.name.cmp(name))
    }
}

impl Scan {
    pub fn find(&self, path: &RelPath) -> Option<&Found> {
        let mut found: Option<&Found> = None;
        for name in path.names() {
            let directory = match found {
                Some(parent) => parent.directory()?,
                None => &self.root,
            };
            let position = directory.position(&name).ok()?;
            found = Some(&directory.children[position]);
        }
        found
    }

    /// Visits everything beneath the root in path order, each with the path of its directory.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&RelPath, &'a Found)) {
        visit_beneath(&RelPath::root(), &self.root, visit);
    }

    /// The mount points that the walk took in.
    pub fn mounts(&self) -> BTreeSet<RelPath> {
        let mut mounts = BTreeSet::new();
        find_mounts(&RelPath::root(), &self.stat, &self.root, &mut mounts);
        mounts
    }
}

fn visit_beneath<'a>(path: &RelPath, directory: &'a Directory, visit: &mut impl FnMut(&RelPath, &'a Found)) {
    for found in &directory.children {
        visit(path, found);
        if let Some(inner) = found.directory() {
            visit_beneath(&path.join(&found.name), inner, visit);
        }
    }
}

fn find_mounts(path: &RelPath, stat: &Stat, directory: &Directory, mounts: &mut BTreeSet<RelPath>) {
    for found in &directory.children {
        // A Btrfs subvolume is no mount, but it has a device of its own, and no rename can leave it either.
        if found.stat.mount || (found.stat.is_dir() && found.stat.device != stat.device) {
            mounts.insert(path.join(&found.name));
        }
        if let Some(inner) = found.directory() {
            find_mounts(&path.join(&found.name), &found.stat, inner, mounts);
        }
    }
}

impl Found {
    pub fn is_file(&self) -> bool {
        matches!(self.detail, Detail::File { .. })
    }

    /// Whether it is a file whose status shows every change, so that the stat cache can be trusted for it.
    pub fn shows_changes(&self) -> bool {
        matches!(self.detail, Detail::File { shows_changes: true })
    }

    pub fn directory(&self) -> Option<&Directory> {
        if let Detail::Dir(directory) = &self.detail { Some(directory) } else { None }
    }
}
