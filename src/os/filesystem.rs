//! What kind of filesystem a file is on, which says how far its times and its caches can be believed.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "not every system has every kind")]
pub(crate) enum Filesystem {
    /// ext4, XFS, Btrfs, APFS and the like. Every write shows in the ctime. On Linux, so does the first
    /// write through a mapping to a page that is clean.
    Disk,
    /// tmpfs. A write through a mapping may show nowhere, but making a mapping counts as an access.
    Memory { has_access_times: bool },
    /// overlayfs and eCryptfs. They show the times of the filesystem beneath them, but we cannot make that one
    /// write its dirty pages. Beneath an overlay there may be tmpfs instead of a disk.
    Stacked { is_overlay: bool },
    /// FAT and exFAT, which have no ctime.
    Fat,
    /// A program that serves a local disk, such as ntfs-3g. It may give the mtime for the ctime.
    Fuse,
    /// Anything else, such as NFS or sshfs. Its files may change behind this kernel's caches and
    /// locks, and by another clock. Unless its protocol is known to have a ctime, it may give the mtime for that.
    Network { has_change_times: bool },
}

impl Filesystem {
    /// The longest that the kernel's clock for file times stands still, with a little to spare.
    pub const TICK: Duration = Duration::from_millis(11);

    /// Whether this kernel stamps the times, so that changes a tick apart get different ones.
    pub fn has_exact_times(self) -> bool {
        matches!(self, Self::Disk | Self::Memory { .. } | Self::Stacked { .. })
    }

    pub fn is_network(self) -> bool {
        matches!(self, Self::Network { .. })
    }

    pub fn may_give_mtime_for_ctime(self) -> bool {
        matches!(self, Self::Fuse | Self::Network { has_change_times: false })
    }

    /// Whether an inode number may belong to a name, and stay with it when the server puts another file there.
    pub fn may_number_names(self) -> bool {
        self == Self::Network { has_change_times: false }
    }

    /// How long after a file's ctime a further change might still leave that as it is.
    pub fn settling_time(self) -> Duration {
        match self {
            Self::Disk | Self::Memory { .. } | Self::Stacked { .. } => Duration::from_secs(2),
            // FAT counts in steps of two seconds.
            Self::Fat | Self::Fuse => Duration::from_secs(4),
            // Attributes are cached for up to a minute.
            Self::Network { .. } => Duration::from_secs(60),
        }
    }
}

/// The bytes of a filesystem.
pub(crate) struct Space {
    pub total: u64,
    /// What any user can still write.
    pub free: u64,
}
