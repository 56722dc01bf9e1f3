//! A read lease, by which the kernel vouches that nobody has a file open for writing, and makes whoever
//! opens it for writing wait until the lease is dropped. We hold one only for the few calls that close a file, or to
//! ask that question.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::fs::{Mode, OFlags};

use super::dirs::path_of;
use crate::os::flags::PARKED_FLAGS;

/// From `<fcntl.h>`. The libc crate has it for some targets only.
const F_SETSIG: libc::c_int = 10;

/// Dropping it closes a descriptor of the file. The kernel ends the lease only after it has done the harm of that.
pub(crate) struct Lease {
    _file: File,
}

pub(crate) enum LeaseOutcome {
    Granted(Lease),
    /// Some process has the file open for writing. A network filesystem may say so of any file.
    Refused,
    /// The file is another user's, or the system has no leases.
    Unavailable,
}

impl Lease {
    /// `file` has to be open for reading only. Whatever the outcome, no POSIX lock of a writer is lost.
    pub fn take(file: &File) -> LeaseOutcome {
        if let Err(cause) = set_lease(file) {
            return outcome_of(&cause);
        }
        // A lease lasts until the last copy of its descriptor is closed. A mapping or a forked child may have a copy
        // of `file`, and writers would then wait for most of a minute. So the lease moves to a new descriptor.
        let outcome = match lease_anew(file) {
            Ok(lease) => LeaseOutcome::Granted(lease),
            Err(cause) => outcome_of(&cause),
        };
        let _ = control(file, libc::F_SETLEASE, libc::F_UNLCK);
        outcome
    }
}

/// Whether the kernel vouches that no process, of any user, has the file open or mapped for writing.
pub(crate) fn has_no_writer(file: &File) -> bool {
    set_lease(file).is_ok() && control(file, libc::F_SETLEASE, libc::F_UNLCK).is_ok()
}

fn lease_anew(file: &File) -> io::Result<Lease> {
    let path = path_of(file.as_fd())?;
    let file = File::from(rustix::fs::open(path, PARKED_FLAGS | OFlags::CLOEXEC, Mode::empty())?);
    set_lease(&file)?;
    Ok(Lease { _file: file })
}

fn set_lease(file: &File) -> io::Result<()> {
    // The kernel signals the holder of a lease when a writer begins to wait. The usual SIGIO would kill the
    // process, whereas SIGURG is ignored unless the embedder has asked for it.
    control(file, F_SETSIG, libc::SIGURG)?;
    control(file, libc::F_SETLEASE, libc::F_RDLCK)
}

fn outcome_of(cause: &io::Error) -> LeaseOutcome {
    if cause.kind() == io::ErrorKind::WouldBlock { LeaseOutcome::Refused } else { LeaseOutcome::Unavailable }
}

fn control(file: &File, command: libc::c_int, argument: libc::c_int) -> io::Result<()> {
    // SAFETY: both commands that are used here take an integer, and touch no memory of ours.
    #[expect(unsafe_code)]
    let outcome = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_lease_keeps_writers_out_without_killing_us_and_does_not_stay_with_the_first_descriptor() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let open_for_writing = || File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&path);
        let file = File::open(&path).unwrap();
        let LeaseOutcome::Granted(lease) = Lease::take(&file) else { return };

        assert_eq!(open_for_writing().unwrap_err().kind(), io::ErrorKind::WouldBlock);
        // SAFETY: the command takes no argument, and touches no memory of ours.
        #[expect(unsafe_code)]
        let on_the_first = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLEASE) };
        assert_eq!(on_the_first, libc::F_UNLCK);
        drop(lease);

        let _writer = File::options().write(true).open(&path).unwrap();
        assert!(matches!(Lease::take(&file), LeaseOutcome::Refused));
    }
}
