//! Telling what a rewind wrote from what has come since. Its undo takes back the first, whatever the rules say now.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::path::RelPath;
use crate::format::Time;
use crate::format::snapshot::Entry;
use crate::os::{Dir, Stat};
use crate::snapshot::Trees;

/// FAT rounds a time by up to this much.
const COARSEST_TIME_SECONDS: u64 = 2;

#[derive(Clone)]
pub(crate) struct UndoneRewind {
    pub began: Time,
    pub trees: Arc<Trees>,
    /// The root entry of what it put back, unless that has been forgotten since.
    pub written: Option<Entry>,
}

impl UndoneRewind {
    /// Whether the file is still as the rewind wrote it. An old mtime does not show that, since `mv` keeps one too.
    pub(super) fn wrote(&self, path: &RelPath, stat: &Stat) -> bool {
        let Some(root) = &self.written else { return false };
        let Ok(Some(entry)) = self.trees.find(root, path) else { return false };
        let has_its_time = entry.meta.mtime.seconds.abs_diff(stat.mtime.seconds) <= COARSEST_TIME_SECONDS;
        !stat.is_file() || (entry.size() == stat.size && has_its_time && stat.mtime <= self.began)
    }

    /// Whether anything has been committed, staged or fetched since, in the repository, its linked work trees or its
    /// submodules. Each of those adds a file beneath some `objects`, and a mere checkout adds none.
    pub(super) fn has_later_objects(&self, git: &Dir) -> bool {
        let mut pending = vec![(PathBuf::from("."), false)];
        while let Some((path, is_in_objects)) = pending.pop() {
            let Ok(dir) = git.open_dir(&path) else { continue };
            for name in dir.names().unwrap_or_default() {
                let Ok(stat) = dir.stat(&name) else { continue };
                if stat.is_dir() {
                    pending.push((path.join(&name), is_in_objects || name.as_bytes() == b"objects"));
                } else if is_in_objects && stat.mtime > self.began {
                    return true;
                }
            }
        }
        false
    }
}
