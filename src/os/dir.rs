//! An open directory. Each call takes one name in it and follows no link.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::disk::{Disk, Op};
use super::file::File;
use super::open_files::OWN_FLAGS;
use super::stat::{FileType, OtherTimes, Stat, device_of};
use crate::base::error::Optional;
use crate::base::path::Name;
use crate::format::Time;

/// How much of a listing one call fetches. It is what glibc uses, and holds about a thousand names.
const LISTING_BUFFER: usize = 32 << 10;

/// A lease of ours lasts for microseconds, unless its thread is descheduled. This waits half a second for it.
const LEASE_RETRIES: u32 = 100;
const LEASE_PAUSE: Duration = Duration::from_millis(5);

/// How long writes pile up between two flushes.
const FLUSH_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Dir(File);

/// A name in a directory, with what the listing says of it without touching the file.
#[derive(Hash)]
pub(crate) struct DirEntry {
    pub name: Name,
    pub inode: u64,
    /// Some filesystems do not say.
    pub is_dir: Option<bool>,
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Dir {
    pub(super) fn open_path(disk: &Disk, path: &Path) -> io::Result<Self> {
        disk.before(Op::Open, fs::CWD, path)?;
        let fd = fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self(File { disk: disk.clone(), inner: Descriptor::private(fd) }))
    }

    pub(super) fn before(&self, op: Op, name: &Path) -> io::Result<()> {
        self.0.disk.before(op, self.as_fd(), name)
    }

    fn open_existing(&self, name: &Path, flags: OFlags) -> io::Result<File> {
        self.before(Op::Open, name)?;
        Ok(File { disk: self.0.disk.clone(), inner: Descriptor::open(self.as_fd(), name, flags)? })
    }

    /// Only for what [`Descriptor::private`] allows.
    fn open_private(&self, op: Op, name: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        self.before(op, name)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY;
        let fd = fs::openat(self, name, flags, Mode::from_raw_mode(mode))?;
        Ok(File { disk: self.0.disk.clone(), inner: Descriptor::private(fd) })
    }

    /// The directory itself, for its status, attributes and lock.
    pub fn as_file(&self) -> &File {
        &self.0
    }

    /// A second descriptor, which shares its lock and its place in the listing with this one.
    pub fn duplicate(&self) -> io::Result<Self> {
        Ok(Self(File { disk: self.0.disk.clone(), inner: Descriptor::private(self.0.inner.try_clone()?) }))
    }

    /// A path to `name` that goes through this descriptor, for calls that take only paths.
    pub fn path_to(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new("/proc/self/fd").join(self.as_fd().as_raw_fd().to_string()).join(name)
    }

    pub fn open_dir(&self, name: impl AsRef<Path>) -> io::Result<Self> {
        self.open_private(Op::Open, name.as_ref(), OFlags::DIRECTORY, 0).map(Self)
    }

    /// Opens for reading. It never blocks, should the name have become a FIFO.
    pub fn open(&self, name: impl AsRef<Path>) -> io::Result<File> {
        self.open_existing(name.as_ref(), OFlags::RDONLY)
    }

    /// As [`Self::open`], but reading leaves the access time alone, where we may ask for that: only the owner and root
    /// may.
    pub fn open_preserving_atime(&self, name: impl AsRef<Path>) -> io::Result<File> {
        match self.open_existing(name.as_ref(), OFlags::RDONLY | OFlags::NOATIME) {
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::PERM) => self.open(name),
            other => other,
        }
    }

    pub fn open_for_writing(&self, name: impl AsRef<Path>) -> io::Result<File> {
        for _ in 0..LEASE_RETRIES {
            match self.open_existing(name.as_ref(), OFlags::RDWR) {
                // Another call, in this process or another, holds a lease while it closes the file.
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => thread::sleep(LEASE_PAUSE),
                other => return other,
            }
        }
        self.open_existing(name.as_ref(), OFlags::RDWR)
    }

    /// Makes a new file, or fails with `AlreadyExists`.
    pub fn create(&self, name: impl AsRef<Path>, mode: u32) -> io::Result<File> {
        self.open_private(Op::Create, name.as_ref(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OWN_FLAGS, mode)
    }

    /// Opens an owner-only lock file, making it if need be. It must be one on which nobody takes POSIX locks.
    pub fn open_or_create(&self, name: impl AsRef<Path>) -> io::Result<File> {
        if self.heir()?.is_some()
            && let Ok(file) = self.create(&name, 0o600)
        {
            self.hand_down(&file)?;
            return Ok(file);
        }
        self.open_private(Op::Create, name.as_ref(), OFlags::RDWR | OFlags::CREATE | OWN_FLAGS, 0o600)
    }

    /// What is in the directory, sorted by name. A second call finds nothing, unless the directory is opened again.
    pub fn list(&self) -> io::Result<Vec<DirEntry>> {
        self.0.before(Op::List)?;
        let mut buffer = vec![MaybeUninit::uninit(); LISTING_BUFFER];
        let mut entries = fs::RawDir::new(self, &mut buffer);
        let mut listing = Vec::new();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = match entry.file_name().to_bytes() {
                b"." | b".." => continue,
                name => Name::new(name).map_err(io::Error::other)?,
            };
            let is_dir = match entry.file_type() {
                fs::FileType::Unknown => None,
                file_type => Some(file_type == fs::FileType::Directory),
            };
            listing.push(DirEntry { name, inode: entry.ino(), is_dir });
        }
        Ok(sorted_without_repeats(listing))
    }

    /// The names of [`Self::list`].
    pub fn names(&self) -> io::Result<Vec<Name>> {
        Ok(self.list()?.into_iter().map(|listed| listed.name).collect())
    }

    pub fn stat(&self, name: impl AsRef<Path>) -> io::Result<Stat> {
        Ok(self.stat_with_times(name)?.0)
    }

    pub fn stat_with_times(&self, name: impl AsRef<Path>) -> io::Result<(Stat, OtherTimes)> {
        self.before(Op::Stat, name.as_ref())?;
        Stat::of(self.as_fd(), name.as_ref())
    }

    /// The device that `name` is on. If it is a mount, that filesystem is not asked.
    pub fn device_of(&self, name: impl AsRef<Path>) -> io::Result<u64> {
        self.before(Op::Stat, name.as_ref())?;
        device_of(self.as_fd(), name.as_ref())
    }

    /// The target of a symbolic link. Anything but a link counts as not found.
    pub fn read_link(&self, name: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        self.before(Op::Read, name.as_ref())?;
        match fs::readlinkat(self, name.as_ref(), Vec::new()) {
            Err(Errno::INVAL) => Err(io::ErrorKind::NotFound.into()),
            target => Ok(target?.into_bytes()),
        }
    }

    pub fn make_dir(&self, name: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        self.before(Op::Create, name.as_ref())?;
        Ok(fs::mkdirat(self, name.as_ref(), Mode::from_raw_mode(mode))?)
    }

    /// Opens a directory, making it if need be.
    pub fn ensure_dir(&self, name: impl AsRef<Path>, mode: u32) -> io::Result<Self> {
        match self.make_dir(&name, mode) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
            _ => self.open_dir(name),
        }
    }

    pub fn make_symlink(&self, name: impl AsRef<Path>, target: &[u8]) -> io::Result<()> {
        self.before(Op::Create, name.as_ref())?;
        Ok(fs::symlinkat(std::ffi::OsStr::from_bytes(target), self, name.as_ref())?)
    }

    /// Makes an owner-only FIFO or device.
    pub fn make_special(&self, name: impl AsRef<Path>, file_type: FileType, device: u64) -> io::Result<()> {
        self.before(Op::Create, name.as_ref())?;
        let file_type = match file_type {
            FileType::CharDevice => fs::FileType::CharacterDevice,
            FileType::BlockDevice => fs::FileType::BlockDevice,
            _ => fs::FileType::Fifo,
        };
        Ok(fs::mknodat(self, name.as_ref(), file_type, Mode::from_raw_mode(0o600), device)?)
    }

    pub fn hard_link(&self, name: impl AsRef<Path>, to: &Self, new_name: impl AsRef<Path>) -> io::Result<()> {
        to.before(Op::Create, new_name.as_ref())?;
        Ok(fs::linkat(self, name.as_ref(), to, new_name.as_ref(), AtFlags::empty())?)
    }

    /// Moves a file or a directory, or fails with `AlreadyExists`: it never replaces anything.
    pub fn rename(&self, name: impl AsRef<Path>, to: &Self, new_name: impl AsRef<Path>) -> io::Result<()> {
        let name = name.as_ref();
        let new_name = new_name.as_ref();
        to.before(Op::Rename, new_name)?;
        match fs::renameat_with(self, name, to, new_name, fs::RenameFlags::NOREPLACE) {
            // NFS and some FUSE filesystems take no flags, so there the check is a call of its own.
            Err(Errno::INVAL) => match to.stat(new_name).optional()? {
                Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
                None => Ok(fs::renameat(self, name, to, new_name)?),
            },
            other => Ok(other?),
        }
    }

    /// Sets a file's atime and mtime.
    pub fn touch(&self, name: impl AsRef<Path>, time: Time) -> io::Result<()> {
        self.before(Op::SetAttributes, name.as_ref())?;
        let time = fs::Timespec { tv_sec: time.seconds, tv_nsec: time.nanos.into() };
        let times = fs::Timestamps { last_access: time, last_modification: time };
        Ok(fs::utimensat(self, name.as_ref(), &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn remove(&self, name: impl AsRef<Path>) -> io::Result<()> {
        self.before(Op::Remove, name.as_ref())?;
        Ok(fs::unlinkat(self, name.as_ref(), AtFlags::empty())?)
    }

    pub fn remove_dir(&self, name: impl AsRef<Path>) -> io::Result<()> {
        self.before(Op::Remove, name.as_ref())?;
        Ok(fs::unlinkat(self, name.as_ref(), AtFlags::REMOVEDIR)?)
    }

    /// Removes `name` and all beneath it, read-only directories too. It may be absent.
    pub fn remove_tree(&self, name: impl AsRef<Path>) -> io::Result<()> {
        let name = name.as_ref();
        match self.remove(name).optional() {
            Err(cause) if cause.kind() == io::ErrorKind::IsADirectory => {}
            Err(cause) => return Err(cause),
            Ok(_) => return Ok(()),
        }
        let dir = self.open_dir_for_changes(name)?;
        for child in dir.names()? {
            dir.remove_tree(child)?;
        }
        self.remove_dir(name)
    }

    /// Opens a directory of ours, first giving its owner whatever access the mode withholds.
    pub fn open_dir_for_changes(&self, name: impl AsRef<Path>) -> io::Result<Self> {
        let name = name.as_ref();
        let dir = match self.open_dir(name) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                // `O_PATH` needs no permission, but such a descriptor can be given a mode only through /proc.
                let handle = Self(self.open_private(Op::SetAttributes, name, OFlags::PATH | OFlags::DIRECTORY, 0)?);
                let mode = handle.0.stat()?.mode | 0o700;
                fs::chmod(handle.path_to(""), Mode::from_raw_mode(mode.into())).map_err(|_| cause)?;
                self.open_dir(name)?
            }
            other => other?,
        };
        let stat = dir.0.stat()?;
        if stat.mode & 0o700 != 0o700 && stat.uid == rustix::process::geteuid().as_raw() {
            dir.0.set_mode(stat.mode | 0o700)?;
        }
        Ok(dir)
    }

    pub fn sync(&self) -> io::Result<()> {
        match self.0.sync() {
            // Some filesystems, such as VirtualBox's shared folders, have no such thing as syncing a directory.
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::INVAL) => Ok(()),
            outcome => outcome,
        }
    }

    /// Runs `work`, and meanwhile has the disk write what has piled up, so that a sync afterwards finds little left.
    /// It promises nothing, and that sync reports any error.
    pub fn flushing_meanwhile<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.0.disk.is_simulated() {
            return work();
        }
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                while ended.recv_timeout(FLUSH_PAUSE) == Err(RecvTimeoutError::Timeout) {
                    // The kernel reports an error once to each descriptor, so this must not use that of the sync.
                    let _ =
                        fs::openat(self, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).and_then(fs::syncfs);
                }
            });
            let outcome = work();
            drop(running);
            outcome
        })
    }

    /// Makes everything on this directory's filesystem durable.
    pub fn sync_filesystem(&self) -> io::Result<()> {
        self.0.disk.sync(Op::SyncFilesystem, self.as_fd(), || Ok(fs::syncfs(self)?))
    }
}

/// A name that is removed and made again while its directory is being listed can come twice.
fn sorted_without_repeats(mut listing: Vec<DirEntry>) -> Vec<DirEntry> {
    listing.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    listing.dedup_by(|a, b| a.name == b.name);
    listing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_listed_twice_counts_once() {
        let listed = |name: &str, inode| DirEntry { name: Name::new(name.as_bytes()).unwrap(), inode, is_dir: None };
        let listing = sorted_without_repeats(vec![listed("remade", 1), listed("other", 2), listed("remade", 3)]);
        assert_eq!(listing.iter().map(|one| one.name.to_string()).collect::<Vec<_>>(), ["other", "remade"]);
    }
}
