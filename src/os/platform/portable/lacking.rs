//! What POSIX has no call for. Each of these gives the answer that sends its caller the slower way: a flush for each
//! file, a search for mappings, a look at the open files, or a walk.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

use crate::base::path::Name;
use crate::os::events::{Event, WatchId};

pub(crate) const SYNC_FILESYSTEM: Option<fn(BorrowedFd<'_>) -> io::Result<()>> = None;

pub(crate) fn start_writeback(_fd: BorrowedFd<'_>, _range: Range<u64>) {}

pub(crate) fn expose_mapped_writes(_fd: BorrowedFd<'_>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn lies_on_a_disk(_fd: BorrowedFd<'_>) -> bool {
    false
}

pub(crate) enum Lease {}

#[expect(dead_code, reason = "no lease is ever granted or refused")]
pub(crate) enum LeaseOutcome {
    Granted(Lease),
    Refused,
    Unavailable,
}

impl Lease {
    pub fn take(_file: &File) -> LeaseOutcome {
        LeaseOutcome::Unavailable
    }
}

pub(crate) fn has_no_writer(_file: &File) -> bool {
    false
}

pub(crate) fn reports_every_change(_fd: BorrowedFd<'_>) -> bool {
    false
}

pub(crate) fn mounts_within(_dir: &Path) -> io::Result<Vec<Vec<u8>>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn watch_limit() -> u64 {
    0
}

/// There can be none.
pub(crate) enum Watcher {}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only the usual build for Linux is told of changes"))
    }

    pub fn add(&self, _dir: &Path) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn add_file(&self, _dir: impl AsFd, _name: &Name) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn wait(&self, _listener: &impl AsFd, _timeout: Duration) {
        match *self {}
    }

    pub fn remove(&self, _id: WatchId) {
        match *self {}
    }

    pub fn take_events(&self) -> io::Result<Vec<Event>> {
        match *self {}
    }
}
