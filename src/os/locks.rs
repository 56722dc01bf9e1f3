//! Advisory locks: `flock` on a whole file, and the byte-range locks that SQLite uses.
//!
//! Our byte-range locks belong to the open file description (OFD), not to the process. So they conflict with the
//! POSIX locks of a program that embeds us as they do with anyone's, and never replace or release those.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;

use nix::fcntl::{FcntlArg, fcntl};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::errors::is_unlockable;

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
    let mut probe = request(lock_type(lock), bytes);
    match fcntl(fd, FcntlArg::F_OFD_GETLK(&mut probe)).map_err(io::Error::from) {
        Ok(_) => Ok(probe.l_type != libc::F_UNLCK as i16),
        Err(cause) if is_unlockable(&cause) => Ok(false),
        Err(cause) => Err(cause),
    }
}

pub(super) fn try_lock_bytes(fd: BorrowedFd<'_>, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
    match fcntl(fd, FcntlArg::F_OFD_SETLK(&request(lock_type(lock), bytes))).map_err(io::Error::from) {
        Ok(_) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
        // On a filesystem without locks, nobody else can hold one either.
        Err(cause) if is_unlockable(&cause) => Ok(true),
        Err(cause) => Err(cause),
    }
}

pub(super) fn unlock_bytes(fd: BorrowedFd<'_>, bytes: Range<i64>) -> io::Result<()> {
    match fcntl(fd, FcntlArg::F_OFD_SETLK(&request(libc::F_UNLCK, bytes))).map_err(io::Error::from) {
        Err(cause) if !is_unlockable(&cause) => Err(cause),
        _ => Ok(()),
    }
}

fn lock_type(lock: Lock) -> libc::c_int {
    match lock {
        Lock::Shared => libc::F_RDLCK,
        Lock::Exclusive => libc::F_WRLCK,
    }
}

fn request(lock_type: libc::c_int, bytes: Range<i64>) -> libc::flock {
    libc::flock {
        l_type: lock_type as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    }
}
