//! Where a root's journal lies, and reading and writing it. A write replaces the journal atomically and durably.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use super::encoding::{JournalStatus, decode, encode};
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::format::journal::{CURRENT, DORMANT, RESTORES, checked_body, directory_name};
use crate::os::{Dir, Disk, File, Lock};
use crate::root::Swap;

/// How much of a journal is written at a time. A small one takes one write, and a large one little memory.
const WRITE_BUFFER: usize = 1 << 20;

/// Far above any real journal, since one that is refused could not be rolled back.
const MAX_JOURNAL: u64 = 1 << 40;

/// The place for one root's journal, which is a directory outside the root.
pub(crate) struct Journal {
    pub(super) disk: Disk,
    pub(super) path: PathBuf,
}

impl Journal {
    /// `root` says which root, wherever it is, in a way that stays the same from run to run.
    pub fn new(disk: &Disk, state_dir: &Path, root: &[u8]) -> Self {
        Self { disk: disk.clone(), path: state_dir.join(RESTORES).join(directory_name(root)) }
    }

    pub(super) fn dir(&self) -> Result<Option<Dir>> {
        self.disk.open_dir(&self.path).optional().at("open", &self.path)
    }

    /// Takes this user's lock on the root, which holds even where the root itself cannot be locked.
    /// `None` if another process has it.
    pub fn try_lock(&self, lock: Lock) -> Result<Option<File>> {
        let dir = self.disk.make_private_dirs(&self.path).at("lock", &self.path)?;
        let file = dir.open_or_create("lock").at("lock", &self.path)?;
        let is_locked = file.try_lock(lock).at("lock", &self.path)?;
        Ok(if is_locked { Some(file) } else { None })
    }

    /// Whether a restore is running or was cut short.
    pub fn exists(&self) -> Result<bool> {
        self.has(CURRENT)
    }

    /// Whether a restore was cut short in a root that could not be found since.
    pub fn has_dormant(&self) -> Result<bool> {
        self.has(DORMANT)
    }

    fn has(&self, name: &str) -> Result<bool> {
        let Some(dir) = self.dir()? else { return Ok(false) };
        Ok(dir.stat(name).optional().at("read", &self.path)?.is_some())
    }

    pub fn write(&self, status: &JournalStatus, swap: &Swap) -> Result<()> {
        let path = self.path.join(CURRENT);
        let write = |file: &File| encode(status, swap, BufWriter::with_capacity(WRITE_BUFFER, file));
        self.disk.save_in_pieces(&path, write).at("write", &path)
    }

    pub(super) fn read(&self, name: &str) -> Result<Option<(JournalStatus, Swap)>> {
        let path = self.path.join(name);
        let Some(bytes) = self.disk.read(&path, MAX_JOURNAL).optional().at("read", &path)? else { return Ok(None) };
        match checked_body(&bytes).and_then(decode) {
            Some(journal) => Ok(Some(journal)),
            None => {
                let message = format!("the restore journal {} is damaged", escape_path(&path));
                let error = Error::new(ErrorKind::Damaged, message).with_path(path);
                Err(error.with_hint("delete it, and run the restore again"))
            }
        }
    }
}
