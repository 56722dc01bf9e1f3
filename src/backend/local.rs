//! A store in a directory. A file is written in `tmp/`, synced, renamed, and its folder synced.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::interface::{Backend, Creation, StoredFile, Upload};
use super::names::{self, may_hold_names_from};
use super::room::Room;
use super::unfinished::UNFINISHED;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::os::{Cursor, Dir, Disk, Temporary};

/// How much is written before the kernel is asked to start flushing it, so that the disk works while we do
/// and the final sync finds little left.
pub(super) const WRITEBACK_STEP: u64 = 4 << 20;

pub(super) struct LocalBackend {
    path: PathBuf,
    root: Arc<Dir>,
    room: Room,
    /// The folders that are known to be durable in their parents.
    folders: Mutex<HashMap<String, Arc<Dir>>>,
    is_only_writer: AtomicBool,
}

impl LocalBackend {
    /// Opens a directory that exists.
    pub fn open(disk: &Disk, path: &Path) -> Result<Self> {
        let root = Arc::new(disk.open_dir(path).at("open the store", path)?);
        Ok(Self {
            path: path.to_owned(),
            room: Room::new(root.clone()),
            root,
            folders: Mutex::default(),
            is_only_writer: AtomicBool::new(false),
        })
    }

    /// Opens a folder to write in. Its parent is synced even if it was there already,
    /// since whoever made it may have died before doing so.
    pub fn folder(&self, name: &str) -> io::Result<Arc<Dir>> {
        if name.is_empty() {
            return Ok(self.root.clone());
        }
        if let Some(known) = lock(&self.folders).get(name) {
            return Ok(known.clone());
        }
        let (parent, last) = names::split(name);
        let parent = self.folder(parent)?;
        let folder = Arc::new(parent.ensure_private_dir(last)?);
        parent.sync()?;
        lock(&self.folders).insert(name.to_owned(), folder.clone());
        Ok(folder)
    }

    /// Makes a file in `tmp/`.
    pub fn temporary(&self) -> io::Result<Temporary> {
        let unfinished = self.root.ensure_private_dir(UNFINISHED)?;
        let temporary = unfinished.temporary(&self.path.join(UNFINISHED))?;
        self.root.hand_down(temporary.file())?;
        Ok(temporary)
    }

    /// Calls `act` with the folder that holds `name`, reached without following a link, and the last part of `name`.
    pub fn in_folder_of<T>(&self, name: &str, act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> io::Result<T> {
        let mut cursor = Cursor::new(&self.root);
        let (folder, name) = cursor.parent(&RelPath::new(name.as_bytes()).map_err(io::Error::other)?)?;
        act(folder, &name)
    }

    fn walk(&self, folder: &str, from: &str) -> io::Result<Vec<StoredFile>> {
        // The walk below would follow a link in place of the folder. Opening it this way refuses one.
        self.in_folder_of(folder, |parent, name| parent.open_dir(name))?;
        let mut files = Vec::new();
        let mut walk = walkdir::WalkDir::new(self.path.join(folder)).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            // Another process may delete a file at any point of the walk.
            let Some(entry) = entry.map_err(io::Error::from).optional()? else { continue };
            let name = entry.path().strip_prefix(&self.path).ok().and_then(Path::to_str).unwrap_or_default();
            if entry.file_type().is_dir() {
                if !may_hold_names_from(name, from) {
                    walk.skip_current_dir();
                }
            } else if entry.file_type().is_file() && !name.is_empty() && name >= from {
                let Some(metadata) = std::fs::symlink_metadata(entry.path()).optional()? else { continue };
                let modified = Timestamp::try_from(metadata.modified()?).unwrap_or(Timestamp::MAX);
                files.push(StoredFile { name: name.to_owned(), size: metadata.len(), modified });
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }
}

impl Backend for LocalBackend {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let path = self.path.join(name);
        let file = self.in_folder_of(name, |folder, name| folder.open(name)).at("read", &path)?;
        let size = file.stat().at("read", &path)?.size;
        let mut bytes = Vec::new();
        match file.read_into(range.start..range.end.min(size), &mut bytes) {
            Ok(_) => Ok(bytes),
            // A bad sector shows as EIO, and so does a block that fails the filesystem's own checksum.
            Err(cause) if cause.raw_os_error() == Some(libc::EIO) => {
                let message = Error::io("read", &path, &cause).to_string();
                Err(Error::damaged(message).with_path(&path).with_cause(&cause))
            }
            Err(cause) => Err(Error::io("read", &path, &cause)),
        }
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        let path = self.path.join(name);
        let (folder, last) = names::split(name);
        let temporary = self.temporary().at("write", &path)?;
        let folder = self.folder(folder).at("write", &path)?;
        let is_only_writer = self.is_only_writer.load(Ordering::Relaxed);
        let name = last.to_owned();
        Ok(Box::new(LocalUpload { temporary, folder, name, path, is_only_writer, written: 0, flushing: 0 }))
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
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

    fn write_as_only_writer(&self) {
        self.is_only_writer.store(true, Ordering::Relaxed);
    }

    fn room(&self) -> Option<&Room> {
        Some(&self.room)
    }

    fn tidy(&self, folder: &str) {
        lock(&self.folders).remove(folder);
        let _ = self.in_folder_of(folder, |parent, name| parent.remove_dir(name));
    }
}

struct LocalUpload {
    temporary: Temporary,
    folder: Arc<Dir>,
    name: String,
    path: PathBuf,
    is_only_writer: bool,
    written: u64,
    /// The kernel has been asked to flush all that lies before this offset.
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
        let published = if self.is_only_writer {
            self.temporary.publish_anywhere(&self.folder, &self.name)
        } else {
            self.temporary.publish(&self.folder, &self.name).map(drop)
        };
        let created = match published {
            Ok(()) => Creation::New,
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Creation::Taken,
            // A gc without a grace period has deleted the temporary file, taking its writer for dead.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(Error::overtaken()),
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported => {
                return Err(Error::new(ErrorKind::Unsupported, cause.to_string()).with_path(&self.path));
            }
            Err(cause) => return Err(Error::io("write", &self.path, &cause)),
        };
        // A taken name is synced too, since it may come from an earlier attempt of ours whose sync failed.
        self.folder.sync().at("write", &self.path)?;
        Ok(created)
    }
}
