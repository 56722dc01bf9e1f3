//! An open regular file, and a temporary one that vanishes unless it is given a name.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use rustix::fs::{self, FlockOperation, SeekFrom};
use rustix::io::Errno;

use super::{Dir, Disk, Op, Stat};

/// How a `flock` is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Lock {
    Shared,
    Exclusive,
}

/// For a byte-range lock: every byte that a file has or will have.
pub(crate) const WHOLE_FILE: Range<i64> = 0..i64::MAX;

pub(crate) struct File {
    pub(super) disk: Disk,
    pub(super) inner: std::fs::File,
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inner.as_fd()
    }
}

/// Appends to a file that has just been made.
impl io::Write for &File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.before(Op::Write)?;
        (&self.inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl File {
    pub(super) fn before(&self, op: Op) -> io::Result<()> {
        self.disk.before(op, self.as_fd(), Path::new(""))
    }

    pub fn stat(&self) -> io::Result<Stat> {
        self.before(Op::Stat)?;
        Ok(Stat::of(self.as_fd(), Path::new(""))?.0)
    }

    /// Appends the bytes of `range` to `buffer`, fewer only where the file ends, and counts them.
    pub fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.before(Op::Read)?;
        let wanted = range.end.saturating_sub(range.start) as usize;
        buffer.try_reserve(wanted)?;
        let mut done = 0;
        while done < wanted {
            let room = &mut buffer.spare_capacity_mut()[..wanted - done];
            let filled = match rustix::io::pread(self, room, range.start + done as u64) {
                Ok(([], _)) => break,
                Ok((filled, _)) => filled.len(),
                Err(Errno::INTR) => continue,
                Err(cause) => return Err(cause.into()),
            };
            // SAFETY: `pread` returned the first `filled` spare bytes as initialised.
            #[expect(unsafe_code)]
            unsafe {
                buffer.set_len(buffer.len() + filled);
            }
            done += filled;
        }
        Ok(done)
    }

    pub fn read_all(&self, limit: u64) -> io::Result<Vec<u8>> {
        let size = self.stat()?.size;
        if size > limit {
            return Err(super::too_large(limit));
        }
        let mut bytes = Vec::new();
        self.read_into(0..size, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.before(Op::Write)?;
        self.inner.write_all_at(bytes, offset)
    }

    pub fn set_len(&self, size: u64) -> io::Result<()> {
        self.before(Op::Write)?;
        self.inner.set_len(size)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync(Op::Sync, self.as_fd(), || self.inner.sync_all())
    }

    /// Starts writing `range` to the disk, so that a later sync has less to wait for.
    /// It promises nothing, and that sync reports any error.
    pub fn start_writeback(&self, range: Range<u64>) {
        let (offset, length) = (range.start as i64, (range.end - range.start) as i64);
        // SAFETY: the call takes an open descriptor and integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::sync_file_range(self.inner.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE);
        }
    }

    /// Has the kernel start writing whatever pages of the file are dirty. That takes away the right to write to
    /// them through a mapping unseen, so the next such write changes the file's times.
    pub fn expose_mapped_writes(&self) -> io::Result<()> {
        let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
        // SAFETY: the call takes an open descriptor and integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        let outcome = unsafe { libc::sync_file_range(self.inner.as_raw_fd(), 0, 0, flags) };
        if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Whether the filesystem that really holds the file can say where on a disk it lies, which tmpfs cannot.
    pub fn lies_on_a_disk(&self) -> bool {
        const FS_IOC_FIEMAP: u32 = 0xc020_660b;
        // A `struct fiemap` that asks about the first byte, and has room for no extent.
        let mut request: [u64; 4] = [0, 1, 0, 0];
        // SAFETY: with room for no extent, the kernel reads and writes these 32 bytes and no others.
        #[expect(unsafe_code)]
        let outcome = unsafe { libc::ioctl(self.inner.as_raw_fd(), FS_IOC_FIEMAP as _, request.as_mut_ptr()) };
        outcome == 0
    }

    /// The first stretch at or after `offset` that is not a hole.
    pub fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        self.before(Op::Read)?;
        let stretch =
            fs::seek(self, SeekFrom::Data(offset)).and_then(|start| Ok(start..fs::seek(self, SeekFrom::Hole(start))?));
        match stretch {
            Err(Errno::NXIO) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    /// Takes `flock` until the file is closed, unless another holder is in the way.
    pub fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let operation = match lock {
            Lock::Shared => FlockOperation::NonBlockingLockShared,
            Lock::Exclusive => FlockOperation::NonBlockingLockExclusive,
        };
        match fs::flock(self, operation) {
            Err(Errno::WOULDBLOCK) => Ok(false),
            other => Ok(other.map(|()| true)?),
        }
    }

    /// Whether anyone else has a byte-range lock, as SQLite takes them, that is in the way of this one.
    pub fn is_locked_against(&self, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
        let mut probe = byte_range(lock, bytes);
        match fcntl(self, FcntlArg::F_OFD_GETLK(&mut probe)).map_err(io::Error::from) {
            Err(cause) if super::is_unlockable(&cause) => Ok(false),
            other => other.map(|_| probe.l_type != libc::F_UNLCK as i16),
        }
    }

    /// Locks bytes until this file is closed, unless another holder is in the way.
    pub fn try_lock_bytes(&self, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
        match fcntl(self, FcntlArg::F_OFD_SETLK(&byte_range(lock, bytes))).map_err(io::Error::from) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(cause) if !super::is_unlockable(&cause) => Err(cause),
            _ => Ok(true),
        }
    }

    pub fn unlock_bytes(&self, bytes: Range<i64>) -> io::Result<()> {
        let unlock = libc::flock { l_type: libc::F_UNLCK as i16, ..byte_range(Lock::Shared, bytes) };
        match fcntl(self, FcntlArg::F_OFD_SETLK(&unlock)).map_err(io::Error::from) {
            Err(cause) if !super::is_unlockable(&cause) => Err(cause),
            _ => Ok(()),
        }
    }

    /// Maps a file that is only ever replaced by rename, never changed in place.
    pub fn map(&self) -> io::Result<memmap2::Mmap> {
        self.before(Op::Read)?;
        // SAFETY: callers map only our own owner-only cache files, which nothing rewrites or truncates.
        #[expect(unsafe_code)]
        unsafe {
            memmap2::Mmap::map(&self.inner)
        }
    }
}

fn byte_range(lock: Lock, bytes: Range<i64>) -> libc::flock {
    let l_type = if lock == Lock::Shared { libc::F_RDLCK } else { libc::F_WRLCK } as i16;
    libc::flock {
        l_type,
        l_whence: libc::SEEK_SET as i16,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    }
}

/// An owner-only file under a random name.
pub(crate) struct Temporary {
    file: File,
    path: tempfile::TempPath,
}

impl Temporary {
    pub(super) fn new(disk: &Disk, dir: &Path) -> io::Result<Self> {
        let (inner, path) = tempfile::Builder::new().prefix(".snapkeep-").rand_bytes(16).tempfile_in(dir)?.into_parts();
        Ok(Self { file: File { disk: disk.clone(), inner }, path })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file a name in `dir`, in place of whatever had it.
    pub fn replace(mut self, dir: &Dir, name: impl AsRef<Path>) -> io::Result<File> {
        dir.before(Op::Rename, name.as_ref())?;
        fs::renameat(fs::CWD, &*self.path, dir, name.as_ref())?;
        self.path.disable_cleanup(true);
        Ok(self.file)
    }

    /// Gives the file a name in `dir`, or fails with `AlreadyExists`.
    pub fn publish(mut self, dir: &Dir, name: impl AsRef<Path>) -> io::Result<()> {
        dir.before(Op::Rename, name.as_ref())?;
        match fs::renameat_with(fs::CWD, &*self.path, dir, name.as_ref(), fs::RenameFlags::NOREPLACE) {
            // NFS and some FUSE filesystems take no flags, but a link refuses a taken name too.
            Err(Errno::INVAL) => fs::linkat(fs::CWD, &*self.path, dir, name.as_ref(), fs::AtFlags::empty())?,
            other => {
                other?;
                self.path.disable_cleanup(true);
            }
        }
        Ok(())
    }
}
