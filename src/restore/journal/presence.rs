//! Which roots this user's commands are at work on, kept beside each root's journal.
//!
//! A command first announces itself on its own root, and then looks at the roots that overlap it. So of
//! two that must not run together, at least one sees the other. Looking takes no lock, and disturbs nobody.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::file::Journal;
use crate::base::error::{At, Optional, Result};
use crate::os::{Dir, File, Lock, WHOLE_FILE};

/// Holds the root's real path, since the directory's own name is only a hash.
const ROOT: &str = "root";

/// Far above the longest path that can be opened.
const MAX_PATH: u64 = 1 << 20;

/// How much of a root a command is at work on.
#[derive(Clone, Copy)]
pub(crate) enum Held {
    Whole,
    /// Some of the files at its top.
    SomeFiles,
}

/// The file on which each command that holds the root in this way has a shared record lock.
fn marker(lock: Lock, held: Held) -> &'static str {
    match (lock, held) {
        (Lock::Shared, Held::Whole) => "reading",
        (Lock::Exclusive, Held::Whole) => "restoring",
        (Lock::Shared, Held::SomeFiles) => "reading-files",
        (Lock::Exclusive, Held::SomeFiles) => "restoring-files",
    }
}

impl Journal {
    /// Shows other commands, until the file is closed, that this one holds the root at `root`.
    pub fn announce(&self, root: &Path, lock: Lock, held: Held) -> Result<File> {
        self.lock_presence(root, marker(lock, held)).at("lock", &self.path)
    }

    fn lock_presence(&self, root: &Path, marker: &str) -> io::Result<File> {
        let dir = self.disk.make_private_dirs(&self.path)?;
        match record_root(&dir, root.as_os_str().as_bytes()) {
            // A full disk must not stop a snapshot. Without the record, the root is looked for in the config.
            Err(cause) if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {}
            recorded => recorded?,
        }
        let file = dir.open_or_create(marker)?;
        file.try_lock_bytes(Lock::Shared, WHOLE_FILE)?;
        Ok(file)
    }

    /// Whether a command holds the root in a way that rules out `lock` on a root that overlaps it.
    pub fn conflicts_with(&self, lock: Lock, held: Held) -> Result<bool> {
        let Some(dir) = self.dir()? else { return Ok(false) };
        let is_held = |lock| is_marked(&dir, marker(lock, held)).at("read", &self.path);
        Ok(is_held(Lock::Exclusive)? || (lock == Lock::Exclusive && is_held(Lock::Shared)?))
    }

    /// The root's real path. Release 0.1 did not record it, and a power cut can leave the record empty.
    pub fn root(&self) -> Result<Option<PathBuf>> {
        let Some(dir) = self.dir()? else { return Ok(None) };
        let path = dir.open(ROOT).and_then(|file| file.read_all(MAX_PATH)).optional().at("read", &self.path)?;
        match path {
            Some(path) if !path.is_empty() => Ok(Some(OsString::from_vec(path).into())),
            _ => Ok(None),
        }
    }

    /// The places of all other roots' journals.
    pub fn others(&self) -> Result<Vec<Self>> {
        let Some(parent) = self.path.parent() else { return Ok(Vec::new()) };
        let names = self.disk.open_dir(parent).and_then(|dir| dir.names()).optional().at("read", parent)?;
        let mut others = Vec::new();
        for name in names.unwrap_or_default() {
            let path = parent.join(&name);
            // The directory of a root is named by a hash, so any other name was not made by us.
            if name.as_bytes().iter().all(u8::is_ascii_hexdigit) && path != self.path {
                others.push(Self { disk: self.disk.clone(), path });
            }
        }
        Ok(others)
    }

    /// Whether the two are one root's.
    pub fn is_same_root(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// This needs no lock, because commands that do it at the same time all write the same bytes.
fn record_root(dir: &Dir, path: &[u8]) -> io::Result<()> {
    let file = dir.open_or_create(ROOT)?;
    if file.read_all(MAX_PATH)? != path {
        file.write_at(path, 0)?;
    }
    Ok(())
}

fn is_marked(dir: &Dir, marker: &str) -> io::Result<bool> {
    match dir.open(marker).optional()? {
        Some(file) => file.is_locked_against(Lock::Exclusive, WHOLE_FILE),
        None => Ok(false),
    }
}
