//! Filesystem calls, real or simulated. What Linux alone offers for files stays in here.
//!
//! Below an opened directory, every call is relative to a descriptor and follows no link.

mod attributes;
mod case;
mod child;
pub(crate) mod command;
mod dir;
mod file;
mod filesystem;
mod process;
mod progress;
mod refusal;
mod stat;
mod system;
mod users;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

pub(crate) use attributes::Attributes;
pub(crate) use child::{ChildProcess, one_line};
pub(crate) use dir::{Cursor, Dir, Listed};
pub(crate) use file::{File, Lock, Temporary, WHOLE_FILE};
pub(crate) use filesystem::Filesystem;
pub(crate) use process::{
    fit_allocator_to_address_limit, holders_of, host_name, mapped_for_writing, own_program, platform,
    raise_open_file_limit, return_large_buffers, widen_pipe,
};
pub(crate) use progress::Progress;
pub use progress::{CancelToken, Phase};
pub(crate) use refusal::{is_bad_name, is_unsupported};
pub(crate) use stat::{FileId, FileType, OtherTimes, Stat};
pub(crate) use system::System;
#[cfg(test)]
pub(crate) use system::{Clock, Random};
pub(crate) use users::{group_id, group_name, is_superuser, own_groups, own_ids, user_ids, user_name};

use crate::base::error::Optional;
use crate::base::text::binary_size;

/// What a call does, as far as a simulation cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Open,
    List,
    Stat,
    Read,
    Create,
    Write,
    SetAttributes,
    Rename,
    Remove,
    Sync,
    SyncFilesystem,
}

/// Sees every call before it is made, on `name` in `fd` or on `fd` itself, and may fail it.
pub(crate) type Simulation = dyn Fn(Op, BorrowedFd<'_>, &Path) -> io::Result<()> + Send + Sync;

/// The way to the filesystem. Every [`Dir`] and [`File`] comes from one.
#[derive(Clone, Default)]
pub(crate) struct Disk {
    simulation: Option<Arc<Simulation>>,
}

impl Disk {
    #[cfg(any(test, feature = "fuzz"))]
    pub fn simulated(simulation: Arc<Simulation>) -> Self {
        Self { simulation: Some(simulation) }
    }

    fn before(&self, op: Op, fd: BorrowedFd<'_>, name: &Path) -> io::Result<()> {
        self.simulation.as_ref().map_or(Ok(()), |simulation| simulation(op, fd, name))
    }

    /// Makes a sync. A simulation decides for itself what is durable, so there the real one would only cost time.
    fn sync(&self, op: Op, fd: BorrowedFd<'_>, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.simulation.as_ref().map_or_else(sync, |simulation| simulation(op, fd, Path::new("")))
    }

    /// Opens a directory that the user named, following links on the way to it.
    pub fn open_dir(&self, path: &Path) -> io::Result<Dir> {
        Dir::open_path(self, path)
    }

    /// Opens a directory, first making it and its missing parents, durably, with `mode`.
    pub fn make_dirs(&self, path: &Path, mode: u32) -> io::Result<Dir> {
        if let Some(dir) = self.open_dir(path).optional()? {
            return Ok(dir);
        }
        let path = std::path::absolute(path)?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let parent = self.make_dirs(parent, mode)?;
        let dir = parent.ensure_dir(name, mode)?;
        parent.sync()?;
        Ok(dir)
    }

    /// Reads a file that the user named, following links. It may be a pipe.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.before(Op::Read, rustix::fs::CWD, path)?;
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(std::fs::File::open(path)?, limit + 1), &mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(too_large(limit));
        }
        Ok(bytes)
    }

    /// Replaces the owner-only file at `path` atomically and durably, making its directory if need be.
    pub fn save(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.save_in_pieces(path, |file| file.write_at(bytes, 0))
    }

    /// As [`Self::save`], with whatever `write` puts in the file.
    pub fn save_in_pieces(&self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        self.save_with(path, write, |temporary, dir, name| temporary.replace(dir, name).and_then(|_| dir.sync()))
    }

    /// As [`Self::save`], but a power cut may bring the earlier file back.
    pub fn save_lazily(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.save_with(
            path,
            |file| file.write_at(bytes, 0),
            |temporary, dir, name| temporary.replace(dir, name).map(drop),
        )
    }

    /// As [`Self::save`], but fails with `AlreadyExists` rather than replace anything.
    pub fn save_new(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.save_with(
            path,
            |file| file.write_at(bytes, 0),
            |temporary, dir, name| temporary.publish(dir, name).and_then(|()| dir.sync()),
        )
    }

    fn save_with(
        &self,
        path: &Path,
        write: impl FnOnce(&File) -> io::Result<()>,
        name_it: fn(Temporary, &Dir, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let dir = self.make_dirs(parent, 0o700)?;
        let temporary = dir.temporary(parent)?;
        write(temporary.file())?;
        temporary.file().sync()?;
        name_it(temporary, &dir, name.as_ref())
    }
}

/// Whether a path failed because it, or a directory on the way, is missing or is no longer that kind of thing.
pub(crate) fn is_gone(cause: &io::Error) -> bool {
    use rustix::io::Errno;
    cause.kind() == io::ErrorKind::NotFound
        || matches!(Errno::from_io_error(cause), Some(Errno::NOTDIR | Errno::LOOP | Errno::NXIO | Errno::STALE))
}

pub(crate) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if is_gone(&cause) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether a lock failed because the filesystem has no such locks.
pub(crate) fn is_unlockable(cause: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(
        Errno::from_io_error(cause),
        Some(Errno::BADF | Errno::NOLCK | Errno::NOTSUP | Errno::NOSYS | Errno::INVAL)
    )
}

pub(crate) fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {}", binary_size(limit)))
}
