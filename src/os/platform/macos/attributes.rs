//! Extended attributes and ACLs on macOS.
//!
//! An ACL is saved as its text, under a name of ours among the extended attributes. A restore names it and does not set
//! it, since an entry such as `everyone deny delete` would keep a staged file from being moved into place.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::format::Xattr;

/// The error for an extended attribute that a file does not have.
pub(crate) const NO_SUCH_XATTR: Errno = Errno::NOATTR;

/// A resource fork has no limit. A file with a larger attribute than this is named as one that cannot be read.
pub(crate) const MAX_XATTR_SIZE: usize = 512 << 10;

/// The errors of listing extended attributes that mean that there are none. The second is for FIFOs and devices.
pub(crate) const HAS_NO_XATTRS: [Errno; 2] = [Errno::NOTSUP, Errno::PERM];

const ACL_NAME: &[u8] = b"system.macos_acl";

/// From `<sys/acl.h>`, which the libc crate lacks.
const ACL_TYPE_EXTENDED: c_int = 0x100;

// SAFETY: these are the declarations of `<sys/acl.h>`, in which an ACL is an opaque pointer.
#[expect(unsafe_code)]
unsafe extern "C" {
    safe fn acl_get_fd_np(fd: c_int, acl_type: c_int) -> *mut c_void;
    fn acl_to_text(acl: *mut c_void, length: *mut isize) -> *mut c_char;
    fn acl_free(object: *mut c_void) -> c_int;
}

/// Opens a symbolic link itself, for its extended attributes. `None` for any other file, which must not be opened.
pub(crate) fn open_link(dir: BorrowedFd<'_>, name: &Path) -> io::Result<Option<OwnedFd>> {
    if FileType::from_raw_mode(fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode) != FileType::Symlink {
        return Ok(None);
    }
    let flags = OFlags::from_bits_retain(libc::O_SYMLINK as u32) | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(Some(fs::openat(dir, name, flags, Mode::empty())?))
}

/// Whether the system keeps this extended attribute for itself, so that it is neither saved nor removed.
pub(crate) fn is_systems_own_xattr(name: &[u8]) -> bool {
    matches!(name, b"com.apple.provenance" | b"com.apple.macl" | b"com.apple.rootless")
}

/// Whether to try setting or removing this extended attribute. The kernel would take an ACL or a capability from
/// Linux as mere bytes, which would pass for restored.
pub(crate) fn can_hold_xattr(name: &[u8]) -> bool {
    !name.starts_with(b"system.") && name != b"security.capability"
}

/// The file's ACL, if it has one.
pub(crate) fn separate_acl(fd: BorrowedFd<'_>) -> io::Result<Option<Xattr>> {
    let acl = acl_get_fd_np(fd.as_raw_fd(), ACL_TYPE_EXTENDED);
    if acl.is_null() {
        let cause = io::Error::last_os_error();
        let has_none = matches!(Errno::from_io_error(&cause), Some(Errno::NOENT | Errno::NOTSUP | Errno::OPNOTSUPP));
        return if has_none { Ok(None) } else { Err(cause) };
    }
    // SAFETY: the ACL is ours to free, and so is its text, which ends with a NUL. Neither is used afterwards.
    #[expect(unsafe_code)]
    let value = unsafe {
        let text = acl_to_text(acl, std::ptr::null_mut());
        let value = if text.is_null() {
            Err(io::Error::last_os_error())
        } else {
            let bytes = CStr::from_ptr(text).to_bytes().to_vec();
            acl_free(text.cast());
            Ok(bytes)
        };
        acl_free(acl);
        value
    };
    Ok(Some(Xattr { name: ACL_NAME.to_vec(), value: value? }))
}
