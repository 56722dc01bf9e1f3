//! This process: the machine that it runs on, its limits and its allocator.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The most that Linux lets an ordinary user put in a pipe, unless it is configured otherwise.
const WIDE_PIPE: i32 = 1 << 20;

/// Enough for many threads at the greatest depth. The hard limit can be a billion, and some programs that we
/// start close every descriptor up to the limit that they inherit.
const MAX_OPEN_FILES: u64 = 65_536;

static IS_DEDICATED: AtomicBool = AtomicBool::new(false);

/// Declares that nothing but snapkeep runs in this process. Call it before any file is opened or thread started.
///
/// The limits and the allocator are then ours to set, and there is no embedder whose locks `parking.rs` has to protect.
pub(crate) fn dedicate_process() {
    IS_DEDICATED.store(true, Ordering::Relaxed);
    raise_open_file_limit();
    fit_allocator_to_address_limit();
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
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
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
pub(crate) fn platform() -> String {
    let names = rustix::system::uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.machine().to_string_lossy())
}

/// The program that is running, even if its file has been replaced since.
pub(crate) fn own_program() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Makes buffers that are larger than any block go straight back to the system when they are freed.
///
/// Left alone, glibc raises its threshold for that to the size of each such buffer that is freed, up to 32 MiB.
/// Every thread's heap then keeps up to twice that much unused memory.
pub(crate) fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    {
        const LARGE: i32 = 6 << 20;
        // SAFETY: the calls take two integers, and touch no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
        }
    }
}

/// Has all threads allocate from one heap. Call it before any thread is started.
///
/// Where threads fill one cache in turn, each one's own heap would otherwise grow towards the size of the whole cache.
pub(crate) fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes two integers, and touches no memory of ours.
    #[expect(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Lets a pipe hold more, where that is allowed, so that bulk data takes fewer switches between processes.
pub(crate) fn widen_pipe(pipe: impl std::os::fd::AsFd) {
    let _ = nix::fcntl::fcntl(pipe, nix::fcntl::FcntlArg::F_SETPIPE_SZ(WIDE_PIPE));
}

/// A walk holds one descriptor for each level, which at full depth passes the usual soft limit.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.map(|hard| hard.min(MAX_OPEN_FILES)), maximum });
}

/// glibc reserves 64 MiB of address space for each thread that allocates. Under a limit on address space,
/// this lets those reserves take a quarter of it, and has further threads share them.
fn fit_allocator_to_address_limit() {
    #[cfg(target_env = "gnu")]
    if let Some(limit) = getrlimit(Resource::As).current {
        const ARENA: u64 = 64 << 20;
        // glibc itself makes no more than this on 128 cores.
        const MAX_ARENAS: u64 = 1024;
        let arenas = (limit / 4 / ARENA).clamp(1, MAX_ARENAS);
        // SAFETY: the call takes two integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, arenas as i32);
        }
    }
}
