//! One directory of a walk, and its entries.

use std::borrow::Cow;

use super::packed_files::{PackedFile, PackedFiles};
use super::project::{Basis, Scopes};
use super::readable::Xattrs;
use super::summary::Summary;
use crate::base::path::Name;
use crate::base::sorted::merge_sorted;
use crate::manifest::LeftOut;
use crate::os::Stat;

#[derive(Clone)]
pub(crate) struct Directory {
    pub xattrs: Xattrs,
    pub children: Children,
    pub coverage: Coverage,
    /// While the walk lasts, what it needs to tell whether the directory has changed.
    pub(super) listing: Option<Box<PreviousPass>>,
}

/// How a walk dealt with a directory.
#[derive(Clone)]
pub(crate) enum Coverage {
    Listed,
    /// It was listed, and a watcher may be given its summary.
    ListedOn(Box<Basis>),
    /// A watcher has seen no change in it or beneath it. The walk has none of its children.
    PassedOver(Box<Summary>),
}

/// What one pass of the walk remembers of a directory for the next.
#[derive(Clone)]
pub(super) struct PreviousPass {
    /// A hash of all names and their inode numbers, unless the directory's status would show any change to them.
    pub hash: Option<u64>,
    pub left_out: Vec<LeftOut>,
    pub scopes: Scopes,
}

/// One entry of a directory.
#[derive(Clone)]
pub(crate) struct Found {
    pub name: Name,
    pub stat: Stat,
    /// It is known to have been made after the operation began, so a snapshot need not have it.
    pub is_new: bool,
    /// It has taken the name of another file, and the walk could not tell whether that was moved or removed.
    pub has_displaced: bool,
    pub detail: Detail,
}

#[derive(Clone)]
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
#[derive(Clone)]
pub(crate) struct Special {
    pub target: Vec<u8>,
    pub xattrs: Xattrs,
}

impl Directory {
    pub(super) fn new(xattrs: Xattrs) -> Self {
        Self { xattrs, children: Children::default(), coverage: Coverage::Listed, listing: None }
    }

    pub fn basis(&self) -> Option<Basis> {
        match &self.coverage {
            Coverage::Listed => None,
            Coverage::ListedOn(basis) => Some(**basis),
            Coverage::PassedOver(summary) => Some(summary.basis),
        }
    }

    pub fn is_passed_over(&self) -> bool {
        matches!(self.coverage, Coverage::PassedOver(_))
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

impl From<PackedFile<'_>> for Found {
    fn from(PackedFile { name, stat, is_new, shows_changes }: PackedFile<'_>) -> Self {
        let detail = Detail::File { shows_changes };
        Self { name: Name::from_checked(name), stat, is_new, has_displaced: false, detail }
    }
}

/// A directory's entries, in the order of their names.
#[derive(Clone, Default)]
pub(crate) struct Children {
    files: PackedFiles,
    unpacked: Vec<Found>,
}

impl Children {
    pub fn len(&self) -> usize {
        self.files.len() + self.unpacked.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, Found>> {
        self.matching(|_, _| true)
    }

    /// Those that pass a test of their name and status. Only these are unpacked, which makes a search quick.
    pub(super) fn matching(&self, test: impl Fn(&[u8], &Stat) -> bool + Copy) -> impl Iterator<Item = Cow<'_, Found>> {
        let files = self.files.iter().filter(move |file| test(file.name, &file.stat));
        let others = self.unpacked.iter().filter(move |found| test(found.name.as_bytes(), &found.stat));
        let files = files.map(|file| Cow::Owned(Found::from(file)));
        merge_sorted(files, others.map(Cow::Borrowed), |one, other| one.name < other.name)
    }

    /// Among them is all that is no regular file.
    pub fn unpacked(&self) -> &[Found] {
        &self.unpacked
    }

    /// Whoever changes these has to keep them in order.
    pub(super) fn unpacked_mut(&mut self) -> &mut Vec<Found> {
        &mut self.unpacked
    }

    /// The status of each, in no particular order.
    pub(super) fn stats(&self) -> impl Iterator<Item = Stat> {
        self.files.iter().map(|file| file.stat).chain(self.unpacked.iter().map(|found| found.stat))
    }

    pub fn get(&self, name: &Name) -> Option<Cow<'_, Found>> {
        match self.files.position(name) {
            Some(at) => Some(Cow::Owned(self.files.at(at).into())),
            None => self.get_unpacked(name).map(Cow::Borrowed),
        }
    }

    pub(super) fn get_unpacked(&self, name: &Name) -> Option<&Found> {
        self.position(name).ok().map(|at| &self.unpacked[at])
    }

    /// The entry with this name, for a change that keeps its name.
    pub(super) fn get_mut(&mut self, name: &Name) -> Option<&mut Found> {
        if let Some(at) = self.files.position(name) {
            self.insert(self.files.at(at).into());
            self.files.remove(at);
        }
        let at = self.position(name).ok()?;
        Some(&mut self.unpacked[at])
    }

    /// Whether `name` sorts after all that are here.
    pub(super) fn end_before(&self, name: &Name) -> bool {
        self.files.iter().next_back().is_none_or(|last| last.name < name.as_bytes())
            && self.unpacked.last().is_none_or(|last| last.name < *name)
    }

    /// Makes room for so many files, whose names have so many bytes together.
    pub(super) fn reserve(&mut self, files: usize, name_bytes: usize) {
        self.files.reserve(files, name_bytes);
    }

    /// Its name has to sort after all others.
    pub(super) fn push(&mut self, found: Found) {
        if let Found { ref name, stat, is_new, has_displaced: false, detail: Detail::File { shows_changes } } = found
            && self.files.push(PackedFile { name: name.as_bytes(), stat, is_new, shows_changes })
        {
            return;
        }
        self.unpacked.push(found);
    }

    /// No other may have its name.
    pub(super) fn insert(&mut self, found: Found) {
        let (Ok(at) | Err(at)) = self.position(&found.name);
        self.unpacked.insert(at, found);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.files.shrink_to_fit();
        self.unpacked.shrink_to_fit();
    }

    /// Notes that a change need not show in the status of a file on any of these devices.
    pub(super) fn distrust_devices(&mut self, is_distrusted: impl Fn(u64) -> bool) {
        self.files.distrust_devices(&is_distrusted);
        for found in &mut self.unpacked {
            if let Detail::File { shows_changes } = &mut found.detail {
                *shows_changes &= !is_distrusted(found.stat.device);
            }
        }
    }

    pub(super) fn into_sorted(self) -> impl Iterator<Item = Found> + Send {
        let Self { files, unpacked } = self;
        let files = (0..files.len()).map(move |at| Found::from(files.at(at)));
        merge_sorted(files, unpacked.into_iter(), |one, other| one.name < other.name)
    }

    fn position(&self, name: &Name) -> Result<usize, usize> {
        self.unpacked.binary_search_by(|found| found.name.cmp(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Time;

    #[test]
    fn every_status_comes_back_as_it_went_in_and_in_order() {
        let seconds = [0, -1, 1_800_000_000, i64::MIN, i64::MAX, 9_223_372_036, 9_223_372_037];
        let mut children = Children::default();
        let mut expected = Vec::new();
        for number in 0..700u32 {
            let time = Time { seconds: seconds[number as usize % seconds.len()], nanos: number * 1_500_000 };
            let stat = Stat { uid: number % 101, size: u64::MAX - u64::from(number), mtime: time, ..Stat::UNKNOWN };
            let detail = if number % 5 == 0 { Detail::Moving } else { Detail::File { shows_changes: number % 2 == 0 } };
            let name = Name::new(format!("{number:03}").into_bytes()).unwrap();
            let found = Found { name, stat, is_new: number % 3 == 0, has_displaced: number % 11 == 0, detail };
            expected.push(described(&found));
            children.push(found);
        }
        assert!(children.files.len() > 0 && children.unpacked.iter().any(Found::is_file));

        assert_eq!(children.iter().map(|found| described(&found)).collect::<Vec<_>>(), expected);
        for one in &expected {
            assert_eq!(described(&children.get(&one.0).unwrap()), *one);
        }
        for one in expected.iter().step_by(2) {
            assert_eq!(described(children.get_mut(&one.0).unwrap()), *one);
        }
        assert_eq!(children.into_sorted().map(|found| described(&found)).collect::<Vec<_>>(), expected);
    }

    fn described(found: &Found) -> (Name, Stat, [bool; 4]) {
        (found.name.clone(), found.stat, [found.is_new, found.has_displaced, found.is_file(), found.shows_changes()])
    }
}
