//! The calls on files that Linux has in a form of its own.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, FallocateFlags, OFlags, SeekFrom};
use rustix::io::Errno;

use crate::format::Xattr;
use crate::os::filesystem::Space;

/// Has reading leave the access time alone.
pub(crate) const PRESERVE_ATIME: OFlags = OFlags::NOATIME;

/// The error for an extended attribute that a file does not have.
pub(crate) const NO_SUCH_XATTR: Errno = Errno::NODATA;

/// The largest value of an extended attribute, and the longest list of their names.
pub(crate) const MAX_XATTR_SIZE: usize = 64 << 10;

/// The errors of listing extended attributes that mean that there are none. A sandbox without /proc offers no way to
/// those of a link.
pub(crate) const HAS_NO_XATTRS: [Errno; 2] = [Errno::NOTSUP, Errno::NOENT];

/// The errors of a byte-range lock that mean that the filesystem has no such locks.
pub(crate) const HAS_NO_BYTE_LOCKS: [Errno; 5] = [Errno::BADF, Errno::NOLCK, Errno::NOTSUP, Errno::NOSYS, Errno::INVAL];

/// Makes a file durable, and with it all that was flushed to its drive before.
pub(crate) fn sync(fd: BorrowedFd<'_>) -> io::Result<()> {
    Ok(rustix::io::retry_on_intr(|| fs::fsync(fd))?)
}

/// Has the filesystem set aside blocks for the first `size` bytes, without making the file longer.
pub(crate) fn hold_blocks(fd: BorrowedFd<'_>, size: u64) -> io::Result<()> {
    Ok(fs::fallocate(fd, FallocateFlags::KEEP_SIZE, 0, size)?)
}

/// Where the first data at or after `offset` lies.
pub(crate) fn seek_data(fd: BorrowedFd<'_>, offset: u64) -> Result<u64, Errno> {
    fs::seek(fd, SeekFrom::Data(offset))
}

pub(crate) fn space(fd: BorrowedFd<'_>) -> io::Result<Space> {
    let counts = fs::fstatvfs(fd)?;
    let bytes = |blocks: u64| blocks.saturating_mul(counts.f_frsize);
    Ok(Space { total: bytes(counts.f_blocks), free: bytes(counts.f_bavail) })
}

/// The error of a failed open or listing, with what the user can do about it.
pub(crate) fn explain_refusal(cause: io::Error) -> io::Error {
    cause
}

/// A symbolic link cannot be opened for its extended attributes.
pub(crate) fn open_link(_dir: BorrowedFd<'_>, _name: &Path) -> io::Result<Option<OwnedFd>> {
    Ok(None)
}

/// Whether the system keeps this extended attribute for itself, so that it is neither saved nor removed.
pub(crate) fn is_systems_own_xattr(_name: &[u8]) -> bool {
    false
}

/// Whether to try setting or removing this extended attribute. The kernel itself refuses one that means nothing here.
pub(crate) fn can_hold_xattr(_name: &[u8]) -> bool {
    true
}

/// An ACL is among the extended attributes already.
pub(crate) fn separate_acl(_fd: BorrowedFd<'_>) -> io::Result<Option<Xattr>> {
    Ok(None)
}

/// `fstat` does not tell it.
#[cfg(feature = "portable")]
pub(crate) fn birth_time(_status: &fs::Stat) -> Option<crate::format::Time> {
    None
}
