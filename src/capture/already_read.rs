//! The files that a capture has read, so that looking again costs no second reading.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::format::{Xattr, codec};
use crate::os::Stat;
use crate::root::Fingerprint;
use crate::snapshot::{Entry, Node};

type Contents = (Node, Vec<Xattr>);

#[derive(Default)]
pub(super) struct AlreadyRead {
    /// Few captures look again, so this round's files are only kept encoded, a handful in each.
    this_round: Mutex<Vec<Box<[u8]>>>,
    earlier_rounds: HashMap<Fingerprint, Contents>,
}

/// Without `path`, the status alone has to tell the file from every other.
pub(super) fn key(stat: &Stat, path: Option<&RelPath>) -> Fingerprint {
    Fingerprint::new([stat], &(stat.device, path))
}

impl AlreadyRead {
    pub fn add(&self, files: &[(Fingerprint, &Entry)]) {
        let files: Vec<_> = files.iter().map(|(key, entry)| (key, (&entry.node, &entry.meta.xattrs))).collect();
        let encoded = codec::encode(&files).into();
        lock(&self.this_round).push(encoded);
    }

    pub fn end_round(&mut self) {
        for encoded in lock(&self.this_round).drain(..) {
            // A handful that is too large to decode is simply read again.
            let files: Vec<(Fingerprint, Contents)> = codec::decode(&encoded, "files").unwrap_or_default();
            self.earlier_rounds.extend(files);
        }
    }

    pub fn find(&self, stat: &Stat, path: &RelPath) -> Option<&Contents> {
        if self.earlier_rounds.is_empty() {
            return None;
        }
        self.earlier_rounds.get(&key(stat, None)).or_else(|| self.earlier_rounds.get(&key(stat, Some(path))))
    }
}
