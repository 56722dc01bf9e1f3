//! What kind of filesystem a file is on, which says how far its times and its caches can be believed.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::fs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Filesystem {
    /// ext4, XFS, Btrfs and the like. Every write shows in the ctime, and so does the first write
    /// through a mapping to a page that is clean.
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

/// The numbers by which `statfs` names filesystems.
const EXT4: u32 = 0xef53;
const XFS: u32 = 0x5846_5342;
const F2FS: u32 = 0xf2f5_2010;
const BTRFS: u32 = 0x9123_683e;
const ZFS: u32 = 0x2fc1_2fc1;
const BCACHEFS: u32 = 0xca45_1a4e;
const UBIFS: u32 = 0x2405_1905;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const OVERLAYFS: u32 = 0x794c_7630;
const ECRYPTFS: u32 = 0xf15f;
const FAT: u32 = 0x4d44;
const EXFAT: u32 = 0x2011_bab0;
const NFS: u32 = 0x6969;
const CEPH: u32 = 0x00c3_6400;
const SMB2: u32 = 0xfe53_4d42;
const CIFS: u32 = 0xff53_4d42;
const FUSE: u32 = 0x6573_5546;

pub(super) fn is_smb(fd: BorrowedFd<'_>) -> bool {
    fs::fstatfs(fd).is_ok_and(|facts| matches!(facts.f_type as u32, SMB2 | CIFS))
}

/// Whether every change passes through this kernel, and one through a mapping shows in the ctime. Not every disk is
/// so: several machines may share one.
pub(super) fn reports_every_change(fd: BorrowedFd<'_>) -> bool {
    fs::fstatfs(fd).is_ok_and(|facts| matches!(facts.f_type as u32, EXT4 | XFS | F2FS | BTRFS | ZFS | BCACHEFS))
}

impl Filesystem {
    /// The longest that the kernel's clock for file times stands still, with a little to spare.
    pub const TICK: Duration = Duration::from_millis(11);

    /// The filesystem of an open file, whose status gives `device`.
    pub(super) fn of(fd: BorrowedFd<'_>, device: u64) -> Self {
        // Not every program that serves a filesystem answers this.
        let Ok(facts) = fs::fstatfs(fd) else { return Self::Network { has_change_times: false } };
        let has_block_device = fs::major(device) != 0;
        match facts.f_type as u32 {
            BTRFS | ZFS | BCACHEFS | UBIFS => Self::Disk,
            TMPFS | RAMFS => {
                Self::Memory { has_access_times: facts.f_flags as u64 & fs::StatVfsMountFlags::NOATIME.bits() == 0 }
            }
            OVERLAYFS => Self::Stacked { is_overlay: true },
            ECRYPTFS => Self::Stacked { is_overlay: false },
            FAT | EXFAT => Self::Fat,
            FUSE if has_block_device => Self::Fuse,
            _ if has_block_device => Self::Disk,
            NFS | CEPH | SMB2 => Self::Network { has_change_times: true },
            _ => Self::Network { has_change_times: false },
        }
    }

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
