//! Private directories for copies of databases. One whose process has died is swept by the next.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::error::Error;
use crate::os::System;
use crate::os::{Dir, Lock};

/// The places where a copy may go, in the order they are tried.
#[derive(Clone, Default)]
pub(crate) struct Scratch(pub Vec<PathBuf>);

/// Held with `flock` while it lives, and removed when dropped.
pub(super) struct ScratchDir {
    parent: Dir,
    name: String,
    pub dir: Dir,
    pub path: PathBuf,
}

impl Scratch {
    pub(super) fn make(&self, system: &System) -> io::Result<ScratchDir> {
        self.in_first_place(|place| ScratchDir::make(place, system))
    }

    /// Does `work` in a new directory. If it fails, as on a full disk, it is done again in the next place.
    pub(super) fn try_each<T>(
        &self,
        system: &System,
        mut work: impl FnMut(&ScratchDir) -> io::Result<T>,
    ) -> io::Result<T> {
        self.in_first_place(|place| work(&ScratchDir::make(place, system)?))
    }

    fn in_first_place<T>(&self, mut work: impl FnMut(&Path) -> io::Result<T>) -> io::Result<T> {
        let mut outcome = Err(io::Error::other("there is nowhere to put a temporary copy"));
        for place in &self.0 {
            outcome = work(place);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Removes the copies that dead processes left.
    pub fn sweep(&self, system: &System) {
        for parent in self.0.iter().filter_map(|place| system.disk.open_dir(place).ok()) {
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
        let attempt = || -> io::Result<Self> {
            let parent = system.disk.make_dirs(place, 0o700)?;
            loop {
                let name = hex::encode(system.random_bytes::<16>());
                parent.make_dir(&name, 0o700)?;
                // A sweep may take the directory in the moment before it is locked.
                match parent.open_dir(&name) {
                    Ok(dir) if dir.as_file().try_lock(Lock::Exclusive)? && parent.stat(&name).is_ok() => {
                        return Ok(Self { path: place.join(&name), parent, name, dir });
                    }
                    Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
                    _ => {}
                }
            }
        };
        attempt().map_err(|cause| io::Error::other(Error::io("put a temporary copy in", place, &cause).to_string()))
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        let _ = self.parent.remove_tree(&self.name);
    }
}
