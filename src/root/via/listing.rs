//! A walk as a flat list for the wire, and back.
//!
//! The host rebuilds only what a walk on its own machine could have found under the same filter, and refuses
//! anything else.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::untrusted::{are_possible_xattrs, is_possible_stat, memory_of_xattrs, sanitise, sanitise_xattrs};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::format::Time;
use crate::manifest::{LeftOut, Reason};
use crate::os::{FileType, Stat};
use crate::root::directory::{Detail, Directory, Found, Special};
use crate::root::filter::{Filter, Verdict};
use crate::root::readable::Xattrs;
use crate::root::scan::Scan;

/// How much memory a listing may take here: that of some five million files.
const MAX_MEMORY: usize = 1 << 30;

/// The longest name or link target: Linux's `PATH_MAX`.
const MAX_NAME: usize = 4096;

/// A byte of a reason counts for this many, since escaping makes it longer and it is copied into reports.
const CHARGE_PER_BYTE_OF_REASON: usize = 8;

#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    /// Comes first, and opens the root as a directory.
    Root { stat: Stat, started: Time, hides_moves: bool, xattrs: Xattrs },
    /// An entry of the innermost open directory. If it is a directory, it is open from here on.
    Child(Name, Stat, Marks, ChildKind),
    /// Closes the innermost open directory.
    End,
    /// These follow the end of the root.
    LeftOut(LeftOut),
}

/// The flags of a [`Found`].
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Marks {
    is_new: bool,
    has_displaced: bool,
}

impl Marks {
    fn found(self, name: Name, stat: Stat, detail: Detail) -> Found {
        Found { name, stat, is_new: self.is_new, has_displaced: self.has_displaced, detail }
    }
}

/// A [`Detail`] without the children of a directory.
#[derive(Serialize, Deserialize)]
pub(crate) enum ChildKind {
    File { shows_changes: bool },
    Dir(Xattrs),
    Special(ByteBuf, Xattrs),
    Unreadable(String),
    Moving,
}

pub(super) fn flatten(scan: Scan) -> impl Iterator<Item = Item> {
    let root =
        Item::Root { stat: scan.stat, started: scan.started, hides_moves: scan.hides_moves, xattrs: scan.root.xattrs };
    let beneath = DepthFirst { open: vec![Box::new(scan.root.children.into_sorted())] };
    std::iter::once(root).chain(beneath).chain(scan.left_out.into_iter().map(Item::LeftOut))
}

/// Takes a tree apart as it goes, so that the tree and the list are never both in memory whole.
struct DepthFirst {
    /// The children that are still to come of each open directory, outermost first.
    open: Vec<Box<dyn Iterator<Item = Found> + Send>>,
}

impl Iterator for DepthFirst {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let Some(Found { name, stat, is_new, has_displaced, detail }) = self.open.last_mut()?.next() else {
            self.open.pop();
            return Some(Item::End);
        };
        let kind = match detail {
            Detail::File { shows_changes } => ChildKind::File { shows_changes },
            Detail::Moving => ChildKind::Moving,
            Detail::Dir(directory) => {
                self.open.push(Box::new(directory.children.into_sorted()));
                ChildKind::Dir(directory.xattrs)
            }
            Detail::Special(special) => ChildKind::Special(special.target.into(), special.xattrs),
            Detail::Unreadable(reason) => ChildKind::Unreadable(reason.into()),
        };
        Some(Item::Child(name, stat, Marks { is_new, has_displaced }, kind))
    }
}

impl ChildKind {
    /// Whether a walk could find this under a name of that type.
    fn is_possible_for(&self, file_type: FileType) -> bool {
        match self {
            Self::File { .. } => file_type == FileType::File,
            Self::Dir(xattrs) => file_type == FileType::Dir && are_possible_xattrs(xattrs),
            Self::Special(target, xattrs) => {
                let target_fits = match file_type {
                    FileType::File | FileType::Dir => false,
                    FileType::Symlink => !target.is_empty() && target.len() <= MAX_NAME && !target.contains(&0),
                    _ => target.is_empty(),
                };
                target_fits && are_possible_xattrs(xattrs)
            }
            Self::Unreadable(_) | Self::Moving => true,
        }
    }

    fn memory(&self) -> usize {
        match self {
            Self::File { .. } | Self::Moving => 0,
            Self::Dir(xattrs) => memory_of_xattrs(xattrs),
            Self::Special(target, xattrs) => target.len() + memory_of_xattrs(xattrs),
            Self::Unreadable(reason) => CHARGE_PER_BYTE_OF_REASON * reason.len(),
        }
    }
}

/// A directory whose end has not come yet.
struct OpenDirectory {
    path: RelPath,
    stat: Stat,
    marks: Marks,
    directory: Directory,
}

fn refuse<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::new(ErrorKind::Io, format!("the helper listed {what:.300}")))
}

/// Makes a [`Scan`] of items, and checks each as it comes.
pub(crate) struct Rebuild<'a> {
    filter: &'a Filter,
    started: Time,
    hides_moves: bool,
    /// The directories that are open, outermost first.
    open: Vec<OpenDirectory>,
    /// It is there once the root has been closed.
    scan: Option<Scan>,
    memory: usize,
}

impl<'a> Rebuild<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, started: Time::default(), hides_moves: false, open: Vec::new(), scan: None, memory: 0 }
    }

    /// Counts one more entry, and `bytes` that it points to, against the limit on memory.
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.memory += size_of::<Found>() + bytes;
        if self.memory <= MAX_MEMORY {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Limit, "the listing is larger than the limit of 1 GiB")
            .with_hint("exclude some of the root, or make several sources of it"))
    }

    pub fn add(&mut self, item: Item) -> Result<()> {
        match (item, self.open.last(), &mut self.scan) {
            (Item::Root { stat, started, hides_moves, xattrs }, None, None)
                if stat.is_dir() && is_possible_stat(&stat) && are_possible_xattrs(&xattrs) =>
            {
                self.started = started;
                self.hides_moves = hides_moves;
                let directory = Directory::new(sanitise_xattrs(xattrs));
                self.open.push(OpenDirectory { path: RelPath::root(), stat, marks: Marks::default(), directory });
                Ok(())
            }
            (Item::Child(name, stat, marks, kind), Some(OpenDirectory { path, directory, .. }), _)
                if directory.children.end_before(&name) =>
            {
                self.child(path.join(&name), name, stat, marks, kind)
            }
            (Item::End, Some(_), _) => self.close(),
            (Item::LeftOut(LeftOut { path, reason }), None, Some(scan))
                if scan.left_out.last().is_none_or(|last| last.path < path) =>
            {
                let reason = match reason {
                    Reason::Other(words) | Reason::Ignored(words) | Reason::TooLarge(words) => {
                        Reason::Other(sanitise(&words))
                    }
                    known => known,
                };
                let bytes = path.bytes().len() + reason.as_str().len();
                scan.left_out.push(LeftOut { path, reason });
                self.charge(bytes)
            }
            _ => refuse("things out of order"),
        }
    }

    fn child(&mut self, path: RelPath, name: Name, stat: Stat, marks: Marks, kind: ChildKind) -> Result<()> {
        if !self.filter.selection.reaches(&path) || matches!(self.filter.judge(&path, &stat), Verdict::LeaveOut(_)) {
            return refuse(format!("{path}, which the rules leave out"));
        }
        if !kind.is_possible_for(stat.file_type) || !is_possible_stat(&stat) || name.as_bytes().len() > MAX_NAME {
            return refuse(format!("{path} as something that no file can be"));
        }
        // The whole path is charged, since those who use a walk make whole paths of its names.
        self.charge(path.bytes().len() + kind.memory())?;
        let detail = match kind {
            ChildKind::File { shows_changes } => Detail::File { shows_changes },
            ChildKind::Moving => Detail::Moving,
            ChildKind::Dir(xattrs) => {
                check_depth(&path)?;
                self.open.push(OpenDirectory { path, stat, marks, directory: Directory::new(sanitise_xattrs(xattrs)) });
                return Ok(());
            }
            ChildKind::Special(target, xattrs) => {
                Detail::Special(Box::new(Special { target: target.into_vec(), xattrs: sanitise_xattrs(xattrs) }))
            }
            ChildKind::Unreadable(reason) => Detail::Unreadable(sanitise(&reason).into()),
        };
        self.push(marks.found(name, stat, detail));
        Ok(())
    }

    fn push(&mut self, found: Found) {
        if let Some(open) = self.open.last_mut() {
            open.directory.children.push(found);
        }
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenDirectory { path, stat, marks, mut directory }) = self.open.pop() else { return Ok(()) };
        directory.children.shrink_to_fit();
        let Some((_, name)) = path.split() else {
            let Self { started, hides_moves, .. } = *self;
            self.scan = Some(Scan { stat, root: directory, left_out: Vec::new(), started, hides_moves, ticket: None });
            return Ok(());
        };
        let is_needless_ancestor = directory.children.is_empty()
            && !self.filter.keep_empty_ancestors
            && matches!(self.filter.judge(&path, &stat), Verdict::Ancestor);
        if is_needless_ancestor {
            return refuse(format!("{path}, which the rules leave out"));
        }
        self.push(marks.found(name, stat, Detail::Dir(Box::new(directory))));
        Ok(())
    }

    /// `None` if the list was empty, which says that the root is missing.
    pub fn finish(self) -> Result<Option<Scan>> {
        if self.open.is_empty() { Ok(self.scan) } else { refuse("a directory without its end") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Xattr;
    use crate::manifest::profile;

    const FILE: Stat = Stat::UNKNOWN;
    const A_FILE: ChildKind = ChildKind::File { shows_changes: true };
    const DIR: Stat = Stat { file_type: FileType::Dir, ..FILE };

    fn child(name: &str, stat: Stat, kind: ChildKind) -> Item {
        Item::Child(Name::new(name.as_bytes()).unwrap(), stat, Marks::default(), kind)
    }

    fn dir(name: &str) -> Item {
        child(name, DIR, ChildKind::Dir(Ok(Vec::new())))
    }

    /// Rebuilds a Pi root from these items, which follow the opening of `sessions/`.
    fn rebuild(items: impl IntoIterator<Item = Item>) -> Result<Option<Scan>> {
        let compiled = profile::load("pi")?.rules.compile()?.into();
        let filter = Filter::new(compiled);
        let mut rebuild = Rebuild::new(&filter);
        let start = [
            Item::Root { stat: DIR, started: Time::default(), hides_moves: false, xattrs: Ok(Vec::new()) },
            dir("sessions"),
        ];
        for item in start.into_iter().chain(items) {
            rebuild.add(item)?;
        }
        rebuild.finish()
    }

    #[test]
    fn a_listing_that_no_walk_could_give_is_refused() {
        let file = |name| child(name, FILE, A_FILE);
        let honest = rebuild([file("a"), file("b"), Item::End, Item::End]).unwrap().unwrap();
        assert!(honest.find(&RelPath::new(*b"sessions/b").unwrap()).is_some());

        let link = Stat { file_type: FileType::Symlink, ..FILE };
        let nameless = vec![Xattr { name: Vec::new(), value: Vec::new() }];
        let lies = [
            (vec![file("b"), file("a")], "out of order"),
            (vec![dir("a"), Item::End, file("a")], "out of order"),
            (vec![Item::End, Item::End, Item::End], "out of order"),
            (vec![Item::End, file("trust.json")], "the rules leave out"),
            (vec![Item::End, dir("settings.json")], "the rules leave out"),
            (vec![dir(".snapkeep-restore")], "the rules leave out"),
            (vec![child("a", DIR, A_FILE)], "no file can be"),
            (vec![child("a", Stat { size: u64::MAX, ..FILE }, A_FILE)], "no file can be"),
            (vec![child("a", link, ChildKind::Special(ByteBuf::new(), Ok(Vec::new())))], "no file can be"),
            (vec![child("a", DIR, ChildKind::Dir(Ok(nameless)))], "no file can be"),
            (vec![Item::End], "without its end"),
            ((0..1100).map(|_| dir("a")).collect(), "nested deeper"),
        ];
        for (items, complaint) in lies {
            let error = rebuild(items).err().expect(complaint);
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }

    #[test]
    fn a_listing_without_end_is_cut_off() {
        // A reason is charged in full, but only its start is kept, so this test needs little memory.
        let flood =
            (0..).map(|number| child(&format!("{number:09}"), FILE, ChildKind::Unreadable("x".repeat(1 << 20))));
        assert_eq!(rebuild(flood).err().map(|error| error.kind()), Some(ErrorKind::Limit));
    }
}
