//! Having the kernel write dirty pages.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

/// Makes everything on a directory's filesystem durable, so that no file needs a flush of its own.
pub(crate) const SYNC_FILESYSTEM: Option<fn(BorrowedFd<'_>) -> io::Result<()>> = Some(syncfs);

fn syncfs(dir: BorrowedFd<'_>) -> io::Result<()> {
    Ok(rustix::fs::syncfs(dir)?)
}

pub(crate) fn start_writeback(fd: BorrowedFd<'_>, range: Range<u64>) {
    let offset = range.start as i64;
    let length = (range.end - range.start) as i64;
    // SAFETY: the call takes an open descriptor and integers, and touches no memory of ours.
    #[expect(unsafe_code)]
    unsafe {
        libc::sync_file_range(fd.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE);
    }
}

pub(crate) fn expose_mapped_writes(fd: BorrowedFd<'_>) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
    // SAFETY: the call takes an open descriptor and integers, and touches no memory of ours.
    #[expect(unsafe_code)]
    let outcome = unsafe { libc::sync_file_range(fd.as_raw_fd(), 0, 0, flags) };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn lies_on_a_disk(fd: BorrowedFd<'_>) -> bool {
    const FS_IOC_FIEMAP: u32 = 0xc020_660b;
    // A `struct fiemap` that asks about the first byte, and has room for no extent.
    let mut request: [u64; 4] = [0, 1, 0, 0];
    // SAFETY: with room for no extent, the kernel reads and writes these 32 bytes and no others.
    #[expect(unsafe_code)]
    let outcome = unsafe { libc::ioctl(fd.as_raw_fd(), FS_IOC_FIEMAP as _, request.as_mut_ptr()) };
    outcome == 0
}
