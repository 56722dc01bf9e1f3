//! Filesystems that ignore case in names. Finding out whether one does writes nothing to it.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use super::dir::Dir;
use super::disk::Disk;
use super::errors::{is_bad_name, unless_gone};
use super::platform;
use super::stat::{Freshness, Stat};
use crate::base::path::Name;

/// How many names are tried in one directory. A single one might be deleted just as it is tried.
const TRIES: usize = 4;

/// How many directories are searched for a name that has a letter.
const MAX_DIRECTORIES: usize = 64;

impl Dir {
    /// As [`Self::stat`], but the filesystem itself is asked. Once a file has been seen under
    /// another spelling, the kernel's cache goes on showing it there for a while after it has moved.
    pub fn stat_uncached(&self, name: &Path) -> io::Result<Stat> {
        platform::status(self.as_fd(), name, Freshness::Asked)?;
        self.stat(name)
    }
}

impl Disk {
    /// Whether names that differ only in case are one name in the directory at `path`, which may be missing.
    /// `None` if nothing there has a name that could show it.
    pub fn ignores_case(&self, path: &Path) -> io::Result<Option<bool>> {
        let mut nearest_device = None;
        for ancestor in path.ancestors() {
            let Some(dir) = if_readable(self.open_dir(ancestor))? else { continue };
            let device = dir.as_file().stat()?.device;
            if nearest_device.is_some_and(|nearest| nearest != device) {
                // This ancestor is on another filesystem, which says nothing about the one in question.
                break;
            }
            nearest_device = Some(device);
            if ancestor == path {
                let mut budget = MAX_DIRECTORIES;
                if let Some(answer) = search(&dir, device, &mut budget)? {
                    return Ok(Some(answer));
                }
                continue;
            }
            let names = if_readable(dir.names())?.unwrap_or_default();
            match try_names(&dir, &names)? {
                Some(true) => return Ok(Some(true)),
                // On ext4 a directory can ignore case although its parent does not.
                Some(false) => return Ok(None),
                None => {}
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

/// The name with the case of its last letter changed. The kernel caches the spelling that we look up, and may
/// go on showing the file under it, so it should be one that no program uses.
fn in_another_case(name: &Name) -> Option<Name> {
    let mut bytes = name.as_bytes().to_vec();
    let letter = bytes.iter_mut().rfind(|byte| byte.is_ascii_alphabetic())?;
    *letter = if letter.is_ascii_lowercase() { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() };
    Name::new(bytes).ok()
}

/// `None` for what cannot be read. That is no error here, because the walk that follows reports it.
fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied || is_bad_name(&cause) => Ok(None),
        other => unless_gone(other),
    }
}
