//! An open regular file in a root on this machine.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::quiet::Quiet;
use super::{LiveFile, Readable, Xattrs};
use crate::base::error::describe;
use crate::os::{self, Dir, File, Stat};

/// Opens a file for reading. Anything but a regular file counts as not found.
pub(super) fn open_regular(dir: &Dir, name: &Path) -> io::Result<(File, Stat)> {
    let opened = dir.open_unnoticed(name).and_then(|file| Ok((file.stat()?, file)));
    match os::unless_gone(opened)? {
        Some((stat, file)) if stat.is_file() => Ok((file, stat)),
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
    /// On a network filesystem only opening a file gets past the caches, so the second look opens it again.
    place: Option<(Dir, PathBuf)>,
    reopened: OnceLock<File>,
}

impl LocalFile {
    pub fn open(dir: &Dir, name: &Path, quiet: &Quiet) -> io::Result<Self> {
        let (file, stat) = open_regular(dir, name)?;
        let filesystem = quiet.filesystem(&file, &stat);
        let is_quiet = quiet.is_quiet(&file, &stat, filesystem);
        let place = if filesystem.is_network() { Some((dir.duplicate()?, name.to_owned())) } else { None };
        Ok(Self { file, stat, is_quiet, place, reopened: OnceLock::new() })
    }

    fn file(&self) -> &File {
        self.reopened.get().unwrap_or(&self.file)
    }
}

impl Readable for LocalFile {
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
        let now = match &self.place {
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
