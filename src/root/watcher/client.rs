//! A checkpoint's side of the talk with a watcher.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::debug;

use super::address::WatcherAddress;
use super::messages::{Answer, Conditions, Question, Visit};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::codec;
use crate::os::{self, Dir, FileId};
use crate::root::scan::Scan;
use crate::root::summary::Unchanged;

/// After so many walks that were each outdated by the time they ended, nothing is passed over.
const MAX_PARTIAL_WALKS: u32 = 3;

pub(crate) struct WatcherClient {
    folder: Dir,
    socket_name: String,
    conditions: Conditions,
    is_distrusted: AtomicBool,
}

impl WatcherClient {
    /// Fails if no watcher has been there. `own_files` are those that the walk leaves out.
    pub fn new(address: &WatcherAddress, root: &Path, own_files: &[FileId]) -> io::Result<Self> {
        let folder = address.open_folder()?;
        let socket_name = address.socket_name();
        folder.stat(&socket_name)?;
        let identity = address.disk.open_dir(root)?.as_file().stat()?.identity();
        let conditions = blake3::hash(&codec::encode(&(identity, os::mounts_within(root)?, own_files))).into();
        Ok(Self { folder, socket_name, conditions, is_distrusted: AtomicBool::new(false) })
    }

    /// Has `walk` pass over what the watcher vouches for.
    ///
    /// A file could meanwhile move from a directory that is still to be listed into one that is passed over. So a walk
    /// counts only if the watcher vouches for the same afterwards.
    pub(in crate::root) fn walk_what_changed(&self, walk: &dyn Fn(Option<&Unchanged>) -> Result<Scan>) -> Result<Scan> {
        let mut latest = self.ask();
        let mut partial_walks = 0;
        loop {
            let Some(Answer { ticket, mut unchanged }) = latest else { return walk(None) };
            if partial_walks == MAX_PARTIAL_WALKS || self.is_distrusted() {
                unchanged.clear();
            }
            debug!(directories = unchanged.len(), "walking all but what the watcher vouches for");
            let mut scan = walk(Some(&unchanged))?;
            // Such a root is walked again after the reading, and the two walks are compared. So both have to be whole.
            if scan.hides_moves {
                return if unchanged.is_empty() { Ok(scan) } else { walk(None) };
            }
            scan.ticket = Some(ticket);
            if unchanged.is_empty() {
                return Ok(scan);
            }
            latest = self.ask();
            if latest.as_ref().is_some_and(|now| unchanged.keys().all(|path| now.unchanged.contains_key(path))) {
                return Ok(scan);
            }
            partial_walks += 1;
        }
    }

    /// From now on, every walk lists everything.
    pub fn distrust(&self) {
        self.is_distrusted.store(true, Ordering::Relaxed);
    }

    pub fn is_distrusted(&self) -> bool {
        self.is_distrusted.load(Ordering::Relaxed)
    }

    /// Tells the watcher what a walk found.
    pub fn report(&self, scan: &Scan, visits: Vec<(RelPath, Visit)>) {
        if let Some(ticket) = scan.ticket {
            self.exchange(&Question::Walked(self.conditions, ticket, visits));
        }
    }

    fn ask(&self) -> Option<Answer> {
        codec::decode(&self.exchange(&Question::WhatIsUnchanged(self.conditions))?, "the watcher's answer").ok()
    }

    fn exchange(&self, question: &Question) -> Option<Vec<u8>> {
        let answer = os::exchange(&self.folder, &self.socket_name, &codec::encode(question));
        answer.inspect_err(|cause| debug!(%cause, "no watcher answers")).ok()
    }
}
