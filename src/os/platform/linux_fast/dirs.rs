//! Listing a directory, and reaching it or its files by a descriptor.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags};

use crate::os::listing::DirEntry;

/// How much of a listing one call fetches. It is what glibc uses, and holds about a thousand names.
const LISTING_BUFFER: usize = 32 << 10;

pub(crate) fn list(dir: BorrowedFd<'_>) -> io::Result<Vec<DirEntry>> {
    let mut buffer = vec![MaybeUninit::uninit(); LISTING_BUFFER];
    let mut entries = fs::RawDir::new(dir, &mut buffer);
    let mut listing = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        listing.extend(DirEntry::new(entry.file_name(), entry.ino(), entry.file_type())?);
    }
    Ok(listing)
}

/// A path that leads to an open file or directory, for calls that take only paths.
pub(crate) fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    Ok(Path::new("/proc/self/fd").join(fd.as_raw_fd().to_string()))
}

/// Gives the owner all access to a directory that cannot be opened, and follows no link.
pub(crate) fn give_owner_access(parent: BorrowedFd<'_>, name: &Path) -> io::Result<()> {
    // `O_PATH` needs no permission, but such a descriptor can be given a mode only through /proc.
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = fs::openat(parent, name, flags, Mode::empty())?;
    let mode = Mode::from_raw_mode(fs::fstat(&handle)?.st_mode);
    Ok(fs::chmod(path_of(handle.as_fd())?, mode | Mode::RWXU)?)
}
