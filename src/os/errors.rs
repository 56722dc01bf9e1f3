//! What the error of a call means. A file that is gone, or a feature that a filesystem lacks, must be told from a
//! disk that has failed, because only the last should stop the work.

use std::io;

use rustix::io::Errno;

use crate::base::text::binary_size;

/// Whether the system or the filesystem has no such call. The first two are one number on Linux, but not everywhere.
pub(super) fn lacks_call(cause: Errno) -> bool {
    [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS].contains(&cause)
}

/// Whether a call failed because the filesystem has no such feature, or none for this user or this value.
pub(crate) fn is_unsupported(cause: &io::Error) -> bool {
    let Some(cause) = Errno::from_io_error(cause) else { return false };
    lacks_call(cause)
        || matches!(
            cause,
            Errno::PERM
                | Errno::ACCESS
                | Errno::INVAL
                | Errno::RANGE
                | Errno::TOOBIG
                | Errno::OVERFLOW
                | Errno::MLINK
                | Errno::XDEV
        )
}

/// Whether a call on one name in an open directory failed because nothing there can have that name.
pub(crate) fn is_bad_name(cause: &io::Error) -> bool {
    // exfat-fuse answers `a:b` with ENOENT, and sshfs a name that is too long with EBADMSG.
    matches!(
        Errno::from_io_error(cause),
        Some(Errno::NAMETOOLONG | Errno::ILSEQ | Errno::INVAL | Errno::NOENT | Errno::BADMSG)
    )
}

/// Whether a path failed because it, or a directory on the way, is missing or is no longer that kind of thing.
pub(crate) fn is_gone(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::NotFound
        || matches!(Errno::from_io_error(cause), Some(Errno::NOTDIR | Errno::LOOP | Errno::NXIO | Errno::STALE))
}

/// `None` if the call failed as [`is_gone`] describes.
pub(crate) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if is_gone(&cause) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether `flock` failed because the filesystem has no such locks.
pub(crate) fn is_unlockable(cause: &io::Error) -> bool {
    let Some(cause) = Errno::from_io_error(cause) else { return false };
    lacks_call(cause) || matches!(cause, Errno::BADF | Errno::NOLCK | Errno::INVAL)
}

pub(crate) fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {}", binary_size(limit)))
}
