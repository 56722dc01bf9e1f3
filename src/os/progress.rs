//! How a call reports its progress, and how it is asked to stop.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A stretch of long work. `Display` gives a word or two for a progress bar.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Reading a root into a new snapshot.
    Saving,
    /// Reading an archive or a directory into a new snapshot.
    Importing,
    /// Reading a root in order to compare it with a snapshot.
    Comparing,
    /// Taking the safety snapshot before a restore in place.
    SavingForUndo,
    /// Writing a snapshot's files.
    Restoring,
    /// Writing a snapshot as an archive.
    Exporting,
    /// Copying a history, which is given as `NAME@HOST`, to another store.
    Copying(String),
    /// Checking the structure of snapshots.
    Checking,
    /// Checking the contents of files.
    Verifying,
    /// Rewriting packs without their waste.
    Repacking,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saving => f.write_str("Saving"),
            Self::Importing => f.write_str("Importing"),
            Self::Comparing => f.write_str("Comparing"),
            Self::SavingForUndo => f.write_str("Saving what is there now"),
            Self::Restoring => f.write_str("Restoring"),
            Self::Exporting => f.write_str("Exporting"),
            Self::Copying(history) => write!(f, "Copying {history}"),
            Self::Checking => f.write_str("Checking"),
            Self::Verifying => f.write_str("Verifying"),
            Self::Repacking => f.write_str("Repacking"),
        }
    }
}

/// Hears the progress of a call. It is called from the call's own threads, so it has to be quick.
pub trait Progress: Send + Sync {
    /// A phase of about `total` bytes begins, which ends the one before.
    fn begin(&self, _phase: Phase, _total: u64) {}

    /// This many more bytes of the phase are done.
    fn advance(&self, _bytes: u64) {}

    /// No phase is running any more. It may be called when none was.
    fn end(&self) {}
}

/// Asks a call to stop. Clones share one flag, so any thread can cancel.
///
/// The call rolls back what it has begun, and fails with [`Interrupted`](crate::ErrorKind::Interrupted).
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels every call that has this token, now or later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// For a flag that a signal handler sets.
impl From<Arc<AtomicBool>> for CancelToken {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
