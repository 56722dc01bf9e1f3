//! Listing a directory, and getting into one that is closed.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
use rustix::fs::{self, AtFlags};

use crate::os::listing::DirEntry;

pub(crate) fn list(dir: BorrowedFd<'_>) -> io::Result<Vec<DirEntry>> {
    let mut listing = Vec::new();
    // To open the directory anew would need the right to enter it, which listing does not.
    for entry in fs::Dir::new(dir.try_clone_to_owned()?)? {
        let entry = entry?;
        listing.extend(DirEntry::new(entry.file_name(), entry.ino(), entry.file_type())?);
    }
    Ok(listing)
}

/// Gives the owner all access to a directory that cannot be opened, and follows no link.
pub(crate) fn give_owner_access(parent: BorrowedFd<'_>, name: &Path) -> io::Result<()> {
    let mode = Mode::from_bits_truncate(fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
    Ok(fchmodat(parent, name, mode | Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)?)
}
