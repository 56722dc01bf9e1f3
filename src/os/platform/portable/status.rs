//! A file's status, by `fstat` and `fstatat`. They leave no choice about the kernel's cache.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags};

use crate::format::{Time, device_number};
use crate::os::platform::birth_time;
use crate::os::stat::{FileType, Freshness, OtherTimes, STAT_BLOCK, Stat};

/// The empty name stands for `fd` itself.
pub(crate) fn status(fd: BorrowedFd<'_>, name: &Path, _freshness: Freshness) -> io::Result<(Stat, OtherTimes)> {
    let (mut stat, times) = convert(&raw_status(fd, name)?);
    if stat.is_dir() {
        // A mount shows only as a change of device, so a bind mount within one filesystem is not seen.
        let is_fd_itself = name.as_os_str().is_empty() || name == Path::new(".");
        let parent = raw_status(fd, Path::new(if is_fd_itself { ".." } else { "" }));
        stat.mount = parent.is_ok_and(|parent| convert(&parent).0.device != stat.device);
    }
    Ok((stat, times))
}

/// The device that `name` is on.
pub(crate) fn device_of(fd: BorrowedFd<'_>, name: &Path) -> io::Result<u64> {
    Ok(convert(&raw_status(fd, name)?).0.device)
}

fn raw_status(fd: BorrowedFd<'_>, name: &Path) -> rustix::io::Result<fs::Stat> {
    if name.as_os_str().is_empty() { fs::fstat(fd) } else { fs::statat(fd, name, AtFlags::SYMLINK_NOFOLLOW) }
}

#[allow(clippy::unnecessary_cast, reason = "the types of the fields differ from system to system")]
fn convert(raw: &fs::Stat) -> (Stat, OtherTimes) {
    let file_type = FileType::of_mode(raw.st_mode);
    let stat = Stat {
        file_type,
        mode: raw.st_mode as u16 & 0o7777,
        uid: raw.st_uid,
        gid: raw.st_gid,
        size: match file_type {
            FileType::CharDevice | FileType::BlockDevice => {
                device_number(fs::major(raw.st_rdev), fs::minor(raw.st_rdev))
            }
            _ => raw.st_size as u64,
        },
        mtime: Time { seconds: raw.st_mtime as i64, nanos: raw.st_mtime_nsec as u32 },
        ctime: Time { seconds: raw.st_ctime as i64, nanos: raw.st_ctime_nsec as u32 },
        device: raw.st_dev as u64,
        inode: raw.st_ino,
        linked: raw.st_nlink > 1 && file_type != FileType::Dir,
        sparse: (raw.st_blocks as u64).saturating_mul(STAT_BLOCK) < raw.st_size as u64,
        mount: false,
    };
    let accessed = Time { seconds: raw.st_atime as i64, nanos: raw.st_atime_nsec as u32 };
    (stat, OtherTimes { accessed, born: birth_time(raw) })
}
