//! An open directory. Each call takes one name in it and follows no link.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::disk::{Disk, Op};
use super::errors::lacks_call;
use super::file::File;
use super::flags::OWN_FLAGS;
use super::listing::{DirEntry, sorted_without_repeats};
use super::platform::{self, explain_refusal};
use super::stat::{FileType, Freshness, OtherTimes, Stat, raw_mode};
use crate::base::error::Optional;
use crate::base::path::Name;
use crate::format::{Time, major_and_minor};

/// What a mount of a view has to give as its source, where others give a device. No snapshot then takes it in.
pub const MOUNT_NAME: &str = "snapkeep";

/// A lease of ours lasts for microseconds, unless its thread is descheduled. This waits half a second for it.
const LEASE_RETRIES: u32 = 100;
const LEASE_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Dir(File);

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Dir {
    pub(super) fn open_path(disk: &Disk, path: &Path) -> io::Result<Self> {
        disk.before(Op::Open, fs::CWD, path)?;
        let fd = fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).map_err(refusal)?;
        Ok(Self(File { disk: disk.clone(), inner: Descriptor::private(fd) }))
    }

    pub(super) fn before(&self, op: Op, name: &Path) -> io::Result<()> {
        self.0.disk.before(op, self.as_fd(), name)
    }

    fn open_existing(&self, name: &Path, flags: OFlags) -> io::Result<File> {
        self.before(Op::Open, name)?;
        Ok(File { disk: self.0.disk.clone(), inner: Descriptor::open(self.as_fd(), name, flags).map_err(refusal)? })
    }

    /// Only for what [`Descriptor::private`] allows.
    fn open_private(&self, op: Op, name: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        self.before(op, name)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY;
        let fd = fs::openat(self, name, flags, raw_mode(mode)).map_err(refusal)?;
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

    /// A path to `name` in this directory, wherever that is now, for calls that take only paths.
    pub fn path_to(&self, name: impl AsRef<Path>) -> io::Result<PathBuf> {
        Ok(platform::path_of(self.as_fd())?.join(name))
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
        match self.open_existing(name.as_ref(), OFlags::RDONLY | platform::PRESERVE_ATIME) {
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
        Ok(sorted_without_repeats(platform::list(self.as_fd()).map_err(explain_refusal)?))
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
        platform::status(self.as_fd(), name.as_ref(), Freshness::Usual).map_err(explain_refusal)
    }

    /// The device that `name` is on. If it is a mount, that filesystem is not asked, where the system has a way.
    pub fn device_of(&self, name: impl AsRef<Path>) -> io::Result<u64> {
        self.before(Op::Stat, name.as_ref())?;
        platform::device_of(self.as_fd(), name.as_ref())
    }

    /// Whether the mount at `name`, which has this device, is one of snapshots.
    pub fn shows_snapshots(&self, name: impl AsRef<Path>, device: u64) -> bool {
        platform::source_of_mount(self.as_fd(), name.as_ref(), device).is_some_and(|source| source == MOUNT_NAME)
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
        Ok(fs::mkdirat(self, name.as_ref(), raw_mode(mode))?)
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
        let (major, minor) = major_and_minor(device);
        let number = fs::makedev(major, minor);
        if (fs::major(number), fs::minor(number)) != (major, minor) {
            return Err(Errno::OVERFLOW.into());
        }
        Ok(fs::mknodat(self, name.as_ref(), file_type, Mode::RUSR | Mode::WUSR, number)?)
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
            Err(cause) if cause == Errno::INVAL || lacks_call(cause) => match to.stat(new_name).optional()? {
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
            // This is how POSIX has it refuse a directory.
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::PERM) && self.stat(name)?.is_dir() => {}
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
                self.before(Op::SetAttributes, name)?;
                platform::give_owner_access(self.as_fd(), name).map_err(|_| cause)?;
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
}

fn refusal(cause: Errno) -> io::Error {
    explain_refusal(cause.into())
}
