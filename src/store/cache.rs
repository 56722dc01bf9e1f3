//! Local copies of what is costly to fetch or compute. Any of it may be lost, stale or corrupt:
//! whoever reads from here checks what it gets, and a failure to write here never fails the work.

use std::io;
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::os::{Dir, Disk, File, Temporary};

/// Nothing that we read whole from the cache comes near this.
const MAX_FILE_SIZE: u64 = 4 << 30;

/// One store's directory in the cache. Names in it have `/` between folders.
#[derive(Clone)]
pub(crate) struct Cache {
    disk: Disk,
    path: PathBuf,
}

impl Cache {
    pub fn new(disk: Disk, path: PathBuf) -> Self {
        Self { disk, path }
    }

    /// The directory that `name` lies in, and its last part.
    fn locate(&self, name: &str) -> (PathBuf, PathBuf) {
        let (folder, name) = name.rsplit_once('/').unwrap_or(("", name));
        (self.path.join(folder), name.into())
    }

    pub fn open(&self, name: &str) -> Option<File> {
        let (folder, name) = self.locate(name);
        self.disk.open_dir(&folder).ok()?.open(name).ok()
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.open(name)?.read_all(MAX_FILE_SIZE).ok()
    }

    /// Begins a file that gets its name only when it is kept.
    pub fn begin_file(&self, name: &str) -> io::Result<PendingCacheFile> {
        let (folder, name) = self.locate(name);
        let dir = self.disk.make_private_dirs(&folder)?;
        let temporary = dir.temporary(&folder)?;
        dir.hand_down(temporary.file())?;
        Ok(PendingCacheFile { temporary, dir, name })
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        if let Err(cause) = self.try_put(name, bytes) {
            debug!(%cause, "cannot write to the cache");
        }
    }

    fn try_put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let pending = self.begin_file(name)?;
        pending.file().write_at(bytes, 0)?;
        pending.keep()?;
        Ok(())
    }

    pub fn remove(&self, name: &str) {
        let (folder, name) = self.locate(name);
        if let Ok(dir) = self.disk.open_dir(&folder) {
            let _ = dir.remove(name);
        }
    }

    /// Removes from `folder` all that `is_wanted` rejects, the pending files of dead processes included.
    pub fn prune(&self, folder: &str, is_wanted: impl Fn(&str) -> bool) {
        let Ok(dir) = self.disk.open_dir(&self.path.join(folder)) else { return };
        for name in dir.names().unwrap_or_default() {
            let name: &Path = name.as_ref();
            let stays = name.to_str().is_some_and(|name| is_wanted(&format!("{folder}/{name}")));
            if !stays {
                let _ = dir.remove(name);
            }
        }
    }
}

/// A file on its way into the cache. Dropping it removes it.
pub(crate) struct PendingCacheFile {
    temporary: Temporary,
    dir: Dir,
    name: PathBuf,
}

impl PendingCacheFile {
    pub fn file(&self) -> &File {
        self.temporary.file()
    }

    /// Gives the file its name, in place of any that had it.
    pub fn keep(self) -> io::Result<File> {
        self.temporary.replace(&self.dir, &self.name)
    }
}
