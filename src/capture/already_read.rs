//! The files that a capture has read, so that a further round does not read them again unless they have changed.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::format::snapshot::{Entry, Node};
use crate::format::{Xattr, codec};
use crate::os::Stat;
use crate::root::Fingerprint;

/// A smaller file takes little longer to read again than to look at, and its record is about as large as it is. So
/// only this many of those are remembered.
const SMALL_FILE: u64 = 1024;
const MAX_SMALL_FILES: usize = 4096;

/// What reading a file found.
type Contents = (Node, Vec<Xattr>);

#[derive(Default)]
pub(super) struct AlreadyRead {
    /// Few captures have a further round. So to save memory this round's files stay encoded, one handful in each item.
    this_round: Mutex<Vec<Box<[u8]>>>,
    earlier_rounds: HashMap<Fingerprint, Contents>,
    small_files: AtomicUsize,
}

/// The key for a file whose status tells it from every other. It is recognised even after a rename of its directory.
pub(super) fn key_by_status(stat: &Stat) -> Fingerprint {
    Fingerprint::new([stat], &(stat.device, None::<&RelPath>))
}

/// The key for a file that is recognised only if both its status and its path are the same.
pub(super) fn key_by_path(stat: &Stat, path: &RelPath) -> Fingerprint {
    Fingerprint::new([stat], &(stat.device, Some(path)))
}

impl AlreadyRead {
    pub fn add(&self, files: &[(Fingerprint, &Entry)]) {
        let mut records = Vec::new();
        for (key, entry) in files {
            if entry.size() >= SMALL_FILE || self.small_files.fetch_add(1, Ordering::Relaxed) < MAX_SMALL_FILES {
                records.push((key, (&entry.node, &entry.meta.xattrs)));
            }
        }
        if !records.is_empty() {
            let encoded = codec::encode(&records).into();
            lock(&self.this_round).push(encoded);
        }
    }

    /// Makes what this round has added visible to [`Self::find`].
    pub fn end_round(&mut self) {
        for encoded in lock(&self.this_round).drain(..) {
            // If a handful is too large for the decoder, its files are read again.
            let files: Vec<(Fingerprint, Contents)> = codec::decode(&encoded, "files").unwrap_or_default();
            self.earlier_rounds.extend(files);
        }
    }

    /// What an earlier round found in this file.
    pub fn find(&self, stat: &Stat, path: &RelPath) -> Option<&Contents> {
        // This spares the first round two hashes for each file.
        if self.earlier_rounds.is_empty() {
            return None;
        }
        self.earlier_rounds.get(&key_by_status(stat)).or_else(|| self.earlier_rounds.get(&key_by_path(stat, path)))
    }
}
