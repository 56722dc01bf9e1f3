//! Which processes have which files open or mapped, as far as /proc lets us see.
//!
//! In a process that embeds the library, our descriptors are told from the embedder's by their flags. Unlike an entry
//! in a list, those are there from the instant of the open, so a call on another thread never passes for the embedder.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use rustix::fs::OFlags;

use super::process::is_dedicated;
use super::stat::{FileId, Stat};
use crate::base::text::escape;
use crate::base::threads::lock;

/// We open every file in a root with both of these. SQLite and the usual file libraries do not.
pub(super) const OWN_FLAGS: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK);

/// What marks a descriptor that is only waiting to be closed. Nobody opens a database in order to append to it.
pub(super) const PARKED_FLAGS: OFlags = OFlags::APPEND.union(OFlags::NONBLOCK);

/// A list of the embedder's files is used for this many times as long as it took to make. So making them takes a
/// fiftieth of one thread at most, even in a server with thousands of sockets.
const LIST_LIFETIME_FACTOR: u32 = 50;

static EMBEDDER_FILES: Mutex<Option<EmbedderFiles>> = Mutex::new(None);

/// The regular files that the embedder had open at one time.
struct EmbedderFiles {
    identities: HashSet<FileId>,
    expires: Instant,
}

impl EmbedderFiles {
    fn list() -> Self {
        let began = Instant::now();
        let process = Path::new("/proc/self");
        let mut identities = HashSet::new();
        for fd in entries(&process.join("fd")) {
            if let Ok(stat) = Stat::cached_through_link(&fd.path())
                && stat.is_file()
                && is_holding(process, &fd, stat.identity(), true)
            {
                identities.insert(stat.identity());
            }
        }
        Self { identities, expires: Instant::now() + began.elapsed() * LIST_LIFETIME_FACTOR }
    }
}

/// Whether the embedder has the file open. This looks at all its descriptors.
pub(super) fn embedder_has_open(identity: FileId) -> bool {
    let mut known = lock(&EMBEDDER_FILES);
    known.insert(EmbedderFiles::list()).identities.contains(&identity)
}

/// As [`embedder_has_open`], but cheap enough to ask of every file, because the answer may be a moment old.
pub(super) fn embedder_had_open_lately(identity: FileId) -> bool {
    let mut known = lock(&EMBEDDER_FILES);
    match &*known {
        Some(files) if Instant::now() < files.expires => files.identities.contains(&identity),
        _ => known.insert(EmbedderFiles::list()).identities.contains(&identity),
    }
}

/// The processes that we can see holding any of these files open, each as "name (pid 7)".
/// This process is among them if the embedder holds one.
pub(crate) fn holders_of(identities: &[FileId]) -> Vec<(FileId, String)> {
    // If /proc belongs to another namespace, it knows us by another number than `getpid` gives.
    let own_name = std::fs::read_link("/proc/self").unwrap_or_default();
    let mut holders = Vec::new();
    for process in processes() {
        let is_this_process = process.file_name() == own_name.as_os_str();
        if is_this_process && is_dedicated() {
            continue;
        }
        let path = process.path();
        for fd in entries(&path.join("fd")) {
            if let Some(identity) = identity_of(&fd)
                && identities.contains(&identity)
                && is_holding(&path, &fd, identity, is_this_process)
            {
                let name = std::fs::read(path.join("comm")).unwrap_or_default();
                let holder = format!("{} (pid {})", escape(name.trim_ascii()), process.file_name().display());
                tracing::debug!(inode = identity.inode, "a file is open in {holder}");
                holders.push((identity, holder));
            }
        }
    }
    holders
}

/// The inode numbers of the files that the processes we can see, this one too, have mapped in a way that can change
/// them. On a stacked filesystem, /proc gives the device beneath it, so devices are not told apart.
pub(crate) fn mapped_for_writing() -> HashSet<u64> {
    let mut inodes = HashSet::new();
    for process in processes() {
        let maps = std::fs::read(process.path().join("maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&maps).lines() {
            let fields: Vec<&str> = line.split_ascii_whitespace().take(5).collect();
            if let [_addresses, permissions, _offset, _device, inode] = fields[..]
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

/// Whether a descriptor of the file `identity` is a program's own, and not one that the library has inside it.
fn is_holding(process: &Path, fd: &DirEntry, identity: FileId, is_this_process: bool) -> bool {
    if let Some(flags) = flags_of(process, fd) {
        let is_own = flags.contains(OWN_FLAGS);
        let is_read_only = !flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        let is_parked = flags.contains(PARKED_FLAGS) && (is_own || is_read_only);
        if is_parked || (is_own && is_this_process) {
            return false;
        }
    }
    // Another call may have closed the descriptor meanwhile, and then the flags were missing or another file's.
    !is_this_process || identity_of(fd) == Some(identity)
}

fn flags_of(process: &Path, fd: &DirEntry) -> Option<OFlags> {
    let info = std::fs::read_to_string(process.join("fdinfo").join(fd.file_name())).ok()?;
    let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
    u32::from_str_radix(octal.trim(), 8).ok().map(OFlags::from_bits_retain)
}

/// The file that an entry of `/proc/PID/fd` stands for.
fn identity_of(fd: &DirEntry) -> Option<FileId> {
    Stat::cached_through_link(&fd.path()).ok().map(|stat| stat.identity())
}

pub(super) fn processes() -> impl Iterator<Item = DirEntry> {
    entries(Path::new("/proc")).filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
}

/// What cannot be read is passed over: a process may end at any time, and most are closed to other users.
fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten()
}
