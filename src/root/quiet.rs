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
    /// When the operation began.
    pub began: Time,
    /// The first that was asked about, with its device number. Most roots have no other, and this needs no lock.
    first_filesystem: OnceLock<(u64, Filesystem)>,
    /// The others, by device number.
    filesystems: Mutex<HashMap<u64, Filesystem>>,
    /// The inodes that some process has mapped for writing. One look is enough, because a mapping that is made later
    /// shows in the file's times. `None` if the system does not tell.
    mapped: OnceLock<Option<HashSet<u64>>>,
}

/// Why a write to a file might not show in its status.
#[derive(Clone, Copy, Debug)]
pub(super) enum NotQuiet {
    /// A further change could get the same ctime.
    ChangedRecently,
    /// An overlay may hide tmpfs, where a write through a mapping shows nowhere.
    MayBeInMemory,
    MappedForWriting,
}

impl NotQuiet {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ChangedRecently => "it changed too recently for its times to show another change",
            Self::MayBeInMemory => "its overlay filesystem may hide writes through a memory mapping",
            Self::MappedForWriting => "a process may have it mapped for writing",
        }
    }
}

impl Quiet {
    pub fn new(began: Time) -> Self {
        Self { began, first_filesystem: OnceLock::new(), filesystems: Mutex::default(), mapped: OnceLock::new() }
    }

    pub fn filesystem(&self, file: &File, stat: &Stat) -> Filesystem {
        let (device, first) = self.first_filesystem.get_or_init(|| (stat.device, file.filesystem(stat)));
        if *device == stat.device {
            return *first;
        }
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

    /// Whether the file is quiet. This has to be asked before the file is read, since on a disk it is what makes later
    /// writes through a mapping show.
    pub fn check(&self, file: &File, stat: &Stat, filesystem: Filesystem) -> Result<(), NotQuiet> {
        if !self.has_settled(stat, filesystem) {
            return Err(NotQuiet::ChangedRecently);
        }
        // An empty file has no page that a mapping could write to.
        if stat.size == 0 {
            return Ok(());
        }
        if filesystem == Filesystem::Disk && file.expose_mapped_writes().is_ok() {
            return Ok(());
        }
        if filesystem == (Filesystem::Stacked { is_overlay: true }) && !file.lies_on_a_disk() {
            return Err(NotQuiet::MayBeInMemory);
        }
        let mapped = self.mapped.get_or_init(|| os::mapped_for_writing().ok());
        if mapped.as_ref().is_none_or(|mapped| mapped.contains(&stat.inode)) {
            return Err(NotQuiet::MappedForWriting);
        }
        Ok(())
    }
}
