//! What can be done with a root, wherever it is. Reading and changing are separate traits, so that the code that
//! captures or compares cannot change a file. All that it can make is a lock that the rules or a guard name.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::lock::{LockOutcome, LockRequest};
use super::readable::{LiveFile, read_whole};
use super::scan::Scan;
use super::sqlite::{Database, Finding};
use super::swap::{Kept, StagedBatch, Staging, StepNumber, Swap, Unmet};
use crate::base::error::{At, Optional, Result};
use crate::base::path::RelPath;
use crate::os::{FileType, Stat};

/// Files in the order they were asked for. One that is gone, or no longer a regular file, is `NotFound`.
pub(crate) type Opened<'a> = Box<dyn Iterator<Item = io::Result<Box<dyn LiveFile + 'a>>> + 'a>;

/// Reading a root, and locking it.
pub(crate) trait Root: Send + Sync {
    /// Where the root is, on its own machine.
    fn path(&self) -> &Path;

    /// Whether the root is on this machine, so that this machine's user names and files apply to it.
    fn is_local(&self) -> bool;

    /// Fails if the work was interrupted or the connection is lost. The error of a single file does not tell that.
    fn check(&self) -> Result<()>;

    /// `None` if nothing is at `path`. The empty path asks about the root itself.
    fn stat(&self, path: &RelPath) -> Result<Option<Stat>>;

    /// Whether names that differ only in case are one name in `dir`. `None` if it has no name that could show it.
    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>>;

    /// Walks what the filter keeps. `None` if the root is missing.
    fn scan(&self, filter: &Filter) -> Result<Option<Scan>>;

    /// Opens regular files. They are asked for together because that saves round trips to a remote root.
    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a>;

    /// For each path, its state if it is a SQLite database, or is used like one.
    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>>;

    /// As [`Self::find_databases`], but waits a moment for a transaction. An encrypted database in rollback mode can
    /// be recognised only while one is under way.
    fn watch_for_database(&self, path: &RelPath) -> Result<Finding>;

    /// A consistent view of a database. `must_copy` asks for a copy even if it seems idle.
    /// `None` if its writers never let one be taken.
    fn open_database(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<Database<'_>>>;

    /// Takes a lock without waiting for it.
    fn lock(&self, request: &LockRequest) -> Result<LockOutcome>;

    /// Given a directory that has a staging directory, whether a restore has begun there and not ended.
    fn has_unfinished_restore(&self, dir: &RelPath) -> Result<bool>;

    /// The whole of a small file; `None` if there is no regular file at `path`.
    fn read(&self, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let bytes = self.open_one(path).and_then(|file| read_whole(&*file, limit));
        bytes.optional().at("read", self.path().join(path.to_path()))
    }

    /// As [`Self::read`], but a symbolic link on the way is an error. The program that owns the file would follow
    /// the link, so the file must not be taken for absent.
    fn read_setting(&self, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.read(path, limit)? {
            return Ok(Some(bytes));
        }
        for ancestor in path.ancestors().filter(|ancestor| !ancestor.is_root()) {
            if self.stat(&ancestor)?.is_some_and(|stat| stat.file_type == FileType::Symlink) {
                return Err(io::Error::other("it is a symbolic link")).at("read", self.path().join(ancestor.to_path()));
            }
        }
        Ok(None)
    }

    fn open_one<'a>(&'a self, path: &'a RelPath) -> io::Result<Box<dyn LiveFile + 'a>> {
        self.open(std::slice::from_ref(path)).next().unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()))
    }
}

/// The changes that a restore in place makes to a root, in the order in which it makes them.
pub(crate) trait WritableRoot: Root {
    fn actor(&self) -> Result<Actor>;

    /// Clears away what a restore without a journal left in the root, or fails if that holds displaced files.
    fn clear_foreign_staging(&self) -> Result<()>;

    /// Makes the root, if it is missing.
    fn make(&self) -> Result<()>;

    /// Makes the staging directory, in which new files wait for the swap.
    fn begin_staging(&self, staging: &Staging) -> Result<()>;

    /// Writes to the staged files of some steps. A remote root does not wait for the answer, so it may report a
    /// failure only from [`Self::sync_staging`], and what is unmet only from [`Self::swap`].
    fn stage_steps(&self, staging: &Staging, batch: &StagedBatch<'_>) -> Result<Vec<Unmet<StepNumber>>>;

    /// Makes the staged files durable, and returns their status for each of `steps` steps.
    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>>;

    /// Puts the staged files in place, durably. After an error, the caller has to roll back.
    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>>;

    /// Undoes as much of a swap as has happened, durably. It can be repeated after any failure.
    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>>;

    /// Removes the staging directory. Pass the swap if it was done, so that displaced files are checked first.
    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>>;
}

/// The user who carries out a restore, on the root's machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The user and group that own the root, or its nearest ancestor that exists.
    pub root_owner: (u32, u32),
}

impl Actor {
    pub fn is_in(&self, group: u32) -> bool {
        self.gid == group || self.groups.contains(&group)
    }
}
