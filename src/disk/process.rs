//! This process and its neighbours, as far as files are concerned.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::text::escape;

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

/// Once a buffer of up to 32 MiB has been freed, glibc takes the next of that size from a thread's heap, and keeps
/// twice as much when it is freed. This has buffers larger than any block go straight back to the system.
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

/// Lets a pipe hold more, where that is allowed, so that bulk data takes fewer switches between processes.
pub(crate) fn widen_pipe(pipe: impl std::os::fd::AsFd) {
    let _ = nix::fcntl::fcntl(pipe, nix::fcntl::FcntlArg::F_SETPIPE_SZ(1 << 20));
}

/// A walk holds one descriptor for each level, which at full depth passes the usual soft limit.
pub(crate) fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.map(|hard| hard.min(65_536)), maximum });
}

fn entries(dir: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten()
}

/// The identities of the files that a process has open, as far as we may see them.
fn open_files(process: &Path) -> impl Iterator<Item = (u64, u64)> + use<> {
    entries(&process.join("fd")).filter_map(|fd| std::fs::metadata(fd.path()).ok()).map(|file| (file.dev(), file.ino()))
}

pub(crate) fn own_descriptors_of(identity: (u64, u64)) -> usize {
    open_files("/proc/self".as_ref()).filter(|open| *open == identity).count()
}

/// The other processes that we can see holding any of these files open, each as "name (pid 7)".
pub(crate) fn holders_of(identities: &[(u64, u64)]) -> Vec<((u64, u64), String)> {
    let mut holders = Vec::new();
    for process in entries("/proc".as_ref()) {
        let pid = process.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        let Some(pid) = pid.filter(|pid| *pid != std::process::id()) else { continue };
        for identity in open_files(&process.path()).filter(|identity| identities.contains(identity)) {
            let name = std::fs::read(process.path().join("comm")).unwrap_or_default();
            holders.push((identity, format!("{} (pid {pid})", escape(name.trim_ascii()))));
        }
    }
    holders
}
