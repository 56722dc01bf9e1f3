//! Making many files durable at once, which costs far less than a sync for each.
//!
//! Each file and directory that has changed is added to the batch while it is open, and one sync ends the batch. Where
//! the system can sync a whole filesystem, that does it all. Elsewhere each is flushed to the drive as it is added, and
//! the one sync empties the drive's cache. A link or a special file cannot be opened, and counts as part of its directory.

use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::dir::Dir;
use super::disk::Op;
use super::file::File;
use super::platform::{self, SYNC_FILESYSTEM};

/// Whether a batch has only what is added to it. If not, nothing needs to be opened just for that.
pub(crate) const BATCH_NEEDS_EACH_FILE: bool = SYNC_FILESYSTEM.is_none();

/// How long writes pile up before the disk is given them.
const WRITEBACK_PAUSE: Duration = Duration::from_millis(100);

impl File {
    /// Has the next [`Dir::sync_batch`] on its filesystem make this file or directory durable, as it is now.
    pub fn add_to_batch(&self) -> io::Result<()> {
        if !BATCH_NEEDS_EACH_FILE {
            return Ok(());
        }
        let outcome = self.disk.sync(Op::Flush, self.as_fd(), || Ok(retry_on_intr(|| fs::fsync(self))?));
        match outcome {
            Err(_) if self.stat().is_ok_and(|stat| stat.is_dir()) => unless_unsyncable(outcome),
            outcome => outcome,
        }
    }
}

impl Dir {
    pub fn sync(&self) -> io::Result<()> {
        unless_unsyncable(self.as_file().sync())
    }

    /// Makes this directory durable, and all on its filesystem that has been added to the batch.
    pub fn sync_batch(&self) -> io::Result<()> {
        self.as_file().disk.sync(Op::SyncBatch, self.as_fd(), || match SYNC_FILESYSTEM {
            Some(sync_filesystem) => sync_filesystem(self.as_fd()),
            None => unless_unsyncable(platform::sync(self.as_fd())),
        })
    }

    /// Runs `work`, and meanwhile has the disk write what has piled up, so that the batch's sync finds little left.
    /// It promises nothing, and that sync reports any error.
    pub fn flushing_meanwhile<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(sync_filesystem) = SYNC_FILESYSTEM.filter(|_| !self.as_file().disk.is_simulated()) else {
            return work();
        };
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                while ended.recv_timeout(WRITEBACK_PAUSE) == Err(RecvTimeoutError::Timeout) {
                    // The kernel reports an error once to each descriptor, so this must not use that of the sync.
                    if let Ok(dir) = fs::openat(self, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
                        let _ = sync_filesystem(dir.as_fd());
                    }
                }
            });
            let outcome = work();
            drop(running);
            outcome
        })
    }
}

/// Some filesystems, such as VirtualBox's shared folders, have no such thing as syncing a directory.
fn unless_unsyncable(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(cause) if Errno::from_io_error(&cause) == Some(Errno::INVAL) => Ok(()),
        outcome => outcome,
    }
}
