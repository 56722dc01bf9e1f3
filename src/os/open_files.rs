//! Which processes have which files open, leaving out the descriptors that the library has inside another program.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;
use std::time::Instant;

use rustix::fs::OFlags;

use super::flags::PARKED_FLAGS;
use super::platform::{self, VISIBLE_OWN_FLAGS};
use super::process::is_dedicated;
use super::sightings::{OpenFile, show_process};
use super::stat::FileId;
use crate::base::threads::lock;

/// A list of the embedder's files is used for this many times as long as it took to make. So making them takes a
/// fiftieth of one thread at most, even in a server with thousands of sockets.
const LIST_LIFETIME_FACTOR: u32 = 50;

static EMBEDDER_FILES: Mutex<Option<EmbedderFiles>> = Mutex::new(None);

/// The regular files that the embedder had open at one time.
struct EmbedderFiles {
    /// `None` if they could not be listed.
    identities: Option<HashSet<FileId>>,
    expires: Instant,
}

impl EmbedderFiles {
    fn list() -> Self {
        let began = Instant::now();
        let identities = embedder_files().ok();
        Self { identities, expires: Instant::now() + began.elapsed() * LIST_LIFETIME_FACTOR }
    }

    fn may_include(&self, identity: FileId) -> bool {
        self.identities.as_ref().is_none_or(|identities| identities.contains(&identity))
    }
}

fn embedder_files() -> io::Result<HashSet<FileId>> {
    let files = platform::own_open_files()?.into_iter().filter(|file| !is_own(file) && !is_parked(file));
    Ok(files.map(|file| file.identity).collect())
}

/// Whether the embedder has the file open. This looks at all its descriptors.
pub(super) fn embedder_has_open(identity: FileId) -> bool {
    lock(&EMBEDDER_FILES).insert(EmbedderFiles::list()).may_include(identity)
}

/// As [`embedder_has_open`], but cheap enough to ask of every file, because the answer may be a moment old.
pub(super) fn embedder_had_open_lately(identity: FileId) -> bool {
    let mut known = lock(&EMBEDDER_FILES);
    match &*known {
        Some(files) if Instant::now() < files.expires => files.may_include(identity),
        _ => known.insert(EmbedderFiles::list()).may_include(identity),
    }
}

/// The processes that we can see holding any of these files open, each as "name (pid 7)".
/// This process is among them if the embedder holds one.
pub(crate) fn holders_of(identities: &[FileId]) -> io::Result<Vec<(FileId, String)>> {
    let mut holders = Vec::new();
    for (file, process) in platform::open_elsewhere(identities)? {
        if !is_parked(&file) {
            holders.push((file.identity, process));
        }
    }
    if !is_dedicated() {
        for identity in embedder_files()?.into_iter().filter(|identity| identities.contains(identity)) {
            holders.push((identity, show_process(b"this program", rustix::process::getpid().as_raw_pid())));
        }
    }
    for (identity, holder) in &holders {
        tracing::debug!(inode = identity.inode, "a file is open in {holder}");
    }
    Ok(holders)
}

fn is_own(file: &OpenFile) -> bool {
    file.flags.is_some_and(|flags| flags.contains(VISIBLE_OWN_FLAGS))
}

/// Whether the library, in whatever process, only waits to close it.
fn is_parked(file: &OpenFile) -> bool {
    let Some(flags) = file.flags else { return false };
    let is_read_only = !flags.intersects(OFlags::WRONLY | OFlags::RDWR);
    flags.contains(PARKED_FLAGS) && (is_own(file) || is_read_only)
}
