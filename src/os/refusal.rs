//! Telling a filesystem that cannot hold something from one that has failed.

use std::io;

use rustix::io::Errno;

/// Whether a call failed because the filesystem has no such feature, or none for this user or this value.
pub(crate) fn is_unsupported(cause: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(cause),
        Some(
            Errno::PERM
                | Errno::ACCESS
                | Errno::NOTSUP
                | Errno::NOSYS
                | Errno::INVAL
                | Errno::RANGE
                | Errno::TOOBIG
                | Errno::OVERFLOW
                | Errno::MLINK
                | Errno::XDEV
        )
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
