//! A database that is read in place: the original's attributes, over the bytes of one commit.
//!
//! A pinned commit keeps WAL checkpoints from running, so the WAL grows meanwhile. A slow store must not prolong
//! that, so a thread watches the pace of the reading, and if it is slow moves the commit into a private copy.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use tracing::debug;

use super::copy::{COPY_NAME, PIECE};
use super::original::Original;
use super::wal::PinnedCommit;
use crate::base::error::describe;
use crate::base::text::{escape, escape_path};
use crate::os::{File, Stat, System};
use crate::root::file::xattrs_of;
use crate::root::readable::{LiveFile, Readable, Xattrs};
use crate::root::scratch::Scratch;

/// Reading is slow if it gets through less than this in one interval. A local copy is then the quicker way to unpin.
const LEAST_BYTES_PER_INTERVAL: u64 = 64 << 20;
const INTERVAL: Duration = Duration::from_secs(1);

/// Where a view's bytes come from.
pub(super) enum ViewSource {
    /// The database file alone.
    Original,
    Pinned(Box<PinnedCommit>),
    /// A copy of what was pinned.
    Copy(File),
}

pub(super) struct View {
    state: Arc<ViewState>,
    stat: Stat,
    watcher: Option<PaceWatcher>,
}

/// What a view shares with its watcher.
struct ViewState {
    backing: RwLock<ViewSource>,
    original: Original,
    read_in_this_interval: AtomicU64,
}

struct PaceWatcher {
    /// Dropping this stops the thread.
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl View {
    pub fn new(original: Original, backing: ViewSource, scratch: &Scratch, system: &System) -> io::Result<Self> {
        let size = match &backing {
            ViewSource::Original => original.stat.size,
            ViewSource::Pinned(commit) => commit.size,
            ViewSource::Copy(copy) => copy.stat()?.size,
        };
        let stat = Stat { size, ..original.stat };
        let is_pinned = matches!(backing, ViewSource::Pinned(_));
        let state =
            Arc::new(ViewState { backing: RwLock::new(backing), original, read_in_this_interval: AtomicU64::new(0) });
        let watcher =
            if is_pinned { Some(PaceWatcher::start(state.clone(), scratch.clone(), system.clone())?) } else { None };
        Ok(Self { state, stat, watcher })
    }
}

impl PaceWatcher {
    fn start(state: Arc<ViewState>, scratch: Scratch, system: System) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            if state.wait_until_slow(&stopped)
                && let Err(cause) = state.copy_and_unpin(&stopped, &scratch, &system)
            {
                debug!("a database stays pinned, because it cannot be copied: {}", escape(describe(&cause)));
            }
        })?;
        Ok(Self { stop, thread })
    }
}

impl ViewState {
    fn backing(&self) -> RwLockReadGuard<'_, ViewSource> {
        self.backing.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if the view is dropped first.
    fn wait_until_slow(&self, stopped: &Receiver<()>) -> bool {
        while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if self.read_in_this_interval.swap(0, Ordering::Relaxed) < LEAST_BYTES_PER_INTERVAL {
                return true;
            }
        }
        false
    }

    fn copy_and_unpin(&self, stopped: &Receiver<()>, scratch: &Scratch, system: &System) -> io::Result<()> {
        debug!(
            path = %escape_path(self.original.name.as_ref()),
            "copying a pinned database, because it is read slowly"
        );
        // The directory is removed at once. The open file lives on without a name.
        let copy = scratch.make(system)?.dir.create(COPY_NAME, 0o600)?;
        if let ViewSource::Pinned(commit) = &*self.backing() {
            let mut piece = Vec::new();
            for offset in (0..commit.size).step_by(PIECE as usize) {
                if stopped.try_recv() != Err(TryRecvError::Empty) {
                    return Ok(());
                }
                piece.clear();
                commit.read_into(&self.original.file, offset..offset + PIECE, &mut piece)?;
                copy.write_at(&piece, offset)?;
            }
            // The view stays as it is, so that `changed` reports this.
            if !commit.has_held(&self.original)? {
                return Ok(());
            }
        }
        *self.backing.write().unwrap_or_else(PoisonError::into_inner) = ViewSource::Copy(copy);
        Ok(())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if let Some(PaceWatcher { stop, thread }) = self.watcher.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Readable for View {
    fn allows_any_order(&self) -> bool {
        true
    }

    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let file = &self.state.original.file;
        let count = match &*self.state.backing() {
            ViewSource::Original => file.read_into(range, buffer)?,
            ViewSource::Pinned(commit) => commit.read_into(file, range, buffer)?,
            ViewSource::Copy(copy) => copy.read_into(range, buffer)?,
        };
        self.state.read_in_this_interval.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl LiveFile for View {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        xattrs_of(&self.state.original.file)
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        let original = &self.state.original;
        let has_held = match &*self.state.backing() {
            ViewSource::Original => original.is_unchanged()?,
            ViewSource::Pinned(commit) => commit.has_held(original)?,
            ViewSource::Copy(_) => true,
        };
        if has_held { Ok(None) } else { Ok(Some(original.file.stat()?)) }
    }
}
