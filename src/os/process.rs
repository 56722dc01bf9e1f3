//! This process: the machine that it runs on, its limits and its allocator.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::platform;

static IS_DEDICATED: AtomicBool = AtomicBool::new(false);

/// Declares that nothing but snapkeep runs in this process. Call it before any file is opened or thread started.
///
/// The limits and the allocator are then ours to set, and there is no embedder whose locks `parking.rs` has to protect.
pub(crate) fn dedicate_process() {
    IS_DEDICATED.store(true, Ordering::Relaxed);
    raise_open_file_limit();
    platform::fit_allocator_to_address_limit();
}

pub(super) fn is_dedicated() -> bool {
    IS_DEDICATED.load(Ordering::Relaxed)
}

/// It changes when the process that started this one ends.
pub(crate) fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// Closes all but the standard streams, so that a process which lives on holds no lock or pipe of whoever started it.
/// Call it before any file is opened.
pub(crate) fn close_inherited_files() {
    let numbers = platform::own_descriptors().unwrap_or_default();
    for number in numbers.into_iter().filter(|number| *number > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns these descriptors. That of the listing is closed already.
        #[expect(unsafe_code)]
        unsafe {
            libc::close(number);
        }
    }
}

/// Lets all other work go first. It cannot be taken back.
pub(crate) fn lower_priority() {
    const LOWEST: i32 = 19;
    let _ = rustix::process::setpriority_process(None, LOWEST);
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The system and the architecture, as `uname -sm` prints them.
pub(crate) fn system_and_architecture() -> String {
    let names = rustix::system::uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.machine().to_string_lossy())
}

/// Whether this process was started with the signal ignored, as `nohup` does it.
pub(crate) fn ignores_signal(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: without a new action the call only writes the present one, and zeroes are a valid action too.
    #[expect(unsafe_code)]
    let action = unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}

/// A walk holds one descriptor for each level, which at full depth passes the usual soft limit.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let current = maximum.unwrap_or(u64::MAX).min(platform::MAX_OPEN_FILES);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(current), maximum });
}
