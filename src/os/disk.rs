//! The way to the filesystem, and the hook by which tests watch and fail its calls.
//!
//! Every call that a simulation cares about passes through [`Disk::before`] or [`Disk::sync`].

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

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
    /// It makes one file or directory durable, and all that was flushed to the same drive before.
    Sync,
    /// It hands one file or directory to the drive, in whose cache that may stay until a sync.
    Flush,
    /// It ends a batch. Where the system can, it makes the whole filesystem durable; otherwise it is a sync.
    SyncBatch,
}

/// Sees every call before it is made, on `name` in `fd` or on `fd` itself, and may fail it.
pub(crate) type Simulation = dyn Fn(Op, BorrowedFd<'_>, &Path) -> io::Result<()> + Send + Sync;

/// The way to the filesystem. Every open directory and file comes from one.
#[derive(Clone, Default)]
pub(crate) struct Disk {
    simulation: Option<Arc<Simulation>>,
}

impl Disk {
    #[cfg(any(test, feature = "fuzz"))]
    pub fn simulated(simulation: Arc<Simulation>) -> Self {
        Self { simulation: Some(simulation) }
    }

    pub(super) fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    pub(super) fn before(&self, op: Op, fd: BorrowedFd<'_>, name: &Path) -> io::Result<()> {
        match &self.simulation {
            Some(simulation) => simulation(op, fd, name),
            None => Ok(()),
        }
    }

    /// Makes a sync. A simulation decides for itself what is durable, so there the real one would only cost time.
    pub(super) fn sync(&self, op: Op, fd: BorrowedFd<'_>, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        match &self.simulation {
            Some(simulation) => simulation(op, fd, Path::new("")),
            None => sync(),
        }
    }
}
