//! Inode numbers. Each says where its inode lies, so the view keeps no record for each file.
//!
//! From the top, a number has a zero bit, the number of a snapshot, two bits for a stand-in journal, and the number of an
//! entry. Without a snapshot it is a number of the catalog, and without an entry it is the snapshot's root.

use std::ops::Range;

const ENTRY_BITS: u32 = 38;
const JOURNAL_BITS: u32 = 2;
const SNAPSHOT_BITS: u32 = 23;
const SNAPSHOT_SHIFT: u32 = ENTRY_BITS + JOURNAL_BITS;

pub(super) const CATALOG_NUMBERS: Range<u64> = Inode::ROOT.0 + 1..1 << SNAPSHOT_SHIFT;
pub(super) const SNAPSHOT_NUMBERS: Range<u64> = 1..1 << SNAPSHOT_BITS;
pub(super) const ENTRY_NUMBERS: Range<u64> = 1..1 << ENTRY_BITS;

/// The number of a file, a directory or a link. It means the same for as long as its [`View`](super::View) lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inode(pub u64);

/// An empty file that stands beside a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Journal {
    Log = 1,
    SharedIndex = 2,
}

impl Inode {
    /// The directory that holds the sources.
    pub const ROOT: Self = Self(1);

    /// Whether it is a snapshot's root or lies beneath one, so that it never changes. The others follow the store's log.
    pub fn is_in_snapshot(self) -> bool {
        self.snapshot() != 0
    }

    /// Whether it is the directory of a whole snapshot, such as `v3`.
    pub fn is_snapshot_root(self) -> bool {
        self.is_in_snapshot() && self == self.root()
    }

    pub(super) fn root_of_snapshot(snapshot: u64) -> Self {
        Self(snapshot << SNAPSHOT_SHIFT)
    }

    /// The root of the same snapshot.
    pub(super) fn root(self) -> Self {
        Self::root_of_snapshot(self.snapshot())
    }

    /// Another entry of the same snapshot.
    pub(super) fn with_entry(self, entry: u64) -> Self {
        Self(self.root().0 | entry)
    }

    /// A stand-in journal of the database that this is.
    pub(super) fn with_journal(self, journal: Journal) -> Self {
        Self(self.0 | (journal as u64) << ENTRY_BITS)
    }

    pub(super) fn snapshot(self) -> u64 {
        self.0 >> SNAPSHOT_SHIFT
    }

    pub(super) fn entry(self) -> u64 {
        self.0 % (1 << ENTRY_BITS)
    }

    pub(super) fn is_journal(self) -> bool {
        self != self.with_entry(self.entry())
    }
}
