//! A process's limits and surroundings on Linux.

use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, fcntl};

/// Enough for many threads at the greatest depth. The hard limit can be a billion, and some programs that we
/// start close every descriptor up to the limit that they inherit.
pub(crate) const MAX_OPEN_FILES: u64 = 65_536;

/// Where a scheduled job looks for programs, if not where its scheduler has it look.
pub(crate) const PATH_OF_JOBS: Option<&str> = None;

/// The most that an ordinary user may put in a pipe, unless the kernel is configured otherwise.
const WIDE_PIPE: i32 = 1 << 20;

/// Lets a pipe hold more, where that is allowed, so that bulk data takes fewer switches between processes.
pub(crate) fn widen_pipe(pipe: impl AsFd) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(WIDE_PIPE));
}

/// The program that shows a file on the user's desktop, if there is a desktop.
pub(crate) fn desktop_opener() -> Option<&'static str> {
    std::env::var_os("DISPLAY").or(std::env::var_os("WAYLAND_DISPLAY"))?;
    Some("xdg-open")
}
