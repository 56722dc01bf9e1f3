//! Private directories for copies of databases. Each is locked while it is in use, so one that is not locked was
//! left by a process that died, and the next run removes it.

use std::io;
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::base::error::{Error, Optional, describe};
use crate::base::text::{escape, escape_path};
use crate::os::{Dir, Lock, System};

/// The places where a copy may go, in the order they are tried.
#[derive(Clone, Default)]
pub(crate) struct Scratch(pub Vec<PathBuf>);

/// Held with `flock` while it lives, and removed when dropped.
pub(crate) struct ScratchDir {
    parent: Dir,
    name: String,
    pub dir: Dir,
    pub path: PathBuf,
}

impl Scratch {
    pub fn make(&self, system: &System) -> io::Result<ScratchDir> {
        self.in_first_place_that_works(|place| ScratchDir::make(place, system))
    }

    /// Does `work` in a new directory. If it fails, as on a full disk, it is done again in the next place.
    pub(super) fn try_each<T>(
        &self,
        system: &System,
        mut work: impl FnMut(&ScratchDir) -> io::Result<T>,
    ) -> io::Result<T> {
        self.in_first_place_that_works(|place| work(&ScratchDir::make(place, system)?))
    }

    fn in_first_place_that_works<T>(&self, mut work: impl FnMut(&Path) -> io::Result<T>) -> io::Result<T> {
        let mut failure = io::Error::other("there is nowhere to put a temporary copy");
        for place in &self.0 {
            match work(place) {
                Ok(done) => return Ok(done),
                Err(cause) => {
                    debug!(place = %escape_path(place), "a temporary copy failed: {}", escape(describe(&cause)));
                    failure = cause;
                }
            }
        }
        Err(failure)
    }

    /// Removes the copies that dead processes left.
    pub fn sweep(&self, system: &System) {
        for place in &self.0 {
            let Ok(parent) = system.disk.open_dir(place) else { continue };
            for name in parent.names().unwrap_or_default() {
                if let Ok(dir) = parent.open_dir(&name)
                    && dir.as_file().try_lock(Lock::Exclusive).unwrap_or(false)
                {
                    let _ = parent.remove_tree(&name);
                }
            }
        }
    }
}

impl ScratchDir {
    fn make(place: &Path, system: &System) -> io::Result<Self> {
        // An error about this place must not pass for one about the database, least of all "not found".
        Self::make_and_lock(place, system)
            .map_err(|cause| io::Error::other(Error::io("put a temporary copy in", place, &cause).to_string()))
    }

    fn make_and_lock(place: &Path, system: &System) -> io::Result<Self> {
        let parent = system.disk.make_private_dirs(place)?;
        // Another process's sweep may remove the directory in the moment before it is locked. Then we make another.
        loop {
            let name = hex::encode(system.random_bytes::<16>());
            parent.make_dir(&name, 0o700)?;
            let Some(dir) = parent.open_dir(&name).optional()? else { continue };
            if dir.as_file().try_lock(Lock::Exclusive)? && parent.stat(&name).is_ok() {
                return Ok(Self { path: place.join(&name), parent, name, dir });
            }
        }
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        let _ = self.parent.remove_tree(&self.name);
    }
}
