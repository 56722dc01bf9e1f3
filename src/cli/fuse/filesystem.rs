//! The answer to each of the kernel's requests. A failure is always an error number, never a short read or a missing name.
//!
//! Nothing is kept for an open file or for an inode that the kernel knows, so `release` and `forget` have no work.

use std::ffi::OsStr;
use std::io;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::Duration;

use fuser::{
    Errno, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, InitFlags, KernelConfig, LockOwner,
    OpenFlags, ReplyAttr, ReplyData, ReplyDirectoryPlus, ReplyEntry, ReplyLseek, ReplyOpen, ReplyXattr, Request,
};
use snapkeep::view::{Cursor, Inode, View};
use snapkeep::{Error, ErrorKind, Result};

use super::attributes::{attributes, bare_attributes, lifetime_of_names, lifetime_of_status};
use super::prefetch::Reads;
use super::warnings::Warnings;

/// No inode number is ever used again.
const GENERATION: Generation = Generation(0);

/// As the answer to a lookup, it says that there is no such name, in a way that the kernel remembers.
const NO_INODE: Inode = Inode(0);

/// The offsets in a listing that `.` and `..` take. The view's cursors follow them.
const DOTS: u64 = 2;

pub(super) struct SnapshotFilesystem {
    pub view: Arc<View>,
    pub reads: Reads,
    pub warnings: Arc<Warnings>,
}

impl SnapshotFilesystem {
    /// Tells the user of a failure, and returns what the program is told.
    fn report(&self, error: &Error) -> Errno {
        if error.kind() != ErrorKind::Interrupted {
            self.warnings.error(error);
        }
        if error.kind() == ErrorKind::NotFound { Errno::ESTALE } else { Errno::EIO }
    }

    /// Adds entries from `offset` on until the reply is full.
    fn list(&self, directory: Inode, offset: u64, reply: &mut ReplyDirectoryPlus) -> Result<()> {
        for dot in offset..DOTS {
            let (name, inode) = if dot == 0 { (".", directory) } else { ("..", self.view.parent(directory)?) };
            let attributes = bare_attributes(inode, FileType::Directory);
            if reply.add(attributes.ino, dot + 1, name, &Duration::ZERO, &attributes, GENERATION) {
                return Ok(());
            }
        }
        self.view.list(directory, Cursor(offset.saturating_sub(DOTS)), |entry| {
            let inode = entry.status.inode;
            let is_full = reply.add_with_ttls(
                INodeNo(inode.0),
                entry.next.0 + DOTS,
                entry.name,
                &lifetime_of_status(inode),
                &lifetime_of_names(directory),
                &attributes(&entry.status),
                GENERATION,
            );
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }
}

impl Filesystem for SnapshotFilesystem {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let needed = InitFlags::FUSE_DO_READDIRPLUS
            | InitFlags::FUSE_NO_OPEN_SUPPORT
            | InitFlags::FUSE_PARALLEL_DIROPS
            | InitFlags::FUSE_CACHE_SYMLINKS;
        config.add_capabilities(needed).map_err(|missing| io::Error::other(format!("the kernel lacks {missing:?}")))
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let parent = Inode(parent.0);
        let lifetime = lifetime_of_names(parent);
        match self.view.lookup(parent, name) {
            Ok(Some(status)) => {
                reply.entry_with_ttls(&lifetime_of_status(status.inode), &lifetime, &attributes(&status), GENERATION);
            }
            Ok(None) if parent.is_in_snapshot() => {
                reply.entry(&lifetime, &bare_attributes(NO_INODE, FileType::RegularFile), GENERATION);
            }
            // The next snapshot may have this name.
            Ok(None) => reply.error(Errno::ENOENT),
            Err(error) => reply.error(self.report(&error)),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match self.view.status(Inode(inode.0)) {
            Ok(status) => reply.attr(&lifetime_of_status(status.inode), &attributes(&status)),
            Err(error) => reply.error(self.report(&error)),
        }
    }

    fn readlink(&self, _: &Request, inode: INodeNo, reply: ReplyData) {
        match self.view.link_target(Inode(inode.0)) {
            Ok(target) => reply.data(target.as_os_str().as_bytes()),
            Err(error) => reply.error(self.report(&error)),
        }
    }

    /// After this answer the kernel opens files without asking, and keeps their pages. That saves two requests of the
    /// three that a small file takes. It refuses to open one for writing itself, as the mount is read-only.
    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        reply.error(Errno::ENOSYS);
    }

    fn read(
        &self,
        _: &Request,
        inode: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let mut buffer = vec![0; size as usize];
        match self.view.read_at(Inode(inode.0), offset, &mut buffer) {
            Ok(length) => {
                reply.data(&buffer[..length]);
                // A short read has reached the end of the file, and a direct one has no use for the page cache.
                if length == buffer.len() && flags.0 & libc::O_DIRECT == 0 {
                    self.reads.note(Inode(inode.0), offset, length);
                }
            }
            Err(error) => reply.error(self.report(&error)),
        }
    }

    fn lseek(&self, _: &Request, inode: INodeNo, _: FileHandle, offset: i64, whence: i32, reply: ReplyLseek) {
        let Ok(offset) = u64::try_from(offset) else { return reply.error(Errno::ENXIO) };
        let found = match whence {
            libc::SEEK_DATA => self.view.next_data(Inode(inode.0), offset),
            libc::SEEK_HOLE => self.view.next_hole(Inode(inode.0), offset),
            _ => return reply.error(Errno::EINVAL),
        };
        match found {
            Ok(Some(offset)) => reply.offset(i64::try_from(offset).unwrap_or(i64::MAX)),
            Ok(None) => reply.error(Errno::ENXIO),
            Err(error) => reply.error(self.report(&error)),
        }
    }

    fn opendir(&self, _: &Request, inode: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let flags = if Inode(inode.0).is_in_snapshot() {
            FopenFlags::FOPEN_CACHE_DIR | FopenFlags::FOPEN_KEEP_CACHE
        } else {
            FopenFlags::empty()
        };
        reply.opened(FileHandle(0), flags);
    }

    fn readdirplus(&self, _: &Request, inode: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectoryPlus) {
        let room = reply.remaining_capacity();
        match self.list(Inode(inode.0), offset, &mut reply) {
            Err(error) if reply.remaining_capacity() == room => reply.error(self.report(&error)),
            // The entries before a failure are given first. The next request starts there, and meets it again.
            Ok(()) | Err(_) => reply.ok(),
        }
    }

    fn getxattr(&self, _: &Request, inode: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        match self.view.extended_attributes(Inode(inode.0)) {
            Ok(all) => match all.iter().find(|attribute| attribute.name == name) {
                Some(attribute) => reply_with_bytes(&attribute.value, room, reply),
                None => reply.error(Errno::NO_XATTR),
            },
            Err(error) => reply.error(self.report(&error)),
        }
    }

    fn listxattr(&self, _: &Request, inode: INodeNo, room: u32, reply: ReplyXattr) {
        match self.view.extended_attributes(Inode(inode.0)) {
            Ok(all) => {
                let mut names = Vec::new();
                for attribute in all {
                    names.extend_from_slice(attribute.name.as_bytes());
                    names.push(0);
                }
                reply_with_bytes(&names, room, reply);
            }
            Err(error) => reply.error(self.report(&error)),
        }
    }
}

/// A program that offers no room is asking how much it needs.
fn reply_with_bytes(bytes: &[u8], room: u32, reply: ReplyXattr) {
    match u32::try_from(bytes.len()) {
        Ok(size) if room == 0 => reply.size(size),
        Ok(size) if size <= room => reply.data(bytes),
        _ => reply.error(Errno::ERANGE),
    }
}
