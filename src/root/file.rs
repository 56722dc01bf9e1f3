//! An open regular file in a root on this machine, which can tell afterwards whether it may have changed.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tracing::debug;

use super::quiet::Quiet;
use super::readable::{LiveFile, Readable, Xattrs};
use crate::base::error::describe;
use crate::base::path::RelPath;
use crate::os::{self, Dir, File, Stat};

/// Opens a file for reading. Anything but a regular file counts as not found.
pub(super) fn open_regular(dir: &Dir, name: &Path) -> io::Result<(File, Stat)> {
    let file = os::unless_gone(dir.open_preserving_atime(name))?.ok_or(io::ErrorKind::NotFound)?;
    match os::unless_gone(file.stat())? {
        Some(stat) if stat.is_file() => Ok((file, stat)),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

pub(super) fn xattrs_of(file: &File) -> Xattrs {
    file.xattrs().map_err(|cause| describe(&cause))
}

pub(super) struct LocalFile {
    file: File,
    stat: Stat,
    is_quiet: bool,
    /// Its directory and name, if it is on a network filesystem. There only opening a file gets past the caches, so
    /// [`LiveFile::changed`] opens it again.
    reopen_at: Option<(Dir, PathBuf)>,
    /// Once that has happened, reads use the new descriptor, so that they get past the caches too.
    reopened: OnceLock<File>,
}

impl LocalFile {
    /// `path` is where `name` in `dir` lies in the root.
    pub fn open(dir: &Dir, name: &Path, path: &RelPath, quiet: &Quiet) -> io::Result<Self> {
        let (file, stat) = open_regular(dir, name)?;
        let filesystem = quiet.filesystem(&file, &stat);
        let is_quiet = match quiet.check(&file, &stat, filesystem) {
            Ok(()) => true,
            Err(why) => {
                debug!(
                    %path,
                    "the stat cache will not learn this file, so the next run reads it again: {}",
                    why.as_str()
                );
                false
            }
        };
        let reopen_at = if filesystem.is_network() { Some((dir.duplicate()?, name.to_owned())) } else { None };
        Ok(Self { file, stat, is_quiet, reopen_at, reopened: OnceLock::new() })
    }

    fn file(&self) -> &File {
        self.reopened.get().unwrap_or(&self.file)
    }
}

impl Readable for LocalFile {
    fn allows_any_order(&self) -> bool {
        true
    }

    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.file().read_into(range, buffer)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        if self.stat.sparse { self.file().next_data(offset) } else { Ok(Some(offset..u64::MAX)) }
    }
}

impl LiveFile for LocalFile {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        xattrs_of(&self.file)
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        let now = match &self.reopen_at {
            Some((dir, name)) => {
                let (file, now) = open_regular(dir, name)?;
                let _ = self.reopened.set(file);
                now
            }
            None => self.file.stat()?,
        };
        Ok(if self.is_quiet && self.stat.unchanged(&now) { None } else { Some(now) })
    }
}
