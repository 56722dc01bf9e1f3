//! Calls that take a whole path, such as one that the user named, and that follow links on the way.
//!
//! A file is saved under a temporary name and then renamed, so nobody ever sees half of it.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, OFlags};

use super::descriptor::Descriptor;
use super::dir::Dir;
use super::disk::{Disk, Op};
use super::errors::too_large;
use super::file::File;
use super::platform;
use super::process::is_dedicated;
use super::temporary::Temporary;
use crate::base::error::Optional;

/// A complete and synced file that waits for its name.
struct SyncedFile<'a> {
    temporary: Temporary,
    dir: Dir,
    name: &'a Path,
}

/// A file or a pipe that is read once from front to back.
pub(crate) struct Stream(Descriptor);

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Disk {
    /// Opens a directory that the user named, following links on the way to it.
    pub fn open_dir(&self, path: &Path) -> io::Result<Dir> {
        Dir::open_path(self, path)
    }

    /// Opens a directory, first making it and its missing parents, durably, with `mode`.
    pub fn make_dirs(&self, path: &Path, mode: u32) -> io::Result<Dir> {
        self.make_dirs_with(path, &|parent, name| parent.ensure_dir(name, mode))
    }

    /// As [`Self::make_dirs`], for a directory of snapkeep's own. It is private to the owner of the one that it lies in.
    pub fn make_private_dirs(&self, path: &Path) -> io::Result<Dir> {
        self.make_dirs_with(path, &|parent, name| parent.ensure_private_dir(name))
    }

    fn make_dirs_with(&self, path: &Path, make: &dyn Fn(&Dir, &Path) -> io::Result<Dir>) -> io::Result<Dir> {
        if let Some(dir) = self.open_dir(path).optional()? {
            return Ok(dir);
        }
        let path = std::path::absolute(path)?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let parent = self.make_dirs_with(parent, make)?;
        let dir = make(&parent, name.as_ref())?;
        parent.sync()?;
        Ok(dir)
    }

    /// Opens a file that the user named, following links. It may be a pipe, whose writer is then waited for.
    pub fn open_stream(&self, path: &Path) -> io::Result<Stream> {
        self.before(Op::Open, CWD, path)?;
        Ok(Stream(open_following_links(path)?))
    }

    /// Reads a file that the user named, following links. It may be a pipe.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.before(Op::Read, CWD, path)?;
        let file = open_following_links(path)?;
        let mut bytes = Vec::new();
        (&*file).take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(too_large(limit));
        }
        Ok(bytes)
    }

    /// Replaces the owner-only file at `path` atomically and durably, making its directory if need be.
    pub fn save(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.save_in_pieces(path, |file| file.write_at(bytes, 0))
    }

    /// As [`Self::save`], with whatever `write` puts in the file.
    pub fn save_in_pieces(&self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let SyncedFile { temporary, dir, name } = self.write_synced(path, write)?;
        temporary.replace(&dir, name)?;
        dir.sync()
    }

    /// As [`Self::save`], for another program's file, which keeps its mode and its owner.
    pub fn save_keeping_access(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let before = std::fs::metadata(path).optional()?;
        self.save_in_pieces(path, |file| {
            if let Some(before) = before {
                file.set_owner((before.uid(), before.gid()))?;
                file.set_mode(before.mode() as u16 & 0o777)?;
            }
            file.write_at(bytes, 0)
        })
    }

    /// As [`Self::save`], but a power cut may bring the earlier file back.
    pub fn save_lazily(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let SyncedFile { temporary, dir, name } = self.write_synced(path, |file| file.write_at(bytes, 0))?;
        temporary.replace(&dir, name)?;
        Ok(())
    }

    /// As [`Self::save`], but fails with `AlreadyExists` rather than replace anything.
    pub fn save_new(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let SyncedFile { temporary, dir, name } = self.write_synced(path, |file| file.write_at(bytes, 0))?;
        temporary.publish_anywhere(&dir, name)?;
        dir.sync()
    }

    fn write_synced<'a>(
        &self,
        path: &'a Path,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<SyncedFile<'a>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let dir = self.make_private_dirs(parent)?;
        let temporary = dir.temporary(parent)?;
        dir.hand_down(temporary.file())?;
        write(temporary.file())?;
        temporary.file().sync()?;
        Ok(SyncedFile { temporary, dir, name: name.as_ref() })
    }
}

/// The device that `path` is on. If it is a mount, that filesystem is not asked, where the system has a way.
pub(crate) fn device_at(path: &Path) -> io::Result<u64> {
    // With a final slash, a link is followed.
    platform::device_of(CWD, &path.join(""))
}

fn open_following_links(path: &Path) -> io::Result<Descriptor> {
    // The embedder can have locks only on a regular file. Anything else, such as a pipe, needs an open that blocks.
    if !is_dedicated()
        && path.is_file()
        && let Ok(resolved) = path.canonicalize()
    {
        return Ok(Descriptor::open(CWD, &resolved, OFlags::RDONLY)?);
    }
    Ok(Descriptor::private(std::fs::File::open(path)?))
}
