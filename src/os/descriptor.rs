//! A descriptor that we own, and that is never closed at the cost of the embedder's locks.
//!
//! Every file that may already exist is opened through [`Descriptor::open`]. See `parking.rs` for why.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{FlockOperation, Mode, OFlags, flock, openat};

use super::flags::OWN_FLAGS;
use super::locks::{self, Lock, WHOLE_FILE};
use super::parking::{self, Spare};
use super::process::is_dedicated;

pub(super) struct Descriptor {
    /// It is `None` only while this is being dropped.
    file: Option<File>,
    /// If the embedder may have locks on the file, the flags that it was opened with. Otherwise it is simply closed.
    parking_flags: Option<OFlags>,
    has_flock: AtomicBool,
    has_locked_bytes: AtomicBool,
}

impl Descriptor {
    /// Opens a file that exists. It follows no link, and does not block should the name have become a FIFO.
    pub fn open(dir: BorrowedFd<'_>, name: &Path, flags: OFlags) -> rustix::io::Result<Self> {
        let flags = flags | OWN_FLAGS | OFlags::CLOEXEC | OFlags::NOCTTY;
        if is_dedicated() {
            return Ok(Self::private(openat(dir, name, flags, Mode::empty())?));
        }
        let file = match parking::take(dir, name, flags) {
            Some(file) => file,
            None => openat(dir, name, flags, Mode::empty())?.into(),
        };
        Ok(Self::new(file, Some(flags)))
    }

    /// For what the embedder has no POSIX lock on: a directory, a file that we have just made, or a lock file of ours.
    pub fn private(fd: impl Into<OwnedFd>) -> Self {
        Self::new(fd.into().into(), None)
    }

    fn new(file: File, parking_flags: Option<OFlags>) -> Self {
        Self {
            file: Some(file),
            parking_flags,
            has_flock: AtomicBool::new(false),
            has_locked_bytes: AtomicBool::new(false),
        }
    }

    /// Takes `flock` until this is dropped, unless another holder is in the way.
    pub fn try_flock(&self, lock: Lock) -> io::Result<bool> {
        let is_taken = locks::try_flock(self.as_fd(), lock)?;
        self.has_flock.fetch_or(is_taken, Ordering::Relaxed);
        Ok(is_taken)
    }

    /// Locks bytes until this is dropped, unless another holder is in the way.
    pub fn try_lock_bytes(&self, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
        let is_taken = locks::try_lock_bytes(self.as_fd(), lock, bytes)?;
        self.has_locked_bytes.fetch_or(is_taken, Ordering::Relaxed);
        Ok(is_taken)
    }
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("a descriptor has its file until it is dropped")
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // Closing would not end the lock while a copy of the descriptor lives, and a program that another thread is
        // starting has one for a moment. The next call on the same root would then fail as busy.
        if *self.has_flock.get_mut() {
            let _ = flock(self.as_fd(), FlockOperation::Unlock);
        }
        if *self.has_locked_bytes.get_mut() {
            let _ = locks::unlock_bytes(self.as_fd(), WHOLE_FILE);
        }
        if let Some(flags) = self.parking_flags
            && let Some(file) = self.file.take()
        {
            parking::close_or_park(Spare { file, flags });
        }
    }
}

#[cfg(test)]
mod tests {
    use rustix::fs::{CWD, fcntl_lock};

    use super::*;
    use crate::os::locks::is_locked_against;
    use crate::os::open_files::holders_of;
    use crate::os::platform::{self, Lease, LeaseOutcome};
    use crate::os::stat::Freshness;

    fn one_page() -> tempfile::TempPath {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, [7; 4096]).unwrap();
        path
    }

    #[test]
    fn a_lock_ends_with_its_holder_although_a_starting_program_has_a_copy() {
        let path = one_page();
        let open = || Descriptor::private(File::open(&path).unwrap());
        let holder = open();
        assert!(holder.try_flock(Lock::Exclusive).unwrap());
        let _copy = holder.try_clone().unwrap();
        assert!(!open().try_flock(Lock::Exclusive).unwrap());

        drop(holder);

        assert!(open().try_flock(Lock::Exclusive).unwrap());
    }

    #[test]
    fn a_lock_on_bytes_ends_with_its_holder_although_a_starting_program_has_a_copy() {
        let path = one_page();
        let is_locked = || is_locked_against(File::open(&path).unwrap().as_fd(), Lock::Exclusive, WHOLE_FILE).unwrap();
        let holder = Descriptor::private(File::open(&path).unwrap());
        assert!(holder.try_lock_bytes(Lock::Shared, 0..1).unwrap());
        let _copy = holder.try_clone().unwrap();
        assert!(is_locked());

        drop(holder);

        assert!(!is_locked());
    }

    #[test]
    fn this_process_holds_a_file_only_by_a_descriptor_of_the_embedder() {
        let path = one_page();
        let of_another_call = Descriptor::open(CWD, &path, OFlags::RDONLY).unwrap();
        let identity = platform::status(of_another_call.as_fd(), Path::new(""), Freshness::Usual).unwrap().0.identity();
        let this_process = format!("(pid {})", std::process::id());
        let is_held = || holders_of(&[identity]).unwrap().iter().any(|(_, holder)| holder.ends_with(&this_process));
        assert!(!is_held());

        let _of_the_embedder = File::open(&path).unwrap();

        assert!(is_held());
    }

    #[test]
    fn an_embedder_that_connects_anew_for_each_request_never_loses_its_lock() {
        let path = one_page();
        if matches!(Lease::take(&File::open(&path).unwrap()), LeaseOutcome::Unavailable) {
            // Without leases there is a short window, so the outcome would depend on timing.
            return;
        }
        let is_done = AtomicBool::new(false);
        let mut lost = 0;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    drop(Descriptor::open(CWD, &path, OFlags::RDONLY).unwrap());
                }
            });
            for request in 0..5_000 {
                // The file is closed most of the time, so that our descriptors are closed too, and not only parked.
                std::thread::sleep(std::time::Duration::from_micros(200 + request % 100));
                let connection = File::options().read(true).write(true).open(&path).unwrap();
                fcntl_lock(&connection, FlockOperation::LockExclusive).unwrap();
                for _ in 0..10 {
                    if !is_locked_against(connection.as_fd(), Lock::Shared, WHOLE_FILE).unwrap() {
                        lost += 1;
                    }
                }
            }
            is_done.store(true, Ordering::Relaxed);
        });
        assert_eq!(lost, 0);
    }
}
