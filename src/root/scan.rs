//! What a walk of a root found.

use crate::base::path::{Name, RelPath};
use crate::format::{Time, Xattr};
use crate::manifest::LeftOut;
use crate::os::Stat;

/// A file's extended attributes, or why they cannot be listed.
pub(crate) type Xattrs = Result<Vec<Xattr>, String>;

/// What a root held when it was walked.
pub(crate) struct Scan {
    pub stat: Stat,
    pub root: Directory,
    /// Sorted by path.
    pub left_out: Vec<LeftOut>,
    /// By the root's own clock, before anything was looked at.
    pub started: Time,
    /// Whether some of it is on a filesystem where only a new name shows that a file has moved.
    pub hides_moves: bool,
}

pub(crate) struct Directory {
    pub xattrs: Xattrs,
    /// Sorted by name.
    pub children: Vec<Found>,
    /// While the walk lasts, what it needs to tell whether the directory has changed.
    pub(super) listing: Option<Box<Listing>>,
}

pub(super) struct Listing {
    /// Of all names and their inode numbers.
    pub hash: u64,
    pub left_out: Vec<LeftOut>,
}

pub(crate) struct Found {
    pub name: Name,
    pub stat: Stat,
    /// It is known to have been made after the verb began, so a snapshot need not have it.
    pub is_new: bool,
    /// It has taken the name of a file that the walk could not tell to be moved or removed.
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
            let directory = found.map_or(Some(&self.root), Found::directory)?;
            found = Some(&directory.children[directory.position(&name).ok()?]);
        }
        found
    }

    /// Visits everything beneath the root in path order, each with the path of its directory.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&RelPath, &'a Found)) {
        fn each<'a>(path: &RelPath, directory: &'a Directory, visit: &mut impl FnMut(&RelPath, &'a Found)) {
            for found in &directory.children {
                visit(path, found);
                found.directory().inspect(|directory| each(&path.join(&found.name), directory, visit));
            }
        }
        each(&RelPath::root(), &self.root, visit);
    }
}

impl Found {
    pub fn is_file(&self) -> bool {
        matches!(self.detail, Detail::File { .. })
    }

    /// Whether it is a file for which the stat cache may speak.
    pub fn shows_changes(&self) -> bool {
        matches!(self.detail, Detail::File { shows_changes: true })
    }

    pub fn directory(&self) -> Option<&Directory> {
        if let Detail::Dir(directory) = &self.detail { Some(directory) } else { None }
    }
}
