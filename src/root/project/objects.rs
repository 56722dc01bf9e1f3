//! Whether a `.git` still holds a repository that a rewind has to spare. What cannot be read may hold commits, and so
//! counts as one.

use std::io;
use std::path::PathBuf;

use crate::os::{Dir, is_gone};

/// Whether it is without objects, and not just because it is new. It then has no commits left to spare.
pub(super) fn has_lost_its_objects(git: &Dir) -> bool {
    lacks(git, "objects") || (!has_objects(git) && !is_new(git))
}

/// Whether this directory inside a `.git` is a repository with objects of its own, as a submodule's is.
pub(super) fn is_inner_repository(dir: &Dir) -> bool {
    !lacks(dir, "HEAD") && has_objects(dir)
}

fn has_objects(git: &Dir) -> bool {
    // `info` only describes objects, unless it says from where they are borrowed.
    !lacks(git, "objects/info/alternates") || has_file_beneath(git, "objects", Some("objects/info")).unwrap_or(true)
}

/// Whether it is as `git init` leaves one.
fn is_new(git: &Dir) -> bool {
    // A reftable is there from the start, and so is a file in `refs` beside it.
    let has_been_used = if lacks(git, "reftable") {
        !lacks(git, "packed-refs") || has_file_beneath(git, "refs", None).unwrap_or(false)
    } else {
        !lacks(git, "index")
    };
    !lacks(git, "HEAD") && !has_been_used
}

fn lacks(git: &Dir, path: &str) -> bool {
    git.stat(path).is_err_and(|cause| is_gone(&cause))
}

/// A link counts as a file, since it may lead to some.
fn has_file_beneath(git: &Dir, top: &str, except: Option<&str>) -> io::Result<bool> {
    if lacks(git, top) {
        return Ok(false);
    }
    let mut pending = vec![PathBuf::from(top)];
    while let Some(path) = pending.pop() {
        if except.is_some_and(|except| path.as_os_str() == except) {
            continue;
        }
        if !git.stat(&path)?.is_dir() {
            return Ok(true);
        }
        pending.extend(git.open_dir(&path)?.names()?.iter().map(|name| path.join(name)));
    }
    Ok(false)
}
