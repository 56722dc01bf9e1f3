//! Mounting, serving, and unmounting again. However the command is asked to end, no mount stays behind.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, thread};

use fuser::{Config, MountOption, Session, SessionACL, SessionUnmounter};
use snapkeep::process::device_at;
use snapkeep::text::{escape, escape_path};
use snapkeep::view::{MOUNT_NAME, View};
use snapkeep::{CancelToken, Error, ErrorKind, Result};

use super::filesystem::SnapshotFilesystem;
use super::prefetch::{self, Prefetcher};
use super::warnings::Warnings;

const DEVICE: &str = "/dev/fuse";

const WHAT_IT_NEEDS: &str = "a mount needs access to /dev/fuse and, except for root, the program fusermount3 from the \
                             package fuse3; `snapkeep ls`, `cat` and `restore --to` need neither";

/// How many requests are answered at once. One that waits for a server then holds up no other program.
const THREADS: usize = 8;

/// How soon a signal is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Mount {
    point: PathBuf,
    /// Tells this mount from whatever else is at its path later.
    device: Option<u64>,
    unmounter: SessionUnmounter,
    /// How the serving ended, which it does once the kernel has let go of the mount.
    ended: Receiver<io::Result<()>>,
    _prefetcher: Prefetcher,
}

impl Mount {
    /// Returns once the mount can be read.
    pub fn new(view: View, point: &Path, warnings: Arc<Warnings>) -> Result<Self> {
        // The error of a mount that fails for want of the device does not name it.
        if let Err(cause) = fs::File::options().read(true).write(true).open(DEVICE) {
            return Err(Error::io("open", Path::new(DEVICE), &cause).with_hint(WHAT_IT_NEEDS));
        }
        let failed = |cause| cannot_mount(point, &cause);
        let view = Arc::new(view);
        let (reads, pending_reads) = prefetch::queue();
        let filesystem = SnapshotFilesystem { view: view.clone(), warnings, reads };
        let mut session = Session::new(filesystem, point, &config()).map_err(failed)?;
        let prefetcher = Prefetcher::start(view, pending_reads, session.notifier()).map_err(failed)?;
        let unmounter = session.unmount_callable();
        let (sender, ended) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(session.run())).map_err(failed)?;
        Ok(Self { point: point.to_owned(), device: device_at(point).ok(), unmounter, ended, _prefetcher: prefetcher })
    }

    /// Returns when it has been unmounted from outside, or has unmounted itself for a signal.
    ///
    /// A mount that is in use is detached all the same. Whoever uses it gets errors once this process has ended.
    pub fn serve_until(mut self, cancel: &CancelToken) -> Result<()> {
        while !cancel.is_cancelled() {
            match self.ended.recv_timeout(POLL_INTERVAL) {
                Ok(outcome) => return outcome.map_err(|cause| Error::io("serve", &self.point, &cause)),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        // Unmounting goes by the path. If this mount has been detached from outside, another may be there by now.
        let is_still_there = match device_at(&self.point) {
            Ok(device) => Some(device) == self.device,
            // If the mount itself was asked, it has refused because of the signal.
            Err(cause) => cause.kind() != io::ErrorKind::NotFound,
        };
        if !is_still_there {
            return Ok(());
        }
        self.unmounter.unmount().map_err(|cause| Error::io("unmount", &self.point, &cause))
    }
}

/// The kernel lets in only the user who mounts. It checks no modes for them, as they could restore any file.
fn config() -> Config {
    let mut config = Config::default();
    config.acl = SessionACL::Owner;
    config.n_threads = Some(THREADS);
    config.mount_options = vec![
        MountOption::FSName(MOUNT_NAME.to_owned()),
        MountOption::RO,
        MountOption::NoSuid,
        MountOption::NoDev,
        MountOption::NoAtime,
    ];
    config
}

fn cannot_mount(point: &Path, cause: &io::Error) -> Error {
    // What fusermount3 printed may be in it.
    let message = format!("cannot mount on {}: {}", escape_path(point), escape(cause.to_string().trim()));
    Error::new(ErrorKind::Io, message).with_hint(WHAT_IT_NEEDS)
}
