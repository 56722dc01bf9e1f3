//! This process and its neighbours, as far as files are concerned.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::FileId;
use crate::base::text::escape;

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

/// glibc reserves 64 MiB of address space for each thread that allocates. Under a limit on address space,
/// this lets those reserves take a quarter of it, and has further threads share them.
pub(crate) fn fit_allocator_to_address_limit() {
    #[cfg(target_env = "gnu")]
    if let Some(limit) = getrlimit(Resource::As).current {
        const ARENA: u64 = 64 << 20;
        let arenas = (limit / 4 / ARENA).clamp(1, 1024);
        // SAFETY: the call takes two integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, arenas as i32);
        }
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten()
}

/// The identities of the files that a process has open, as far as we may see them.
fn open_files(process: &Path) -> impl Iterator<Item = FileId> + use<> {
    entries(&process.join("fd"))
        .filter_map(|fd| std::fs::metadata(fd.path()).ok())
        .map(|file| FileId { device: file.dev(), inode: file.ino() })
}

/// The inode numbers of the files that the processes we can see have mapped in a way that can change them.
/// A stacked filesystem shows the device beneath it there, so devices are not told apart.
pub(crate) fn mapped_for_writing() -> HashSet<u64> {
    let mut inodes = HashSet::new();
    for process in entries("/proc".as_ref()) {
        if !process.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit) {
            continue;
        }
        let maps = std::fs::read(process.path().join("maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&maps).lines() {
            // The addresses, the permissions, an offset, the device and the inode.
            let fields: Vec<&str> = line.split_ascii_whitespace().take(5).collect();
            if let [_, permissions, _, _, inode] = fields[..]
                && permissions.contains('w')
                && permissions.contains('s')
                && let Ok(inode) = inode.parse()
            {
                inodes.insert(inode);
            }
        }
    }
    inodes
}

/// The other processes that we can see holding any of these files open, each as "name (pid 7)".
pub(crate) fn holders_of(identities: &[FileId]) -> Vec<(FileId, String)> {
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
