//! What the kernel says about a file.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, StatxAttributes, StatxFlags};
use serde::{Deserialize, Serialize};

use crate::format::Time;

/// The unit in which `statx` counts the room that a file takes, on every filesystem.
const STAT_BLOCK: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FileType {
    File,
    Dir,
    Symlink,
    Fifo,
    CharDevice,
    BlockDevice,
    Socket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stat {
    pub file_type: FileType,
    /// Permission, set-id and sticky bits.
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    /// For a device, its number.
    pub size: u64,
    pub mtime: Time,
    pub ctime: Time,
    pub device: u64,
    pub inode: u64,
    /// The file has more than one name.
    pub linked: bool,
    /// It takes less room than its size, so it may have holes.
    pub sparse: bool,
    /// Another filesystem, or a bind mount, is attached here.
    pub mount: bool,
}

/// What tells one file from all others on this machine, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// The times that no snapshot stores.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OtherTimes {
    pub accessed: Time,
    /// Not every filesystem knows it.
    pub born: Option<Time>,
}

const NO_FOLLOWING: AtFlags = AtFlags::SYMLINK_NOFOLLOW.union(AtFlags::EMPTY_PATH).union(AtFlags::NO_AUTOMOUNT);

/// The device that `name` is on. The kernel answers by itself, even if that filesystem is dead or closed to us.
pub(super) fn device_of(fd: BorrowedFd<'_>, name: &Path) -> io::Result<u64> {
    let raw = fs::statx(fd, name, NO_FOLLOWING | AtFlags::STATX_DONT_SYNC, StatxFlags::empty())?;
    Ok(fs::makedev(raw.stx_dev_major, raw.stx_dev_minor))
}

impl Stat {
    /// Stands in for a file whose status cannot be read.
    pub const UNKNOWN: Self = Self {
        file_type: FileType::File,
        mode: 0,
        uid: 0,
        gid: 0,
        size: 0,
        mtime: Time { seconds: 0, nanos: 0 },
        ctime: Time { seconds: 0, nanos: 0 },
        device: 0,
        inode: 0,
        linked: false,
        sparse: false,
        mount: false,
    };

    /// The empty name stands for `fd` itself. A network filesystem is then asked anew, whatever the kernel has cached.
    pub(super) fn of(fd: BorrowedFd<'_>, name: &Path) -> io::Result<(Self, OtherTimes)> {
        let flags = if name.as_os_str().is_empty() { NO_FOLLOWING | AtFlags::STATX_FORCE_SYNC } else { NO_FOLLOWING };
        Self::with_flags(fd, name, flags)
    }

    /// What the kernel remembers of an open file. It asks no server, so it cannot hang on one that is dead.
    pub(super) fn cached(fd: BorrowedFd<'_>) -> io::Result<Self> {
        Ok(Self::with_flags(fd, Path::new(""), NO_FOLLOWING | AtFlags::STATX_DONT_SYNC)?.0)
    }

    /// As [`Self::cached`], of the file that a link points to.
    pub(super) fn cached_through_link(link: &Path) -> io::Result<Self> {
        Ok(Self::with_flags(fs::CWD, link, AtFlags::STATX_DONT_SYNC)?.0)
    }

    fn with_flags(fd: BorrowedFd<'_>, name: &Path, flags: AtFlags) -> io::Result<(Self, OtherTimes)> {
        let raw = fs::statx(fd, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
        let file_type = match fs::FileType::from_raw_mode(raw.stx_mode.into()) {
            fs::FileType::RegularFile => FileType::File,
            fs::FileType::Directory => FileType::Dir,
            fs::FileType::Symlink => FileType::Symlink,
            fs::FileType::Fifo => FileType::Fifo,
            fs::FileType::CharacterDevice => FileType::CharDevice,
            fs::FileType::BlockDevice => FileType::BlockDevice,
            fs::FileType::Socket | fs::FileType::Unknown => FileType::Socket,
        };
        let time = |time: fs::StatxTimestamp| Time { seconds: time.tv_sec, nanos: time.tv_nsec };
        let knows_birth = raw.stx_mask & StatxFlags::BTIME.bits() != 0;
        let born = if knows_birth { Some(time(raw.stx_btime)) } else { None };
        let others = OtherTimes { accessed: time(raw.stx_atime), born };
        let stat = Self {
            file_type,
            mode: raw.stx_mode & 0o7777,
            uid: raw.stx_uid,
            gid: raw.stx_gid,
            size: match file_type {
                FileType::CharDevice | FileType::BlockDevice => fs::makedev(raw.stx_rdev_major, raw.stx_rdev_minor),
                _ => raw.stx_size,
            },
            mtime: time(raw.stx_mtime),
            ctime: time(raw.stx_ctime),
            device: fs::makedev(raw.stx_dev_major, raw.stx_dev_minor),
            inode: raw.stx_ino,
            linked: raw.stx_nlink > 1 && file_type != FileType::Dir,
            sparse: raw.stx_blocks.saturating_mul(STAT_BLOCK) < raw.stx_size,
            mount: raw.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
        };
        Ok((stat, others))
    }

    pub fn is_dir(&self) -> bool {
        self.file_type == FileType::Dir
    }

    pub fn is_file(&self) -> bool {
        self.file_type == FileType::File
    }

    /// Equal for all names of one file, and for no other file that exists now.
    pub fn identity(&self) -> FileId {
        FileId { device: self.device, inode: self.inode }
    }

    pub fn is_the_same_file(&self, other: &Self) -> bool {
        self.identity() == other.identity() && self.file_type == other.file_type
    }

    /// Whether nothing has touched the file between the two looks at it.
    pub fn unchanged(&self, later: &Self) -> bool {
        (self.inode, self.size, self.mtime, self.ctime) == (later.inode, later.size, later.mtime, later.ctime)
    }
}
