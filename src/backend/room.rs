//! The free space on a local store's disk, and the blocks that the store holds back for the day when there is none.
//!
//! The blocks belong to an empty file, `reserve`. Nothing depends on it, so no failure here fails any work.

use std::io;
use std::sync::Arc;

use tracing::debug;

use crate::os::Dir;

const RESERVE: &str = "reserve";

pub(crate) struct Room {
    root: Arc<Dir>,
}

impl Room {
    pub(super) fn new(root: Arc<Dir>) -> Self {
        Self { root }
    }

    /// `None` if the filesystem does not say.
    pub fn free_bytes(&self) -> Option<u64> {
        self.root.as_file().free_space().ok().flatten()
    }

    /// Holds back at least `bytes`, or as much of that as there is.
    pub fn reserve(&self, bytes: u64) {
        if let Err(cause) = self.try_to_reserve(bytes) {
            debug!(%cause, bytes, "cannot hold back room for a full disk");
        }
    }

    fn try_to_reserve(&self, mut bytes: u64) -> io::Result<()> {
        let file = self.root.open_or_create(RESERVE)?;
        loop {
            match file.hold_blocks(bytes) {
                Err(cause) if cause.kind() == io::ErrorKind::StorageFull && bytes > 1 => bytes /= 2,
                outcome => return outcome,
            }
        }
    }

    pub fn release(&self) {
        debug!("giving up the room that was held back");
        // Some filesystems count blocks as free only once their release is on the disk.
        let released = self.root.open_for_writing(RESERVE).and_then(|file| file.set_len(0).and_then(|()| file.sync()));
        if let Err(cause) = released {
            debug!(%cause, "no room could be released");
        }
    }
}
