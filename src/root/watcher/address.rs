//! Where a project's watcher is found: a socket and a lock file, in an owner-only directory that all watchers share.

use std::io;
use std::path::PathBuf;

use crate::os::{Dir, Disk, File, Lock};

/// The ending of a socket's name. It changes with the messages, since a watcher may outlive an upgrade.
const SOCKET: &str = ".socket1";
const LOCK: &str = ".lock";

#[derive(Clone)]
pub(crate) struct WatcherAddress {
    pub disk: Disk,
    pub folder: PathBuf,
    /// The project's name in the store.
    pub name: String,
}

impl WatcherAddress {
    pub(super) fn socket_name(&self) -> String {
        format!("{}{SOCKET}", self.name)
    }

    pub(super) fn lock_name(&self) -> String {
        format!("{}{LOCK}", self.name)
    }

    pub(super) fn open_folder(&self) -> io::Result<Dir> {
        self.disk.open_dir(&self.folder)
    }

    /// Whether a watcher runs.
    pub fn is_taken(&self) -> bool {
        self.open_folder().and_then(|folder| folder.open(self.lock_name())).is_ok_and(|lock| is_held(&lock))
    }

    /// How many watches the watchers of other projects have. Each gives its lock file that length.
    pub(super) fn watches_of_others(&self) -> io::Result<u64> {
        let folder = self.open_folder()?;
        let mut watches = 0;
        for name in folder.names()? {
            if name.as_bytes().ends_with(LOCK.as_bytes())
                && name.as_bytes() != self.lock_name().as_bytes()
                && let Ok(lock) = folder.open(&name)
                && is_held(&lock)
            {
                watches += lock.stat()?.size;
            }
        }
        Ok(watches)
    }
}

/// The bytes that a watcher locks. Unlike `flock`, such a lock can be asked about without being in anyone's way.
pub(super) const LOCKED_BYTES: std::ops::Range<i64> = 0..1;

fn is_held(lock: &File) -> bool {
    lock.is_locked_against(Lock::Shared, LOCKED_BYTES).unwrap_or(false)
}
