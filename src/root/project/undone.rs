//! Telling what a rewind wrote from what has come since. Its undo takes back the first, whatever the rules say now.

use std::path::PathBuf;
use std::sync::Arc;

use super::objects::is_inner_repository;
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

/// A directory in a `.git`.
struct Place {
    in_git: PathBuf,
    path: RelPath,
    is_in_objects: bool,
    /// Whether it belongs to the repository of a submodule.
    is_inner: bool,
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
    ///
    /// Older objects of a submodule do not count, since the rewind may have spared them. Its repository is asked about by itself.
    pub(super) fn has_later_objects(&self, top: &RelPath, git: &Dir) -> bool {
        let mut pending = vec![Place { in_git: ".".into(), path: top.clone(), is_in_objects: false, is_inner: false }];
        while let Some(place) = pending.pop() {
            let Ok(dir) = git.open_dir(&place.in_git) else { continue };
            let is_inner = place.is_inner || (place.path != *top && !place.is_in_objects && is_inner_repository(&dir));
            for name in dir.names().unwrap_or_default() {
                let Ok(stat) = dir.stat(&name) else { continue };
                let path = place.path.join(&name);
                if stat.is_dir() {
                    let is_in_objects = place.is_in_objects || name.as_bytes() == b"objects";
                    pending.push(Place { in_git: place.in_git.join(&name), path, is_in_objects, is_inner });
                } else if place.is_in_objects
                    && (stat.mtime > self.began || (!is_inner && self.checkpoint_lacks(&path)))
                {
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
