//! Filesystems that ignore case in names. Finding out whether one does writes nothing to it.

use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, StatxFlags, statx};

use super::{Dir, Disk, Stat};
use crate::base::path::Name;

/// How many names are tried in one directory. A single one might be deleted just as it is tried.
const TRIES: usize = 4;

/// How many directories are searched for a name that has a letter.
const MAX_DIRECTORIES: usize = 64;

impl Dir {
    /// As [`Self::stat`], but the filesystem itself is asked. Once a file has been seen under
    /// another spelling, the kernel's cache goes on showing it there for a while after it has moved.
    pub fn stat_uncached(&self, name: &Path) -> io::Result<Stat> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_FORCE_SYNC;
        statx(self, name, flags, StatxFlags::BASIC_STATS)?;
        self.stat(name)
    }
}

impl Disk {
    /// Whether names that differ only in case are one name in the directory at `path`, which may be missing.
    /// `None` if nothing there has a name that could show it.
    pub fn ignores_case(&self, path: &Path) -> io::Result<Option<bool>> {
        let mut device = None;
        for ancestor in path.ancestors() {
            let Some(dir) = if_readable(self.open_dir(ancestor))? else { continue };
            let here = dir.as_file().stat()?.device;
            if *device.get_or_insert(here) != here {
                break;
            }
            if ancestor == path {
                if let Some(answer) = search(&dir, here, &mut { MAX_DIRECTORIES })? {
                    return Ok(Some(answer));
                }
            } else if let Some(answer) = try_names(&dir, &if_readable(dir.names())?.unwrap_or_default())? {
                // On ext4 a directory can ignore case although its parent does not.
                return Ok(answer.then_some(true));
            }
        }
        Ok(None)
    }
}

/// Tries the names in `dir`, and if none has a letter, those in its directories on the same filesystem.
fn search(dir: &Dir, device: u64, budget: &mut usize) -> io::Result<Option<bool>> {
    let names = if_readable(dir.names())?.unwrap_or_default();
    if let Some(answer) = try_names(dir, &names)? {
        return Ok(Some(answer));
    }
    for name in &names {
        if *budget == 0 {
            break;
        }
        *budget -= 1;
        if dir.device_of(name).is_ok_and(|here| here == device)
            && let Some(inner) = if_readable(dir.open_dir(name))?
            && let Some(answer) = search(&inner, device, budget)?
        {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// Looks for listed names in another case. Inode numbers prove nothing: FUSE gives each spelling its own.
fn try_names(dir: &Dir, names: &[Name]) -> io::Result<Option<bool>> {
    let mut answer = None;
    for other in names.iter().filter_map(in_another_case).take(TRIES) {
        if names.binary_search(&other).is_ok() {
            return Ok(Some(false));
        }
        if if_readable(dir.stat(&other))?.is_some() {
            return Ok(Some(true));
        }
        answer = Some(false);
    }
    Ok(answer)
}

/// Only the last letter changes. The kernel caches what it finds, so it should be a spelling that nobody uses.
fn in_another_case(name: &Name) -> Option<Name> {
    let mut bytes = name.as_bytes().to_vec();
    let letter = bytes.iter_mut().rfind(|byte| byte.is_ascii_alphabetic())?;
    *letter = if letter.is_ascii_lowercase() { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() };
    Name::new(bytes).ok()
}

/// The walk that follows reports what cannot be read.
fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied || super::is_bad_name(&cause) => Ok(None),
        other => super::unless_gone(other),
    }
}
