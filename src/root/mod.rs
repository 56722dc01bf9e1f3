//! A root as it is now. All that a verb does to one goes through [`Root`], which follows no link below it.

mod case;
mod file;
mod filter;
mod hold;
mod local;
mod quiet;
mod rollback;
mod scan;
mod scratch;
mod sqlite;
mod stage;
mod stat_cache;
mod swap;
mod via;
mod walk;

use std::io;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(crate) use case::{CaseCheck, fitting_rules_to_mounts};
pub(crate) use filter::{Filter, STAGING, Selection, kept_path, reserved};
pub(crate) use hold::{HeldLock, LockOutcome, LockRequest};
pub(crate) use local::LocalRoot;
pub(crate) use scan::{Detail, Directory, Found, Scan, Xattrs};
pub(crate) use scratch::Scratch;
pub(crate) use sqlite::{
    Database, DatabaseStat, JOURNAL_SUFFIXES, SQLITE_MAGIC, database_of, is_database_header, is_whole_pages,
};
pub(crate) use stage::{Names, Put, Refused, Unmet, put_all};
pub(crate) use stat_cache::{Fingerprint, StatCache};
pub(crate) use swap::{Kept, Staging, Step, Swap, Touch};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use via::fuzz;
pub(crate) use via::{Via, ViaRoot, hash_of_program, serve};

use crate::base::error::{At, Optional, Result};
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::os::Stat;

/// Bytes to be captured.
pub(crate) trait Readable: Send + Sync {
    /// Appends the bytes of `range` to `buffer`, fewer only at the end, and counts them.
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize>;

    /// The first stretch at or after `offset` that is not a hole. It may run past the end.
    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        Ok(Some(offset..u64::MAX))
    }

    /// Whether it has no holes, and hashing a stretch of it costs much less than reading that.
    fn is_remote(&self) -> bool {
        false
    }

    fn hash(&self, stretches: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        let mut bytes = Vec::new();
        let hash = |stretch: &Range<u64>| {
            bytes.clear();
            self.read_into(stretch.clone(), &mut bytes).map(|_| ObjectId::of(&bytes))
        };
        stretches.iter().map(hash).collect()
    }

    /// Says which stretches are about to be read, in order.
    fn expect(&self, _stretches: &[Range<u64>]) -> io::Result<()> {
        Ok(())
    }
}

impl Readable for &[u8] {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let bytes = &self[self.len().min(range.start as usize)..self.len().min(range.end as usize)];
        buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }
}

/// An open regular file in a root.
pub(crate) trait LiveFile: Readable {
    /// As it was when it was opened.
    fn stat(&self) -> &Stat;

    fn xattrs(&self) -> Xattrs;

    /// Its status now, if anything may have changed it since it was opened. That status can be the same
    /// as before, where a change need not show in it.
    fn changed(&self) -> io::Result<Option<Stat>>;

    /// Whether it has been read already, and was not in use as a database meanwhile.
    fn is_known_to_be_no_database(&self) -> bool {
        false
    }
}

/// What a look for a database found, or why the file or one of its journals cannot be read.
pub(crate) type Finding = Result<Option<DatabaseStat>, String>;

/// Files in the order they were asked for. One that is gone, or no longer a regular file, is `NotFound`.
pub(crate) type Opened<'a> = Box<dyn Iterator<Item = io::Result<Box<dyn LiveFile + 'a>>> + 'a>;

/// Who carries out a restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The owner of the root, or of its nearest parent that exists.
    pub root_owner: (u32, u32),
}

impl Actor {
    pub fn is_in(&self, group: u32) -> bool {
        self.gid == group || self.groups.contains(&group)
    }
}

/// Reading a root, and locking it.
pub(crate) trait Root: Send + Sync {
    /// Where the root is, on its own machine.
    fn path(&self) -> &Path;

    /// Whether this machine's user names and files mean anything to the root.
    fn is_local(&self) -> bool;

    /// Fails if the root as a whole is out of reach, which no single file's error shows.
    fn check(&self) -> Result<()>;

    /// `None` if nothing is at `path`. The empty path asks about the root itself.
    fn stat(&self, path: &RelPath) -> Result<Option<Stat>>;

    /// Whether names that differ only in case are one name in `dir`. `None` if it has no name that could show it.
    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>>;

    /// Walks what the filter keeps. `None` if the root is missing.
    fn scan(&self, filter: &Filter) -> Result<Option<Scan>>;

    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a>;

    /// For each path, its state if it is a SQLite database, or is used like one.
    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>>;

    /// As [`Self::find_databases`], but waits a moment for a transaction to give the file away.
    fn watch_for_database(&self, path: &RelPath) -> Result<Finding>;

    /// A consistent view of a database. `copy` asks for a copy even if it seems idle.
    /// `None` if its writers never let one be taken.
    fn open_database(&self, path: &RelPath, copy: bool) -> io::Result<Option<Database<'_>>>;

    /// Takes a lock without waiting for it.
    fn lock(&self, hold: &LockRequest) -> Result<LockOutcome>;

    /// Given a directory that has a staging directory, whether a restore has begun there and not ended.
    fn has_unfinished_restore(&self, dir: &RelPath) -> Result<bool>;

    /// The whole of a small file; `None` if there is no regular file at `path`.
    fn read(&self, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let read = || self.open_one(path).and_then(|file| read_whole(&*file, limit));
        read().optional().at("read", self.path().join(path.to_path()))
    }

    /// As [`Self::read`], but a link there is an error: its program would follow it, so it is not absent.
    fn read_setting(&self, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let bytes = self.read(path, limit)?;
        for path in path.ancestors().filter(|path| bytes.is_none() && !path.is_root()) {
            if self.stat(&path)?.is_some_and(|stat| stat.file_type == crate::os::FileType::Symlink) {
                return Err(io::Error::other("it is a symbolic link")).at("read", self.path().join(path.to_path()));
            }
        }
        Ok(bytes)
    }

    fn open_one<'a>(&'a self, path: &'a RelPath) -> io::Result<Box<dyn LiveFile + 'a>> {
        self.open(std::slice::from_ref(path)).next().unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()))
    }
}

/// The changes that a restore in place makes to a root. Only a restore and its rollback are given this.
pub(crate) trait WritableRoot: Root {
    fn actor(&self) -> Result<Actor>;

    /// Clears away what a restore without a journal left in the root, or fails if that holds displaced files.
    fn clear_foreign_staging(&self) -> Result<()>;

    /// Makes the root, if it is missing.
    fn make(&self) -> Result<()>;

    /// Makes the directory in which new files wait.
    fn begin_staging(&self, staging: &Staging) -> Result<()>;

    /// Writes to files that wait, which are named by the numbers of their steps.
    /// A failure may be held back until they are sealed, and what is unmet until the swap.
    fn stage(&self, staging: &Staging, batch: &[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>>;

    /// Makes the files that wait durable, and returns their status for each of `steps` steps.
    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>>;

    /// Puts the new files in place, durably. After an error, roll back.
    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>>;

    /// Undoes as much of a swap as has happened, durably. It can be repeated after any failure.
    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>>;

    /// Removes the staging directory. Pass the swap if it was done, so that displaced files are checked.
    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>>;
}

pub(crate) fn read_whole(file: &dyn LiveFile, limit: u64) -> io::Result<Vec<u8>> {
    if file.stat().size > limit {
        return Err(crate::os::too_large(limit));
    }
    let mut bytes = Vec::new();
    file.read_into(0..file.stat().size, &mut bytes)?;
    Ok(bytes)
}
