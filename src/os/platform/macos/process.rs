//! A process's limits and surroundings on macOS. Its allocator and its pipes cannot be tuned.

use std::os::fd::AsFd;

/// `OPEN_MAX`. `setrlimit` may refuse more, although the hard limit is shown as none.
pub(crate) const MAX_OPEN_FILES: u64 = 10_240;

/// Where a scheduled job looks for programs. Nobody can install one, such as rclone, where launchd has it look.
pub(crate) const PATH_OF_JOBS: Option<&str> = Some("/usr/bin:/bin:/usr/sbin:/sbin:/opt/homebrew/bin:/usr/local/bin");

pub(crate) fn return_large_buffers() {}

pub(crate) fn share_one_heap() {}

pub(crate) fn fit_allocator_to_address_limit() {}

pub(crate) fn widen_pipe(_pipe: impl AsFd) {}

/// The program that shows a file on the user's desktop, if there is a desktop.
pub(crate) fn desktop_opener() -> Option<&'static str> {
    if std::env::var_os("SSH_CONNECTION").is_some() { None } else { Some("open") }
}

/// The same for two processes if they run on one kernel.
pub(crate) fn boot_id() -> Option<String> {
    let mut uuid = [0_u8; 64];
    let mut size = uuid.len();
    // SAFETY: the name ends with a NUL, and the kernel writes at most `size` bytes.
    #[expect(unsafe_code)]
    let outcome = unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, uuid.as_mut_ptr().cast(), &raw mut size, std::ptr::null_mut(), 0)
    };
    if outcome == 0 { String::from_utf8(uuid[..size].to_vec()).ok() } else { None }
}
