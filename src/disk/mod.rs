//! Filesystem calls, real or simulated, and all that is particular to Linux.
//!
//! Below an opened directory, every call is relative to a descriptor and follows no link.

mod attributes;
mod dir;
mod file;
mod process;
mod stat;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

pub(crate) use attributes::{Attributes, Xattr};
pub(crate) use dir::{Cursor, Dir};
pub(crate) use file::{File, Lock, Temporary};
pub(crate) use process::{holders_of, is_superuser, raise_open_file_limit};
pub(crate) use stat::{FileType, Stat, Time};

use crate::error::Optional;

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
    #[cfg(test)]
    pub fn simulated(simulation: Arc<Simulation>) -> Self {
        Self { simulation: Some(simulation) }
    }

    fn before(&self, op: Op, fd: BorrowedFd<'_>, name: &Path) -> io::Result<()> {
        self.simulation.as_ref().map_or(Ok(()), |simulation| simulation(op, fd, name))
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
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let dir = self.make_dirs(parent, 0o700)?;
        let temporary = dir.temporary(parent)?;
        temporary.file().write_at(bytes, 0)?;
        temporary.file().sync()?;
        temporary.replace(&dir, name)?;
        dir.sync()
    }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {}", indicatif::BinaryBytes(limit)))
}
