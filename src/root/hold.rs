//! The locks that a verb takes in a root. Each ends with its process, or is seen to be stale.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::local::LocalRoot;
use crate::base::error::Optional;
use crate::base::path::RelPath;
use crate::os::{self, Cursor, Dir, File, Lock, WHOLE_FILE};

/// A lock directory this old was left by a process that died.
const STALE_SECONDS: u64 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LockRequest {
    /// `flock` on the root: shared while it is read, exclusive while it is restored.
    Root(Lock),
    /// `flock` on a program's lock file. With `make`, one that is missing is made for the while.
    Flock { path: RelPath, make: bool },
    /// A directory whose existence is the lock.
    Directory(RelPath),
    /// Every byte of each of these databases, which nobody else may even have open.
    Databases(Vec<RelPath>),
}

/// Releases its lock when dropped.
pub(crate) type HeldLock = Box<dyn Send + Sync>;

pub(crate) enum LockOutcome {
    Held(HeldLock),
    /// There is nothing to lock, or no way to.
    NotNeeded,
    /// The path that is taken, and by whom, as far as that can be seen.
    Taken(RelPath, String),
}

/// Something that we made in order to lock it.
struct Made {
    parent: Dir,
    name: PathBuf,
    /// `None` for a directory.
    file: Option<File>,
}

impl Drop for Made {
    fn drop(&mut self) {
        let Self { parent, name, file } = &*self;
        let _ = parent.unnoticed(|| if file.is_some() { parent.remove(name) } else { parent.remove_dir(name) });
    }
}

fn taken(path: &RelPath, file: Option<&File>) -> io::Result<LockOutcome> {
    let holders = file.map(File::stat).transpose()?.map(|stat| os::holders_of(&[stat.identity()]));
    let holder = holders.into_iter().flatten().next().map_or("another process".to_owned(), |(_, holder)| holder);
    Ok(LockOutcome::Taken(path.clone(), holder))
}

fn is_read_only(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

impl LocalRoot {
    pub(super) fn try_lock(&self, hold: &LockRequest) -> io::Result<LockOutcome> {
        let root = self.dir()?;
        let mut cursor = Cursor::new(root);
        match hold {
            LockRequest::Root(lock) => {
                let dir = root.open_dir(".")?;
                match dir.as_file().try_lock(*lock) {
                    Ok(true) => Ok(LockOutcome::Held(Box::new(dir))),
                    Ok(false) => taken(&RelPath::root(), None),
                    // NFS cannot lock a directory.
                    Err(cause) if os::is_unlockable(&cause) => Ok(LockOutcome::NotNeeded),
                    Err(cause) => Err(cause),
                }
            }
            LockRequest::Flock { path, make } => {
                let (parent, name) = cursor.parent(path)?;
                let (file, made) = match parent.open(&name).optional()? {
                    Some(file) => (file, false),
                    None if !make => return Ok(LockOutcome::NotNeeded),
                    None => match parent.unnoticed(|| parent.open_or_create(&name)) {
                        Err(cause) if is_read_only(&cause) => return Ok(LockOutcome::NotNeeded),
                        file => (file?, true),
                    },
                };
                if !file.try_lock(Lock::Exclusive)? {
                    return taken(path, Some(&file));
                }
                if !made {
                    return Ok(LockOutcome::Held(Box::new(file)));
                }
                Ok(LockOutcome::Held(Box::new(Made { parent: parent.open_dir(".")?, name, file: Some(file) })))
            }
            LockRequest::Directory(path) => {
                let Some((parent, name)) = os::unless_gone(cursor.parent(path))? else {
                    return Ok(LockOutcome::NotNeeded);
                };
                let parent = parent.open_dir(".")?;
                if let Some(stat) = parent.stat(&name).optional()? {
                    let age = self.system.clock.now().duration_since(stat.mtime.timestamp());
                    if age.unsigned_abs().as_secs() >= STALE_SECONDS && parent.remove_dir(&name).optional().is_err() {
                        return Ok(LockOutcome::NotNeeded);
                    }
                }
                match parent.unnoticed(|| parent.make_dir(&name, 0o755)) {
                    Ok(()) => Ok(LockOutcome::Held(Box::new(Made { parent, name, file: None }))),
                    Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => taken(path, None),
                    // A full disk or a read-only root must not keep settings from being read.
                    Err(cause) if is_read_only(&cause) || cause.kind() == io::ErrorKind::StorageFull => {
                        Ok(LockOutcome::NotNeeded)
                    }
                    Err(cause) => Err(cause),
                }
            }
            LockRequest::Databases(paths) => hold_databases(&mut cursor, paths),
        }
    }
}

fn hold_databases(cursor: &mut Cursor<'_>, paths: &[RelPath]) -> io::Result<LockOutcome> {
    let (mut files, mut identities, mut held) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        let looked = cursor.parent(path).and_then(|(dir, name)| Ok((dir.stat(&name)?, dir, name)));
        let (stat, dir, name) = match looked {
            Err(cause) if os::is_gone(&cause) => continue,
            other => other?,
        };
        if !stat.is_file() || identities.contains(&stat.identity()) {
            continue;
        }
        let opened = match dir.open_for_writing(&name) {
            Err(cause) if is_read_only(&cause) => dir.open(&name).ok().map(|file| (file, Lock::Shared)),
            file => Some((file?, Lock::Exclusive)),
        };
        if let Some((file, lock)) = opened {
            if file.is_locked_against(Lock::Exclusive, WHOLE_FILE)? || !file.try_lock_bytes(lock, WHOLE_FILE)? {
                return taken(path, Some(&file));
            }
            files.push(file);
        }
        identities.push(stat.identity());
        held.push(path);
    }
    // An idle connection in rollback mode holds no lock.
    let holder = if identities.is_empty() { None } else { os::holders_of(&identities).into_iter().next() };
    let path_of = |identity| identities.iter().zip(&held).find(|(other, _)| **other == identity).map(|(_, path)| *path);
    Ok(match holder.and_then(|(identity, holder)| Some((path_of(identity)?, holder))) {
        Some((path, holder)) => LockOutcome::Taken(path.clone(), holder),
        None => LockOutcome::Held(Box::new(files)),
    })
}
