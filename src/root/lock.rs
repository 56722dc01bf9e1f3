//! The locks that are taken in a root. None outlives its process: the kernel releases it, or it is seen to be stale.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::usual_root::UsualRoot;
use crate::base::error::Optional;
use crate::base::path::RelPath;
use crate::os::{self, Cursor, Dir, File, FileId, Lock, System, WHOLE_FILE};

/// A lock directory is held only while one small file is read or written, so one that is this old was left by a
/// process that died.
const STALE_SECONDS: u64 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LockRequest {
    /// `flock` on the root: shared while it is read, exclusive while it is restored.
    Root(Lock),
    /// `flock` on a program's lock file. With `make`, a missing file is made, and removed again on release.
    Flock { path: RelPath, make: bool },
    /// A directory whose existence is the lock.
    Directory(RelPath),
    /// Every byte of each of these databases. Nobody else may even have one open.
    Databases(Vec<RelPath>),
    /// For programs that take no lock: none with one of these names may be running with this root for its own.
    Unused { programs: Vec<String>, usual_root: UsualRoot },
}

/// Releases its lock when dropped.
pub(crate) type HeldLock = Box<dyn Send + Sync>;

pub(crate) enum LockOutcome {
    Held(HeldLock),
    /// There is nothing to lock, or no way to lock it.
    NotNeeded,
    /// The path that is locked, and by whom, as far as that can be seen.
    Taken(RelPath, String),
}

pub(super) fn try_lock(root: &Dir, request: &LockRequest, system: &System) -> io::Result<LockOutcome> {
    match request {
        LockRequest::Root(lock) => lock_root(root, *lock),
        LockRequest::Flock { path, make } => lock_file(root, path, *make),
        LockRequest::Directory(path) => make_lock_directory(root, path, system),
        LockRequest::Databases(paths) => lock_databases(root, paths),
        LockRequest::Unused { programs, usual_root } => find_user_of(root, programs, usual_root, system),
    }
}

fn find_user_of(root: &Dir, programs: &[String], usual_root: &UsualRoot, system: &System) -> io::Result<LockOutcome> {
    let identity = root.as_file().stat()?.identity();
    for program in os::running_programs(programs)? {
        let home = program.variable("HOME").map(PathBuf::from).or_else(os::home_of_account).unwrap_or_default();
        let theirs = usual_root.locate(&home, |name| program.variable(name));
        let uses_this_root = match theirs.filter(|path| path.is_absolute()) {
            Some(theirs) => {
                let stat = system.disk.open_dir(&theirs).and_then(|dir| dir.as_file().stat());
                stat.is_ok_and(|stat| stat.identity() == identity)
            }
            // Without a usual root to go by, or with one that depends on where it was started, any of them may.
            None => true,
        };
        if uses_this_root {
            return Ok(LockOutcome::Taken(RelPath::root(), program.shown));
        }
    }
    Ok(LockOutcome::NotNeeded)
}

fn lock_root(root: &Dir, lock: Lock) -> io::Result<LockOutcome> {
    // The lock ends when its descriptor is closed, so it needs one of its own.
    let dir = root.open_dir(".")?;
    match dir.as_file().try_lock(lock) {
        Ok(true) => Ok(LockOutcome::Held(Box::new(dir))),
        Ok(false) => Ok(taken_by_unknown(&RelPath::root())),
        Err(cause) if os::is_unlockable(&cause) => {
            debug!("the root is not locked, because its filesystem cannot lock a directory");
            Ok(LockOutcome::NotNeeded)
        }
        Err(cause) => Err(cause),
    }
}

fn lock_file(root: &Dir, path: &RelPath, make: bool) -> io::Result<LockOutcome> {
    let mut cursor = Cursor::new(root);
    let (parent, name) = cursor.parent(path)?;
    let existing = parent.open(&name).optional()?;
    let was_there = existing.is_some();
    let file = match existing {
        Some(file) => file,
        None if !make => return Ok(LockOutcome::NotNeeded),
        None => match parent.preserving_mtime(|| parent.open_or_create(&name)) {
            Ok(file) => file,
            Err(cause) if is_read_only(&cause) => return Ok(LockOutcome::NotNeeded),
            Err(cause) => return Err(cause),
        },
    };
    if !file.try_lock(Lock::Exclusive)? {
        return taken(path, &file);
    }
    if was_there {
        return Ok(LockOutcome::Held(Box::new(file)));
    }
    Ok(LockOutcome::Held(Box::new(MadeLockFile { parent: parent.open_dir(".")?, name, _locked: file })))
}

fn make_lock_directory(root: &Dir, path: &RelPath, system: &System) -> io::Result<LockOutcome> {
    let mut cursor = Cursor::new(root);
    let Some((parent, name)) = os::unless_gone(cursor.parent(path))? else { return Ok(LockOutcome::NotNeeded) };
    let parent = parent.open_dir(".")?;
    if let Some(stat) = parent.stat(&name).optional()? {
        let age = system.clock.now().duration_since(stat.mtime.timestamp());
        if age.unsigned_abs().as_secs() >= STALE_SECONDS {
            debug!(%path, "removing a stale lock directory");
            if parent.remove_dir(&name).optional().is_err() {
                return Ok(LockOutcome::NotNeeded);
            }
        }
    }
    match parent.preserving_mtime(|| parent.make_dir(&name, 0o755)) {
        Ok(()) => Ok(LockOutcome::Held(Box::new(MadeLockDirectory { parent, name }))),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(taken_by_unknown(path)),
        // A full disk or a read-only root must not keep settings from being read.
        Err(cause) if is_read_only(&cause) || cause.kind() == io::ErrorKind::StorageFull => Ok(LockOutcome::NotNeeded),
        Err(cause) => Err(cause),
    }
}

fn lock_databases(root: &Dir, paths: &[RelPath]) -> io::Result<LockOutcome> {
    let mut cursor = Cursor::new(root);
    let mut locked: Vec<File> = Vec::new();
    let mut databases: Vec<(FileId, &RelPath)> = Vec::new();
    for path in paths {
        let Some((dir, name)) = os::unless_gone(cursor.parent(path))? else { continue };
        let Some(stat) = os::unless_gone(dir.stat(&name))? else { continue };
        // A second name of one file would run into our own lock.
        if !stat.is_file() || databases.iter().any(|(identity, _)| *identity == stat.identity()) {
            continue;
        }
        databases.push((stat.identity(), path));
        let (file, lock) = match dir.open_for_writing(&name) {
            Ok(file) => (file, Lock::Exclusive),
            // An exclusive lock needs a file that is open for writing. A shared one still keeps writers out.
            Err(cause) if is_read_only(&cause) => match dir.open(&name) {
                Ok(file) => (file, Lock::Shared),
                Err(_) => continue,
            },
            Err(cause) => return Err(cause),
        };
        if file.is_locked_against(Lock::Exclusive, WHOLE_FILE)? || !file.try_lock_bytes(lock, WHOLE_FILE)? {
            return taken(path, &file);
        }
        locked.push(file);
    }
    // An idle connection in rollback mode holds no lock, so only the open files of processes show it.
    if let Some((path, holder)) = first_open_elsewhere(&databases)? {
        return Ok(LockOutcome::Taken(path.clone(), holder));
    }
    Ok(LockOutcome::Held(Box::new(locked)))
}

/// One of the databases that some process has open, and that process.
fn first_open_elsewhere<'a>(databases: &[(FileId, &'a RelPath)]) -> io::Result<Option<(&'a RelPath, String)>> {
    if databases.is_empty() {
        return Ok(None);
    }
    let identities: Vec<FileId> = databases.iter().map(|(identity, _)| *identity).collect();
    let Some((open, holder)) = os::holders_of(&identities)?.into_iter().next() else { return Ok(None) };
    Ok(databases.iter().find(|(identity, _)| *identity == open).map(|(_, path)| (*path, holder)))
}

/// Names the process that has `file` open, if it can be seen.
fn taken(path: &RelPath, file: &File) -> io::Result<LockOutcome> {
    Ok(match os::holders_of(&[file.stat()?.identity()]).unwrap_or_default().into_iter().next() {
        Some((_, holder)) => LockOutcome::Taken(path.clone(), holder),
        None => taken_by_unknown(path),
    })
}

fn taken_by_unknown(path: &RelPath) -> LockOutcome {
    LockOutcome::Taken(path.clone(), "another process".to_owned())
}

fn is_read_only(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

/// A lock file that was made in order to lock it. It is removed while it is still locked.
struct MadeLockFile {
    parent: Dir,
    name: PathBuf,
    _locked: File,
}

impl Drop for MadeLockFile {
    fn drop(&mut self) {
        let _ = self.parent.preserving_mtime(|| self.parent.remove(&self.name));
    }
}

struct MadeLockDirectory {
    parent: Dir,
    name: PathBuf,
}

impl Drop for MadeLockDirectory {
    fn drop(&mut self) {
        let _ = self.parent.preserving_mtime(|| self.parent.remove_dir(&self.name));
    }
}
