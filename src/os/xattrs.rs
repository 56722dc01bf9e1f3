//! The calls on a file's extended attributes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use super::platform::{self, HAS_NO_XATTRS, MAX_XATTR_SIZE, NO_SUCH_XATTR};
use crate::format::Xattr;

/// Room for most lists and values.
const USUAL_SIZE: usize = 256;

/// The way to one file's extended attributes.
pub(super) enum Xattrs<'a> {
    OfFile(BorrowedFd<'a>),
    OfLink(OwnedFd),
    /// No link is followed at its end.
    AtPath(PathBuf),
}

impl Xattrs<'_> {
    /// Those of a link or a special file, which must not be opened as others are.
    pub fn of_name(dir: BorrowedFd<'_>, name: &Path) -> io::Result<Self> {
        Ok(match platform::open_link(dir, name)? {
            Some(link) => Self::OfLink(link),
            None => Self::AtPath(platform::path_of(dir)?.join(name)),
        })
    }

    /// All of them, sorted by name.
    pub fn read(&self) -> io::Result<Vec<Xattr>> {
        let names = match read_sized(|buffer| self.list(buffer)) {
            Err(cause) if HAS_NO_XATTRS.contains(&cause) => Vec::new(),
            other => other?,
        };
        let mut xattrs = Vec::new();
        for name in names.split(|byte| *byte == 0) {
            if name.is_empty() || platform::is_systems_own_xattr(name) {
                continue;
            }
            match read_sized(|buffer| self.get(name, buffer)) {
                // It has been removed since it was listed.
                Err(NO_SUCH_XATTR) => {}
                value => xattrs.push(Xattr { name: name.to_vec(), value: value? }),
            }
        }
        match self {
            Self::OfFile(fd) => xattrs.extend(platform::separate_acl(*fd)?),
            Self::OfLink(link) => xattrs.extend(platform::separate_acl(link.as_fd())?),
            Self::AtPath(_) => {}
        }
        xattrs.sort();
        xattrs.dedup_by(|a, b| a.name == b.name);
        Ok(xattrs)
    }

    pub fn set(&self, Xattr { name, value }: &Xattr) -> rustix::io::Result<()> {
        let outcome = match self {
            _ if !platform::can_hold_xattr(name) => Err(Errno::NOTSUP),
            Self::OfFile(fd) => fs::fsetxattr(fd, &name[..], value, XattrFlags::empty()),
            Self::OfLink(link) => fs::fsetxattr(link, &name[..], value, XattrFlags::empty()),
            Self::AtPath(path) => fs::lsetxattr(path, &name[..], value, XattrFlags::empty()),
        };
        match outcome {
            // ext4 says that the disk is full when a file's attributes outgrow their one block. Systems also differ in
            // how long a name may be.
            Err(Errno::NOSPC | Errno::NAMETOOLONG) => Err(Errno::TOOBIG),
            outcome => outcome,
        }
    }

    pub fn remove(&self, name: &[u8]) -> rustix::io::Result<()> {
        match self {
            _ if !platform::can_hold_xattr(name) => Err(Errno::NOTSUP),
            Self::OfFile(fd) => fs::fremovexattr(fd, name),
            Self::OfLink(link) => fs::fremovexattr(link, name),
            Self::AtPath(path) => fs::lremovexattr(path, name),
        }
    }

    fn list(&self, buffer: &mut [u8]) -> rustix::io::Result<usize> {
        match self {
            Self::OfFile(fd) => fs::flistxattr(fd, buffer),
            Self::OfLink(link) => fs::flistxattr(link, buffer),
            Self::AtPath(path) => fs::llistxattr(path, buffer),
        }
    }

    fn get(&self, name: &[u8], buffer: &mut [u8]) -> rustix::io::Result<usize> {
        match self {
            Self::OfFile(fd) => fs::fgetxattr(fd, name, buffer),
            Self::OfLink(link) => fs::fgetxattr(link, name, buffer),
            Self::AtPath(path) => fs::lgetxattr(path, name, buffer),
        }
    }
}

/// Makes a call with room for the usual answer, and if need be again with room for the largest.
///
/// An answer that fills its room is not believed, since a resource fork is cut short without an error.
fn read_sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let mut usual = [0; USUAL_SIZE];
    match call(&mut usual) {
        Ok(USUAL_SIZE) | Err(Errno::RANGE) => {}
        size => return Ok(usual[..size?].to_vec()),
    }
    let mut largest = vec![0; MAX_XATTR_SIZE + 1];
    match call(&mut largest)? {
        size if size > MAX_XATTR_SIZE => Err(Errno::RANGE),
        size => Ok(largest[..size].to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_the_system_cuts_short_is_read_whole_or_not_at_all() {
        let cutting_short = |length: usize| read_sized(|buffer| Ok(length.min(buffer.len()))).map(|value| value.len());
        for length in [0, USUAL_SIZE - 1, USUAL_SIZE, USUAL_SIZE + 1, MAX_XATTR_SIZE] {
            assert_eq!(cutting_short(length), Ok(length));
        }
        assert_eq!(cutting_short(MAX_XATTR_SIZE + 1), Err(Errno::RANGE));
    }
}
