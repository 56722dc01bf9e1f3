//! Telling the filesystems of macOS apart.

use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{self, Mode, OFlags};

use super::libproc::text_of;
use crate::os::filesystem::Filesystem;

/// The filesystem of an open file.
pub(crate) fn filesystem_of(fd: BorrowedFd<'_>, _device: u64) -> Filesystem {
    let Ok(facts) = fs::fstatfs(fd) else { return Filesystem::Network { has_change_times: false } };
    match &text_of(&facts.f_fstypename)[..] {
        b"apfs" => Filesystem::Disk,
        b"msdos" | b"exfat" => Filesystem::Fat,
        b"nfs" => Filesystem::Network { has_change_times: true },
        // HFS+ is among these, as it counts whole seconds.
        _ if facts.f_flags & libc::MNT_LOCAL as u32 != 0 => Filesystem::Fuse,
        _ => Filesystem::Network { has_change_times: false },
    }
}

/// A filesystem that lacks `RENAME_EXCL` refuses the flag.
pub(crate) fn may_replace_in_spite_of_flag(_fd: BorrowedFd<'_>) -> bool {
    false
}

/// What the mount at `name` gives as its source.
pub(crate) fn source_of_mount(parent: BorrowedFd<'_>, name: &Path, _device: u64) -> Option<String> {
    let mount = fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()).ok()?;
    String::from_utf8(text_of(&fs::fstatfs(mount).ok()?.f_mntfromname)).ok()
}
