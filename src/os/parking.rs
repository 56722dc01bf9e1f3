//! Closing files without dropping the locks of the embedder, which is the program that embeds the library.
//!
//! POSIX locks, which SQLite uses, belong to a process. Closing *any* descriptor of a file drops all of the process's
//! locks on it. Another program then takes itself for the database's only user, and the embedder's commits are lost.
//!
//! So while a file is in use, a descriptor that we are done with is parked instead of closed, as SQLite does with its
//! own. The next open of that file takes it again, so they do not pile up. A thread closes the parked descriptors
//! once their files are no longer in use, and ends when none is left. A dedicated process does none of this.
//!
//! A file is in use if anyone has a byte-range lock on it, or the embedder has it open. Anyone's lock counts because
//! the kernel names only one holder, behind which the embedder's lock may hide.
//!
//! The embedder could take a lock between that check and the close. For a file that may be a database, a [`Lease`]
//! rules this out for every connection that can write. Otherwise a lock is lost only if the embedder opens the file
//! after we last listed its open files, and also locks it in the microseconds between our test for locks and the close.
//! On a network filesystem, and once [`MAX_FILES`] are parked, the window is the time that one such listing takes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};

use super::flags::PARKED_FLAGS;
use super::locks::{Lock, WHOLE_FILE, is_locked_against};
use super::open_files::{embedder_had_open_lately, embedder_has_open};
use super::platform::{self, Lease, LeaseOutcome};
use super::stat::{FileId, Freshness, Stat};
use crate::base::threads::lock;

/// Once this many files are parked, only the embedder's own databases and locked files are added. It is a small part of
/// the usual limit of 1,024 descriptors, which we share with the embedder.
const MAX_FILES: usize = 64;

/// How often parked files are checked. Until it is closed, a file keeps its space and its filesystem stays busy.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// SQLite's smallest page. The size of a database, encrypted or not, and of its `-shm` is a multiple of it.
const SMALLEST_PAGE: u64 = 512;

static PARKED: Mutex<Parked> = Mutex::new(Parked { files: BTreeMap::new(), has_sweeper: false });

struct Parked {
    /// No list is empty.
    files: BTreeMap<FileId, Vec<Spare>>,
    has_sweeper: bool,
}

/// A descriptor that we are done with, and the flags that it was opened with.
pub(super) struct Spare {
    pub file: File,
    pub flags: OFlags,
}

/// A parked descriptor of the file that has this name now, if one was opened with these flags.
pub(super) fn take(dir: BorrowedFd<'_>, name: &Path, flags: OFlags) -> Option<File> {
    if lock(&PARKED).files.is_empty() {
        return None;
    }
    let identity = platform::status(dir, name, Freshness::Usual).ok()?.0.identity();
    let mut parked = lock(&PARKED);
    let spares = parked.files.get_mut(&identity)?;
    let index = spares.iter().position(|spare| spare.flags == flags)?;
    fcntl_setfl(&spares[index].file, flags).ok()?;
    (&spares[index].file).rewind().ok()?;
    let spare = spares.swap_remove(index);
    if spares.is_empty() {
        parked.files.remove(&identity);
    }
    Some(spare.file)
}

/// Closes the descriptor if that is safe, and otherwise parks it. It must have no lock of ours left.
pub(super) fn close_or_park(spare: Spare) {
    let Ok(stat) = cached_status(&spare.file) else { return };
    if !stat.is_file() {
        drop(spare);
        return;
    }
    let identity = stat.identity();
    // Nearly every file is closed here. The test for locks comes last, to be as near to the close as it can be.
    if !may_be_database(&stat) && !embedder_had_open_lately(identity) && !is_locked(&spare.file) {
        drop(spare);
        return;
    }

    let mut parked = lock(&PARKED);
    let mut spares = parked.files.remove(&identity).unwrap_or_default();
    let is_full = spares.is_empty() && parked.files.len() >= MAX_FILES;
    spares.push(spare);
    // For a possible database this comes first even so, since a lease settles most without a new listing.
    if !is_full || may_be_database(&stat) {
        close_unless_in_use(&mut spares, &stat);
    }
    if is_full {
        close_unless_embedder_needs(&mut spares, &stat);
    }
    let Some(spare) = spares.last() else { return };
    let _ = fcntl_setfl(&spare.file, spare.flags | PARKED_FLAGS);
    parked.files.insert(identity, spares);
    if !parked.has_sweeper {
        // If no thread can be started, the next descriptor that is parked tries again.
        parked.has_sweeper = std::thread::Builder::new().name("snapkeep-close".to_owned()).spawn(sweep).is_ok();
    }
    // A subscriber runs the embedder's code, which must not be able to hold up every other open and close.
    drop(parked);
    tracing::trace!(inode = identity.inode, "keeping a file open, as closing it could drop this program's locks");
}

/// Closes all the spare descriptors of one file, or none.
fn close_unless_in_use(spares: &mut Vec<Spare>, stat: &Stat) {
    let Some(Spare { file, .. }) = spares.last() else { return };
    if embedder_had_open_lately(stat.identity()) {
        return;
    }
    if platform::filesystem_of(file.as_fd(), stat.device).is_network() {
        // Only a real open gets past the caches there, so a file that others write must not be parked and reused.
        close_unless_embedder_needs(spares, stat);
        return;
    }
    // It lasts until the descriptors are closed.
    let mut lease = None;
    if may_be_database(stat) {
        // A descriptor of our own that can write would have the lease refused for ever.
        let can_write = spares.iter().any(|spare| spare.flags.contains(OFlags::RDWR));
        let outcome = if can_write { LeaseOutcome::Unavailable } else { lease_unless_locked(file) };
        match outcome {
            LeaseOutcome::Granted(granted) => lease = Some(granted),
            LeaseOutcome::Refused => return,
            LeaseOutcome::Unavailable if embedder_has_open(stat.identity()) => return,
            LeaseOutcome::Unavailable => {}
        }
    }
    if lease.is_some() || !is_locked(file) {
        spares.clear();
    }
}

/// A lease does not see a connection that only reads, but that connection's lock does show.
fn lease_unless_locked(file: &File) -> LeaseOutcome {
    if is_locked(file) { LeaseOutcome::Refused } else { Lease::take(file) }
}

/// As [`close_unless_in_use`], but the descriptors stay only for a database or a locked file that the embedder has
/// open.
fn close_unless_embedder_needs(spares: &mut Vec<Spare>, stat: &Stat) {
    let Some(Spare { file, .. }) = spares.last() else { return };
    // An old "yes" only keeps a descriptor a little longer. It spares a listing for each of the embedder's databases.
    let is_open = || embedder_had_open_lately(stat.identity()) || embedder_has_open(stat.identity());
    let is_needed = (may_be_database(stat) || is_locked(file)) && is_open();
    if !is_needed {
        spares.clear();
    }
}

fn sweep() {
    loop {
        std::thread::sleep(SWEEP_INTERVAL);
        let mut parked = lock(&PARKED);
        for spares in parked.files.values_mut() {
            match cached_status(&spares[0].file) {
                Ok(stat) => close_unless_in_use(spares, &stat),
                // The file is stale or its filesystem is gone, and the locks with it.
                Err(_) => spares.clear(),
            }
        }
        parked.files.retain(|_, spares| !spares.is_empty());
        if parked.files.is_empty() {
            parked.has_sweeper = false;
            return;
        }
    }
}

fn cached_status(file: &File) -> io::Result<Stat> {
    Ok(platform::status(file.as_fd(), Path::new(""), Freshness::Cached)?.0)
}

fn may_be_database(stat: &Stat) -> bool {
    stat.size > 0 && stat.size.is_multiple_of(SMALLEST_PAGE)
}

/// Whether there is any byte-range lock on the file but those that we took through this descriptor.
fn is_locked(file: &File) -> bool {
    is_locked_against(file.as_fd(), Lock::Exclusive, WHOLE_FILE).unwrap_or(false)
}
