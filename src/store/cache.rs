//! Local copies of what is costly to fetch or compute. Any of it may be lost, stale or corrupt:
//! whoever reads from here checks what it gets, and a failure to write is no failure.

use std::io;
use std::path::{Path, PathBuf};

use crate::os::{Dir, Disk, File, Temporary};

#[derive(Clone)]
pub(crate) struct Cache {
    disk: Disk,
    path: PathBuf,
}

/// A file on its way into the cache.
pub(crate) struct Draft {
    temporary: Temporary,
    dir: Dir,
    name: PathBuf,
}

impl Cache {
    pub fn new(disk: Disk, path: PathBuf) -> Self {
        Self { disk, path }
    }

    fn place(&self, name: &str) -> (PathBuf, PathBuf) {
        let (folder, name) = name.rsplit_once('/').unwrap_or(("", name));
        (self.path.join(folder), name.into())
    }

    pub fn open(&self, name: &str) -> Option<File> {
        let (folder, name) = self.place(name);
        self.disk.open_dir(&folder).and_then(|dir| dir.open(name)).ok()
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.open(name)?.read_all(1 << 32).ok()
    }

    pub fn draft(&self, name: &str) -> io::Result<Draft> {
        let (folder, name) = self.place(name);
        let dir = self.disk.make_dirs(&folder, 0o700)?;
        Ok(Draft { temporary: dir.temporary(&folder)?, dir, name })
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        let _ = self.draft(name).and_then(|draft| draft.file().write_at(bytes, 0).and_then(|()| draft.keep()));
    }

    pub fn remove(&self, name: &str) {
        let (folder, name) = self.place(name);
        let _ = self.disk.open_dir(&folder).and_then(|dir| dir.remove(name));
    }

    /// Removes from `folder` all that `wanted` does not name, the drafts of dead processes included.
    pub fn prune(&self, folder: &str, wanted: impl Fn(&str) -> bool) {
        let Ok(dir) = self.disk.open_dir(&self.path.join(folder)) else { return };
        for name in dir.names().unwrap_or_default() {
            if !AsRef::<Path>::as_ref(&name).to_str().is_some_and(|name| wanted(&format!("{folder}/{name}"))) {
                let _ = dir.remove(&name);
            }
        }
    }
}

impl Draft {
    pub fn file(&self) -> &File {
        self.temporary.file()
    }

    pub fn keep(self) -> io::Result<File> {
        self.temporary.replace(&self.dir, &self.name)
    }
}
