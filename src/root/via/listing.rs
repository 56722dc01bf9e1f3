//! A walk as a flat list, and back.
//!
//! What is rebuilt is something that a walk on this machine could have found under the same filter,
//! or it is refused.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::link::tame;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::format::{Time, Xattr};
use crate::manifest::{LeftOut, Reason};
use crate::os::{FileType, Stat};
use crate::root::filter::Verdict;
use crate::root::scan::Special;
use crate::root::{Detail, Directory, Filter, Found, Scan, Xattrs};

/// How much memory a listing may take here: that of some five million files.
const MAX_MEMORY: usize = 1 << 30;

const MAX_NAME: usize = 4096;
const MAX_XATTRS: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    /// Comes first, and opens the root as a directory.
    Root {
        stat: Stat,
        started: Time,
        hides_moves: bool,
        xattrs: Xattrs,
    },
    Child(Name, Stat, Marks, Kind),
    /// Closes the innermost open directory.
    End,
    LeftOut(LeftOut),
}

/// As in [`Found`].
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Marks {
    is_new: bool,
    has_displaced: bool,
}

impl Marks {
    fn found(self, name: Name, stat: Stat, detail: Detail) -> Found {
        Found { name, stat, is_new: self.is_new, has_displaced: self.has_displaced, detail }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Kind {
    File { shows_changes: bool },
    Dir(Xattrs),
    Special(ByteBuf, Xattrs),
    Unreadable(String),
    Moving,
}

pub(super) fn flatten(scan: Scan) -> impl Iterator<Item = Item> {
    let mut open = vec![scan.root.children.into_iter()];
    let beneath = std::iter::from_fn(move || {
        let Some(Found { name, stat, is_new, has_displaced, detail }) = open.last_mut()?.next() else {
            return open.pop().map(|_| Item::End);
        };
        let kind = match detail {
            Detail::File { shows_changes } => Kind::File { shows_changes },
            Detail::Moving => Kind::Moving,
            Detail::Dir(directory) => {
                open.push(directory.children.into_iter());
                Kind::Dir(directory.xattrs)
            }
            Detail::Special(special) => Kind::Special(special.target.into(), special.xattrs),
            Detail::Unreadable(reason) => Kind::Unreadable(reason.into()),
        };
        Some(Item::Child(name, stat, Marks { is_new, has_displaced }, kind))
    });
    let root =
        Item::Root { stat: scan.stat, started: scan.started, hides_moves: scan.hides_moves, xattrs: scan.root.xattrs };
    std::iter::once(root).chain(beneath).chain(scan.left_out.into_iter().map(Item::LeftOut))
}

/// Whether a kernel could have said this.
pub(super) fn is_sane(stat: &Stat) -> bool {
    stat.mode <= 0o7777
        && stat.mtime.nanos.max(stat.ctime.nanos) < 1_000_000_000
        && !(stat.is_file() && stat.size > i64::MAX as u64)
        && !(stat.is_dir() && stat.linked)
}

pub(super) fn are_sane(xattrs: &Xattrs) -> bool {
    let listed = xattrs.as_deref().unwrap_or_default();
    weight(xattrs) <= MAX_XATTRS
        && listed.is_sorted_by(|a, b| a.name < b.name)
        && listed.iter().all(|xattr| !xattr.name.is_empty() && !xattr.name.contains(&0))
}

/// The memory that they take.
pub(super) fn weight(xattrs: &Xattrs) -> usize {
    match xattrs {
        Ok(listed) => listed.iter().map(|xattr| 2 * size_of::<Xattr>() + xattr.name.len() + xattr.value.len()).sum(),
        Err(reason) => reason.len(),
    }
}

pub(super) fn tamed(xattrs: Xattrs) -> Xattrs {
    xattrs.map_err(|reason| tame(&reason))
}

/// A directory whose end has not come yet.
struct Open {
    path: RelPath,
    stat: Stat,
    marks: Marks,
    directory: Directory,
}

fn refuse<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::new(ErrorKind::Io, format!("the helper listed {what:.300}")))
}

pub(super) struct Rebuild<'a> {
    filter: &'a Filter,
    started: Time,
    hides_moves: bool,
    /// The directories that are open, outermost first.
    open: Vec<Open>,
    /// Once the root is closed.
    scan: Option<Scan>,
    memory: usize,
}

impl<'a> Rebuild<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, started: Time::default(), hides_moves: false, open: Vec::new(), scan: None, memory: 0 }
    }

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
                if stat.is_dir() && is_sane(&stat) && are_sane(&xattrs) =>
            {
                self.started = started;
                self.hides_moves = hides_moves;
                let directory = Directory::new(tamed(xattrs));
                self.open.push(Open { path: RelPath::root(), stat, marks: Marks::default(), directory });
                Ok(())
            }
            (Item::Child(name, stat, marks, kind), Some(Open { path, directory, .. }), _)
                if directory.children.last().is_none_or(|last| last.name < name) =>
            {
                self.child(path.join(&name), name, stat, marks, kind)
            }
            (Item::End, Some(_), _) => self.close(),
            (Item::LeftOut(LeftOut { path, reason }), None, Some(scan))
                if scan.left_out.last().is_none_or(|last| last.path < path) =>
            {
                let reason = match reason {
                    Reason::Other(words) => Reason::Other(tame(&words)),
                    known => known,
                };
                let bytes = path.bytes().len() + reason.as_str().len();
                scan.left_out.push(LeftOut { path, reason });
                self.charge(bytes)
            }
            _ => refuse("things out of order"),
        }
    }

    fn child(&mut self, path: RelPath, name: Name, stat: Stat, marks: Marks, kind: Kind) -> Result<()> {
        if !self.filter.selection.reaches(&path) || matches!(self.filter.judge(&path, &stat), Verdict::LeaveOut(_)) {
            return refuse(format!("{path}, which the rules leave out"));
        }
        let (possible, bytes) = match (&kind, stat.file_type) {
            (Kind::File { .. }, file_type) => (file_type == FileType::File, 0),
            (Kind::Dir(xattrs), file_type) => (file_type == FileType::Dir && are_sane(xattrs), weight(xattrs)),
            (Kind::Special(..), FileType::File | FileType::Dir) => (false, 0),
            (Kind::Special(target, xattrs), file_type) => {
                let target_fits = target.is_empty() != (file_type == FileType::Symlink) && target.len() <= MAX_NAME;
                (target_fits && !target.contains(&0) && are_sane(xattrs), target.len() + weight(xattrs))
            }
            (Kind::Unreadable(reason), _) => (true, 8 * reason.len()),
            (Kind::Moving, _) => (true, 0),
        };
        if !possible || !is_sane(&stat) || name.as_bytes().len() > MAX_NAME {
            return refuse(format!("{path} as something that no file can be"));
        }
        // Those who use a walk make whole paths of its names.
        self.charge(path.bytes().len() + bytes)?;
        let detail = match kind {
            Kind::File { shows_changes } => Detail::File { shows_changes },
            Kind::Moving => Detail::Moving,
            Kind::Dir(xattrs) => {
                check_depth(&path)?;
                self.open.push(Open { path, stat, marks, directory: Directory::new(tamed(xattrs)) });
                return Ok(());
            }
            Kind::Special(target, xattrs) => {
                Detail::Special(Box::new(Special { target: target.into_vec(), xattrs: tamed(xattrs) }))
            }
            Kind::Unreadable(reason) => Detail::Unreadable(tame(&reason).into()),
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
        let Some(Open { path, stat, marks, mut directory }) = self.open.pop() else { return Ok(()) };
        directory.children.shrink_to_fit();
        match path.split() {
            None => {
                self.scan = Some(Scan {
                    stat,
                    root: directory,
                    left_out: Vec::new(),
                    started: self.started,
                    hides_moves: self.hides_moves,
                })
            }
            Some(_)
                if directory.children.is_empty()
                    && !self.filter.keep_empty_ancestors
                    && matches!(self.filter.judge(&path, &stat), Verdict::Ancestor) =>
            {
                return refuse(format!("{path}, which the rules leave out"));
            }
            Some((_, name)) => self.push(marks.found(name, stat, Detail::Dir(Box::new(directory)))),
        }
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
    use crate::manifest::profile;
    use crate::root::Selection;

    const FILE: Stat = Stat::UNKNOWN;
    const A_FILE: Kind = Kind::File { shows_changes: true };
    const DIR: Stat = Stat { file_type: FileType::Dir, ..FILE };

    fn child(name: &str, stat: Stat, kind: Kind) -> Item {
        Item::Child(Name::new(name.as_bytes()).unwrap(), stat, Marks::default(), kind)
    }

    fn dir(name: &str) -> Item {
        child(name, DIR, Kind::Dir(Ok(Vec::new())))
    }

    /// Rebuilds a Pi root from these items, which follow the opening of `sessions/`.
    fn rebuild(items: impl IntoIterator<Item = Item>) -> Result<Option<Scan>> {
        let compiled = profile::load("pi")?.rules.compile()?.into();
        let filter = Filter { compiled, selection: Selection::All, own_files: Vec::new(), keep_empty_ancestors: false };
        let mut rebuild = Rebuild::new(&filter);
        let start = [
            Item::Root { stat: DIR, started: Time::default(), hides_moves: false, xattrs: Ok(Vec::new()) },
            dir("sessions"),
        ];
        start.into_iter().chain(items).try_for_each(|item| rebuild.add(item))?;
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
            (vec![child("a", link, Kind::Special(ByteBuf::new(), Ok(Vec::new())))], "no file can be"),
            (vec![child("a", DIR, Kind::Dir(Ok(nameless)))], "no file can be"),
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
        let flood = (0..).map(|number| child(&format!("{number:09}"), FILE, Kind::Unreadable("x".repeat(1 << 20))));
        assert_eq!(rebuild(flood).err().map(|error| error.kind()), Some(ErrorKind::Limit));
    }
}
