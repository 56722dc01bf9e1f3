//! Advisory locks: `flock` on a whole file, and the byte-range locks that SQLite uses.
//!
//! Our byte-range locks belong to the open file description (OFD), not to the process. So they conflict with the
//! POSIX locks of a program that embeds us as they do with anyone's, and never replace or release those.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::platform::HAS_NO_BYTE_LOCKS;

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Lock {
    Shared,
    Exclusive,
}

/// For a byte-range lock: every byte that a file has or will have.
pub(crate) const WHOLE_FILE: Range<i64> = 0..i64::MAX;

pub(super) fn try_flock(fd: BorrowedFd<'_>, lock: Lock) -> io::Result<bool> {
    let operation = match lock {
        Lock::Shared => FlockOperation::NonBlockingLockShared,
        Lock::Exclusive => FlockOperation::NonBlockingLockExclusive,
    };
    match flock(fd, operation) {
        Ok(()) => Ok(true),
        Err(Errno::WOULDBLOCK) => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

pub(super) fn is_locked_against(fd: BorrowedFd<'_>, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
    match control(fd, libc::F_OFD_GETLK, Some(lock), bytes) {
        Ok(in_the_way) => Ok(in_the_way.l_type != lock_type(None)),
        Err(cause) if has_no_locks(&cause) => Ok(false),
        Err(cause) => Err(cause),
    }
}

pub(super) fn try_lock_bytes(fd: BorrowedFd<'_>, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
    match control(fd, libc::F_OFD_SETLK, Some(lock), bytes) {
        Ok(_) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
        // On a filesystem without locks, nobody else can hold one either.
        Err(cause) if has_no_locks(&cause) => Ok(true),
        Err(cause) => Err(cause),
    }
}

pub(super) fn unlock_bytes(fd: BorrowedFd<'_>, bytes: Range<i64>) -> io::Result<()> {
    match control(fd, libc::F_OFD_SETLK, None, bytes) {
        Err(cause) if !has_no_locks(&cause) => Err(cause),
        _ => Ok(()),
    }
}

fn has_no_locks(cause: &io::Error) -> bool {
    Errno::from_io_error(cause).is_some_and(|cause| HAS_NO_BYTE_LOCKS.contains(&cause))
}

fn lock_type(lock: Option<Lock>) -> libc::c_short {
    match lock {
        Some(Lock::Shared) => libc::F_RDLCK as _,
        Some(Lock::Exclusive) => libc::F_WRLCK as _,
        None => libc::F_UNLCK as _,
    }
}

/// Returns the request as the kernel has left it.
fn control(fd: BorrowedFd<'_>, command: libc::c_int, lock: Option<Lock>, bytes: Range<i64>) -> io::Result<libc::flock> {
    let mut request = libc::flock {
        l_type: lock_type(lock),
        l_whence: libc::SEEK_SET as i16,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    };
    // SAFETY: both commands that are used here take a pointer to this structure, which outlives the call.
    #[expect(unsafe_code)]
    let outcome = unsafe { libc::fcntl(fd.as_raw_fd(), command, &raw mut request) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(request) }
}
