//! A status in the kernel's terms, and how long the kernel may keep it.

use std::time::{Duration, SystemTime};

use fuser::{FileAttr, FileType, INodeNo};
use snapkeep::view::{Inode, Kind, Status};

/// Nothing in a snapshot ever changes.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How long `latest` may lead to the snapshot before, and a forgotten one may keep its name.
const BRIEFLY: Duration = Duration::from_secs(1);

/// The unit of `st_blocks`.
const SECTOR: u64 = 512;

/// The size of read that programs are advised to make: the most that the kernel reads ahead.
const PREFERRED_READ: u32 = 128 << 10;

/// How long the kernel may go by a name in this directory.
pub(super) fn lifetime_of_names(directory: Inode) -> Duration {
    if directory.is_in_snapshot() { FOREVER } else { BRIEFLY }
}

/// A listing has only a provisional status for a snapshot's root, which must never answer a `stat`.
pub(super) fn lifetime_of_status(inode: Inode) -> Duration {
    if inode.is_in_snapshot() && !inode.is_snapshot_root() { FOREVER } else { Duration::ZERO }
}

pub(super) fn attributes(status: &Status) -> FileAttr {
    let (kind, device) = match status.kind {
        Kind::File => (FileType::RegularFile, 0),
        Kind::Directory => (FileType::Directory, 0),
        Kind::Symlink => (FileType::Symlink, 0),
        Kind::Fifo => (FileType::NamedPipe, 0),
        Kind::CharDevice(number) => (FileType::CharDevice, number),
        Kind::BlockDevice(number) => (FileType::BlockDevice, number),
    };
    FileAttr {
        size: status.size,
        blocks: status.data_size.div_ceil(SECTOR),
        atime: status.modified,
        mtime: status.modified,
        ctime: status.modified,
        perm: status.mode,
        nlink: status.links,
        uid: status.uid,
        gid: status.gid,
        // Every device number that Linux can have fits.
        rdev: u32::try_from(device).unwrap_or(0),
        ..bare_attributes(status.inode, kind)
    }
}

/// For where the kernel looks only at the number and the kind.
pub(super) fn bare_attributes(inode: Inode, kind: FileType) -> FileAttr {
    FileAttr {
        ino: INodeNo(inode.0),
        size: 0,
        blocks: 0,
        atime: SystemTime::UNIX_EPOCH,
        mtime: SystemTime::UNIX_EPOCH,
        ctime: SystemTime::UNIX_EPOCH,
        crtime: SystemTime::UNIX_EPOCH,
        kind,
        perm: 0,
        nlink: 1,
        uid: 0,
        gid: 0,
        rdev: 0,
        blksize: PREFERRED_READ,
        flags: 0,
    }
}
