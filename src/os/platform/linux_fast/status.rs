//! A file's status, by `statx`.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, StatxAttributes, StatxFlags};

use crate::format::{Time, device_number};
use crate::os::stat::{FileType, Freshness, OtherTimes, STAT_BLOCK, Stat};

const NO_FOLLOWING: AtFlags = AtFlags::SYMLINK_NOFOLLOW.union(AtFlags::EMPTY_PATH).union(AtFlags::NO_AUTOMOUNT);

/// The empty name stands for `fd` itself.
pub(crate) fn status(fd: BorrowedFd<'_>, name: &Path, freshness: Freshness) -> io::Result<(Stat, OtherTimes)> {
    let caching = match freshness {
        Freshness::Usual => AtFlags::empty(),
        Freshness::Asked => AtFlags::STATX_FORCE_SYNC,
        Freshness::Cached => AtFlags::STATX_DONT_SYNC,
    };
    with_flags(fd, name, NO_FOLLOWING | caching)
}

/// The cached status of the file that a link points to.
pub(super) fn status_through_link(link: &Path) -> io::Result<Stat> {
    Ok(with_flags(fs::CWD, link, AtFlags::STATX_DONT_SYNC)?.0)
}

/// The device that `name` is on. The kernel answers by itself, even if that filesystem is dead or closed to us.
pub(crate) fn device_of(fd: BorrowedFd<'_>, name: &Path) -> io::Result<u64> {
    let raw = fs::statx(fd, name, NO_FOLLOWING | AtFlags::STATX_DONT_SYNC, StatxFlags::empty())?;
    Ok(fs::makedev(raw.stx_dev_major, raw.stx_dev_minor))
}

fn with_flags(fd: BorrowedFd<'_>, name: &Path, flags: AtFlags) -> io::Result<(Stat, OtherTimes)> {
    let raw = fs::statx(fd, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
    let file_type = FileType::of_mode(raw.stx_mode.into());
    let time = |time: fs::StatxTimestamp| Time { seconds: time.tv_sec, nanos: time.tv_nsec };
    let knows_birth = raw.stx_mask & StatxFlags::BTIME.bits() != 0;
    let born = if knows_birth { Some(time(raw.stx_btime)) } else { None };
    let others = OtherTimes { accessed: time(raw.stx_atime), born };
    let stat = Stat {
        file_type,
        mode: raw.stx_mode & 0o7777,
        uid: raw.stx_uid,
        gid: raw.stx_gid,
        size: match file_type {
            FileType::CharDevice | FileType::BlockDevice => device_number(raw.stx_rdev_major, raw.stx_rdev_minor),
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
