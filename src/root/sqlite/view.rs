//! A database as a capture reads it where it lies: the original's attributes, over the bytes of one commit.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use super::COPY;
use super::copy::PIECE;
use super::original::Original;
use super::wal::Pinned;
use crate::os::System;
use crate::os::{File, Stat};
use crate::root::file::xattrs_of;
use crate::root::{LiveFile, LocalRoot, Readable, Scratch, Xattrs};

/// A pinned commit keeps checkpoints from running, so a slow store must not keep one pinned. When less
/// than this much is read in this time, the database is copied and let go.
const SLOWEST: (u64, Duration) = (64 << 20, Duration::from_secs(1));

pub(super) enum Bytes {
    AsTheyLie,
    Copy(File),
    Pinned(Box<Pinned>),
}

struct Shared {
    bytes: RwLock<Bytes>,
    original: Original,
    lately_read: AtomicU64,
}

pub(super) struct View {
    shared: Arc<Shared>,
    stat: Stat,
    /// Dropping the sender stops the thread.
    watch: Option<(Sender<()>, JoinHandle<()>)>,
}

impl View {
    pub fn new(root: &LocalRoot, original: Original, bytes: Bytes) -> io::Result<Self> {
        let size = match &bytes {
            Bytes::AsTheyLie => original.stat.size,
            Bytes::Copy(copy) => copy.stat()?.size,
            Bytes::Pinned(pinned) => pinned.size,
        };
        let stat = Stat { size, ..original.stat };
        let is_pinned = matches!(bytes, Bytes::Pinned(_));
        let shared = Arc::new(Shared { bytes: bytes.into(), original, lately_read: 0.into() });
        let watch = is_pinned.then(|| {
            let (sender, stop) = mpsc::channel();
            let (shared, scratch, system) = (shared.clone(), root.scratch.clone(), root.system.clone());
            // Without room for a copy, the commit simply stays pinned.
            let watch = move || drop(shared.let_go_if_slow(&stop, &scratch, &system));
            std::thread::Builder::new().spawn(watch).map(|thread| (sender, thread))
        });
        Ok(Self { watch: watch.transpose()?, shared, stat })
    }
}

impl Shared {
    fn bytes(&self) -> RwLockReadGuard<'_, Bytes> {
        self.bytes.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn let_go_if_slow(&self, stop: &Receiver<()>, scratch: &Scratch, system: &System) -> io::Result<()> {
        loop {
            match stop.recv_timeout(SLOWEST.1) {
                Err(RecvTimeoutError::Timeout) if self.lately_read.swap(0, Ordering::Relaxed) >= SLOWEST.0 => {}
                Err(RecvTimeoutError::Timeout) => break,
                _ => return Ok(()),
            }
        }
        let copy = scratch.make(system)?.dir.create(COPY, 0o600)?;
        if let Bytes::Pinned(pinned) = &*self.bytes() {
            let mut piece = Vec::new();
            for offset in (0..pinned.size).step_by(PIECE as usize) {
                if stop.try_recv() != Err(TryRecvError::Empty) {
                    return Ok(());
                }
                piece.clear();
                pinned.read_into(&self.original.file, offset..offset + PIECE, &mut piece)?;
                copy.write_at(&piece, offset)?;
            }
            if !pinned.has_held(&self.original)? {
                return Ok(());
            }
        }
        *self.bytes.write().unwrap_or_else(PoisonError::into_inner) = Bytes::Copy(copy);
        Ok(())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.watch.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Readable for View {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let Shared { original, lately_read, .. } = &*self.shared;
        let count = match &*self.shared.bytes() {
            Bytes::AsTheyLie => original.file.read_into(range, buffer),
            Bytes::Copy(copy) => copy.read_into(range, buffer),
            Bytes::Pinned(pinned) => pinned.read_into(&original.file, range, buffer),
        }?;
        lately_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl LiveFile for View {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        xattrs_of(&self.shared.original.file)
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        let steady = match &*self.shared.bytes() {
            Bytes::AsTheyLie => self.shared.original.lies_still()?,
            Bytes::Copy(_) => true,
            Bytes::Pinned(pinned) => pinned.has_held(&self.shared.original)?,
        };
        if steady { Ok(None) } else { self.shared.original.file.stat().map(Some) }
    }
}
