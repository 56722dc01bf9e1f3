//! Telling whether a file is quiet: whether any write to it from now on will show in its status.
//!
//! A file that is not quiet has to be read twice to know that it held still, and the stat cache must not learn it.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use crate::base::threads::lock;
use crate::format::Time;
use crate::os::{self, File, Filesystem, Stat};

/// What is found out once for all the files of a root.
pub(super) struct Quiet {
    /// When the verb began.
    pub began: Time,
    filesystems: Mutex<HashMap<u64, Filesystem>>,
    /// A mapping that is made later shows in the file's times.
    mapped: OnceLock<HashSet<u64>>,
}

impl Quiet {
    pub fn new(began: Time) -> Self {
        Self { began, filesystems: Mutex::default(), mapped: OnceLock::new() }
    }

    pub fn filesystem(&self, file: &File, stat: &Stat) -> Filesystem {
        if let Some(known) = lock(&self.filesystems).get(&stat.device) {
            return *known;
        }
        let filesystem = file.filesystem(stat);
        lock(&self.filesystems).insert(stat.device, filesystem);
        filesystem
    }

    /// Whether the last change is so long ago that the next one will get another ctime.
    pub fn has_settled(&self, stat: &Stat, filesystem: Filesystem) -> bool {
        stat.ctime <= self.began.minus(filesystem.settling_time())
    }

    /// Ask before reading the file.
    pub fn is_quiet(&self, file: &File, stat: &Stat, filesystem: Filesystem) -> bool {
        if !self.has_settled(stat, filesystem) {
            return false;
        }
        if stat.size == 0 || (filesystem == Filesystem::Disk && file.expose_mapped_writes().is_ok()) {
            return true;
        }
        if filesystem == (Filesystem::Stacked { is_overlay: true }) && !file.lies_on_a_disk() {
            return false;
        }
        !self.mapped.get_or_init(os::mapped_for_writing).contains(&stat.inode)
    }
}
