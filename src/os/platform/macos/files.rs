//! The calls on files that macOS has in a form of its own.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::fs::{self, OFlags};
use rustix::io::{Errno, retry_on_intr};

use crate::format::Time;
use crate::os::filesystem::Space;
use crate::os::stat::STAT_BLOCK;

/// There is no such flag.
pub(crate) const PRESERVE_ATIME: OFlags = OFlags::empty();

/// The errors of a byte-range lock that mean that the filesystem has no such locks. `EINVAL` is not among them: it would
/// mean that the kernel has not understood us, while SQLite's locks work.
pub(crate) const HAS_NO_BYTE_LOCKS: [Errno; 3] = [Errno::NOLCK, Errno::NOTSUP, Errno::OPNOTSUPP];

/// Makes a file durable, and with it all that was flushed to its drive before. `fsync` leaves it in the drive's cache.
pub(crate) fn sync(fd: BorrowedFd<'_>) -> io::Result<()> {
    match retry_on_intr(|| fs::fcntl_fullfsync(fd)) {
        // A network filesystem has no drive to ask. Its server answers `fsync`.
        Err(Errno::NOTSUP | Errno::OPNOTSUPP | Errno::NOTTY | Errno::INVAL) => Ok(retry_on_intr(|| fs::fsync(fd))?),
        outcome => Ok(outcome?),
    }
}

/// Has the filesystem set aside blocks for the first `size` bytes, without making the file longer.
pub(crate) fn hold_blocks(fd: BorrowedFd<'_>, size: u64) -> io::Result<()> {
    // The call adds to the blocks that the file has.
    let held = fs::fstat(fd)?.st_blocks as u64 * STAT_BLOCK;
    if held >= size {
        return Ok(());
    }
    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL | libc::F_ALLOCATEPERSIST,
        fst_posmode: libc::F_PEOFPOSMODE,
        fst_offset: 0,
        fst_length: (size - held) as i64,
        fst_bytesalloc: 0,
    };
    // SAFETY: the command takes a pointer to this structure, which outlives the call.
    #[expect(unsafe_code)]
    let outcome = unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The question is not asked, so holes are read as zeros. macOS is known to skip the data that `offset` lies in, and APFS
/// has reported holes where data was.
pub(crate) fn seek_data(_fd: BorrowedFd<'_>, _offset: u64) -> Result<u64, Errno> {
    Err(Errno::NOTSUP)
}

/// `fstatvfs` would cut the counts to 32 bits.
pub(crate) fn space(fd: BorrowedFd<'_>) -> io::Result<Space> {
    let counts = fs::fstatfs(fd)?;
    let bytes = |blocks: u64| blocks.saturating_mul(counts.f_bsize.into());
    Ok(Space { total: bytes(counts.f_blocks), free: bytes(counts.f_bavail) })
}

/// A path that leads to an open file or directory, for calls that take only paths.
pub(crate) fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(fs::getpath(fd)?.into_bytes()).into())
}

/// The error of a failed open or listing, with what the user can do about it. A mode refuses with `EACCES`, and the
/// protection of folders such as Documents with `EPERM`, even to root.
pub(crate) fn explain_refusal(cause: io::Error) -> io::Error {
    if Errno::from_io_error(&cause) != Some(Errno::PERM) {
        return cause;
    }
    let advice = "macOS does not permit it; give snapkeep, or the terminal that runs it, Full Disk Access \
                  in System Settings, under Privacy & Security";
    io::Error::new(io::ErrorKind::PermissionDenied, advice)
}

pub(crate) fn birth_time(status: &fs::Stat) -> Option<Time> {
    Some(Time { seconds: status.st_birthtime, nanos: status.st_birthtime_nsec as u32 })
}
