//! What a snapshot's record says of all its entries together, so that a listing need not read any tree.

use std::collections::BTreeMap;

use crate::format::snapshot::Entry;
use crate::os;

#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    /// All entries but directories and gaps.
    pub files: u64,
    pub bytes: u64,
    pub gaps: u64,
    /// Whether the rules call any of the files secret.
    pub secret: bool,
    /// The names of the owners, by their ids. A name is empty until it has been looked up.
    pub users: BTreeMap<u32, String>,
    pub groups: BTreeMap<u32, String>,
}

impl Totals {
    /// Adds one entry, and the ids of its owners.
    pub fn count(&mut self, entry: &Entry) {
        if entry.is_gap() {
            self.gaps += 1;
        } else if !entry.is_dir() {
            self.files += 1;
        }
        self.bytes = self.bytes.saturating_add(entry.size());
        self.users.entry(entry.meta.uid).or_default();
        self.groups.entry(entry.meta.gid).or_default();
    }

    /// As [`Self::count`], for an entry that is known to agree with this status.
    pub fn count_unchanged(&mut self, stat: &os::Stat) {
        if !stat.is_dir() {
            self.files += 1;
        }
        if stat.is_file() {
            self.bytes = self.bytes.saturating_add(stat.size);
        }
        self.users.entry(stat.uid).or_default();
        self.groups.entry(stat.gid).or_default();
    }

    pub fn add(&mut self, other: Self) {
        self.gaps += other.gaps;
        self.files += other.files;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.secret |= other.secret;
        self.users.extend(other.users);
        self.groups.extend(other.groups);
    }

    /// Gives the owners the names that they have on this machine, which is right only for a local root.
    pub fn look_up_owners(&mut self) {
        for (uid, name) in &mut self.users {
            *name = os::user_name(*uid).unwrap_or_default();
        }
        for (gid, name) in &mut self.groups {
            *name = os::group_name(*gid).unwrap_or_default();
        }
    }

    pub fn drop_nameless_owners(&mut self) {
        self.users.retain(|_, name| !name.is_empty());
        self.groups.retain(|_, name| !name.is_empty());
    }
}
