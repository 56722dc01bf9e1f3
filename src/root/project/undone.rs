//! Telling what a rewind wrote from what has come since. Its undo takes back the first, whatever the rules say now.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::path::RelPath;
use crate::format::Time;
use crate::format::snapshot::{Origin, Record};
use crate::os::{Dir, Stat};
use crate::snapshot::Trees;

/// FAT rounds a time by up to this much.
const COARSEST_TIME_SECONDS: u64 = 2;

#[derive(Clone)]
pub(crate) struct UndoneRewind {
    pub began: Time,
    pub trees: Arc<Trees>,
    /// The snapshot that it put back, unless that has been forgotten since.
    pub written: Option<Record>,
}

impl UndoneRewind {
    /// Whether the file is still as the rewind wrote it. An old mtime does not show that, since `mv` keeps one too.
    pub(super) fn wrote(&self, path: &RelPath, stat: &Stat) -> bool {
        let Some(written) = &self.written else { return false };
        let Ok(Some(entry)) = self.trees.find(&written.root, path) else { return false };
        let has_time = |time: Time| time.seconds.abs_diff(stat.mtime.seconds) <= COARSEST_TIME_SECONDS;
        // A rewind that touches its files gives them the time at which it began.
        let is_as_old = stat.mtime <= self.began && (has_time(entry.meta.mtime) || has_time(self.began));
        !stat.is_file() || (entry.size() == stat.size && is_as_old)
    }

    /// Whether anything has since been committed, staged or fetched in the repository at `top`, its linked work trees or
    /// its submodules. Each of those adds a file beneath some `objects`, and a mere checkout adds none.
    pub(super) fn has_later_objects(&self, top: &RelPath, git: &Dir) -> bool {
        let mut pending = vec![(PathBuf::from("."), top.clone(), false)];
        while let Some((in_git, dir_path, is_in_objects)) = pending.pop() {
            let Ok(dir) = git.open_dir(&in_git) else { continue };
            for name in dir.names().unwrap_or_default() {
                let Ok(stat) = dir.stat(&name) else { continue };
                let path = dir_path.join(&name);
                if stat.is_dir() {
                    pending.push((in_git.join(&name), path, is_in_objects || name.as_bytes() == b"objects"));
                } else if is_in_objects && (stat.mtime > self.began || self.checkpoint_lacks(&path)) {
                    return true;
                }
            }
        }
        false
    }

    /// A repository that was moved in has old times too. A safety snapshot holds only some paths, and so proves nothing.
    fn checkpoint_lacks(&self, path: &RelPath) -> bool {
        let checkpoint = self.written.as_ref().filter(|record| !matches!(record.origin, Origin::Safety(_)));
        checkpoint.is_some_and(|record| matches!(self.trees.find(&record.root, path), Ok(None)))
    }
}
