//! A store in a directory. A file is written in `tmp/`, synced, renamed, and its folder synced.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::{Backend, Creation, Listed, UNFINISHED, Upload};
use crate::base::error::{At, Error, Optional, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::os::{Cursor, Dir, Disk, Temporary};

/// How much is written before the kernel is asked to start flushing it.
const WRITEBACK_STEP: u64 = 4 << 20;

pub(crate) struct Local {
    path: PathBuf,
    root: Arc<Dir>,
    /// The folders that are known to be durable in their parents.
    folders: Mutex<HashMap<String, Arc<Dir>>>,
}

impl Local {
    /// Opens a directory that exists.
    pub fn open(disk: &Disk, path: &Path) -> Result<Self> {
        let root = Arc::new(disk.open_dir(path).at("open the store", path)?);
        Ok(Self { path: path.to_owned(), root, folders: Mutex::default() })
    }

    /// Opens a folder to write in. Its parent is synced even if it was there already,
    /// since whoever made it may have died before doing so.
    fn folder(&self, name: &str) -> io::Result<Arc<Dir>> {
        if name.is_empty() {
            return Ok(self.root.clone());
        }
        if let Some(known) = lock(&self.folders).get(name) {
            return Ok(known.clone());
        }
        let (parent, last) = split(name);
        let parent = self.folder(parent)?;
        let folder = Arc::new(parent.ensure_dir(last, 0o700)?);
        parent.sync()?;
        lock(&self.folders).insert(name.to_owned(), folder.clone());
        Ok(folder)
    }

    fn in_folder_of<T>(&self, name: &str, act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> io::Result<T> {
        let mut cursor = Cursor::new(&self.root);
        let (folder, name) = cursor.parent(&RelPath::new(name.as_bytes()).map_err(io::Error::other)?)?;
        act(folder, &name)
    }

    fn walk(&self, folder: &str, from: &str) -> io::Result<Vec<Listed>> {
        self.in_folder_of(folder, |parent, name| parent.open_dir(name))?;
        let mut files = Vec::new();
        let mut walk = walkdir::WalkDir::new(self.path.join(folder)).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let Some(entry) = entry.map_err(io::Error::from).optional()? else { continue };
            let name = entry.path().strip_prefix(&self.path).ok().and_then(Path::to_str).unwrap_or_default();
            if entry.file_type().is_dir() {
                // Every name beneath a folder sorts before its name followed by `0`, the byte after `/`.
                if format!("{name}0").as_str() <= from {
                    walk.skip_current_dir();
                }
            } else if entry.file_type().is_file() && !name.is_empty() && name >= from {
                let Some(metadata) = std::fs::symlink_metadata(entry.path()).optional()? else { continue };
                let modified = Timestamp::try_from(metadata.modified()?).unwrap_or(Timestamp::MAX);
                files.push(Listed { name: name.to_owned(), size: metadata.len(), modified });
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }
}

fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

impl Backend for Local {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let (path, mut bytes) = (self.path.join(name), Vec::new());
        let file = self.in_folder_of(name, |folder, name| folder.open(name)).at("read", &path)?;
        match file.read_into(range.start..range.end.min(file.stat().at("read", &path)?.size), &mut bytes) {
            // That is how a bad sector shows, and a block that fails the filesystem's own checksum.
            Err(cause) if cause.raw_os_error() == Some(libc::EIO) => {
                Err(Error::damaged(Error::io("read", &path, &cause).to_string()))
            }
            read => read.map(|_| bytes).at("read", &path),
        }
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        let path = self.path.join(name);
        let (folder, last) = split(name);
        let temporary =
            self.root.ensure_dir(UNFINISHED, 0o700).and_then(|dir| dir.temporary(&self.path.join(UNFINISHED)));
        let temporary = temporary.at("write", &path)?;
        let folder = self.folder(folder).at("write", &path)?;
        Ok(Box::new(LocalUpload { temporary, folder, name: last.to_owned(), path, written: 0, flushing: 0 }))
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<Listed>> {
        Ok(self.walk(folder, from).optional().at("list", self.path.join(folder))?.unwrap_or_default())
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.in_folder_of(name, |folder, name| folder.remove(name)).optional().at("delete", self.path.join(name))?;
        Ok(())
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.folder(folder).and_then(|dir| dir.sync()).at("sync", self.path.join(folder))
    }

    fn is_remote(&self) -> bool {
        false
    }
}

struct LocalUpload {
    temporary: Temporary,
    folder: Arc<Dir>,
    name: String,
    path: PathBuf,
    written: u64,
    flushing: u64,
}

impl Upload for LocalUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.temporary.file().write_at(bytes, self.written).at("write", &self.path)?;
        self.written += bytes.len() as u64;
        if self.written - self.flushing >= WRITEBACK_STEP {
            self.temporary.file().start_writeback(self.flushing..self.written);
            self.flushing = self.written;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.temporary.file().sync().at("write", &self.path)?;
        let created = match self.temporary.publish(&self.folder, &self.name) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Creation::Taken,
            // `gc --now` took the file for a dead writer's.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(Error::overtaken()),
            other => other.map(|()| Creation::New).at("write", &self.path)?,
        };
        // Also when the name is taken: that may be by our own earlier try, whose sync failed.
        self.folder.sync().at("write", &self.path)?;
        Ok(created)
    }
}
