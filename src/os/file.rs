//! An open file. Reads name their offset, so several threads can share one.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{self, SeekFrom};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::disk::{Disk, Op};
use super::errors::too_large;
use super::filesystem::{Filesystem, reports_every_change};
use super::lease::has_no_writer;
use super::locks::{self, Lock};
use super::stat::Stat;
use crate::format::Time;

pub(crate) struct File {
    pub(super) disk: Disk,
    pub(super) inner: Descriptor,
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
        (&*self.inner).write(bytes)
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

    /// The kind of filesystem that the file is on. `stat` is this file's.
    pub fn filesystem(&self, stat: &Stat) -> Filesystem {
        Filesystem::of(self.as_fd(), stat.device)
    }

    /// Whether a watch on its filesystem can be relied on.
    pub fn can_be_watched(&self) -> bool {
        reports_every_change(self.as_fd())
    }

    /// Whether it is certain that nobody has the file open or mapped for writing. It has to be open for reading only.
    pub fn has_no_writer(&self) -> bool {
        has_no_writer(&self.inner)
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
            return Err(too_large(limit));
        }
        let mut bytes = Vec::new();
        self.read_into(0..size, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.before(Op::Write)?;
        self.inner.write_all_at(bytes, offset)
    }

    pub fn set_mtime(&self, time: Time) -> io::Result<()> {
        self.before(Op::SetAttributes)?;
        let time = fs::Timespec { tv_sec: time.seconds, tv_nsec: time.nanos.into() };
        Ok(fs::futimens(self, &fs::Timestamps { last_access: time, last_modification: time })?)
    }

    pub fn set_len(&self, size: u64) -> io::Result<()> {
        self.before(Op::Write)?;
        self.inner.set_len(size)
    }

    /// Has the filesystem set aside blocks for the first `size` bytes, without making the file longer.
    pub fn hold_blocks(&self, size: u64) -> io::Result<()> {
        self.before(Op::Stat)?;
        Ok(rustix::fs::fallocate(self, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size)?)
    }

    /// The size of the file's filesystem.
    pub fn total_space(&self) -> io::Result<u64> {
        self.before(Op::Stat)?;
        let counts = rustix::fs::fstatvfs(self)?;
        Ok(counts.f_blocks.saturating_mul(counts.f_frsize))
    }

    /// The bytes that any user can still write to the file's filesystem. `None` if that claims to have no size.
    pub fn free_space(&self) -> io::Result<Option<u64>> {
        self.before(Op::Stat)?;
        let counts = rustix::fs::fstatvfs(self)?;
        Ok((counts.f_blocks > 0).then(|| counts.f_bavail.saturating_mul(counts.f_frsize)))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync(Op::Sync, self.as_fd(), || self.inner.sync_all())
    }

    /// Starts writing `range` to the disk, so that a later sync has less to wait for.
    /// It promises nothing, and that sync reports any error.
    pub fn start_writeback(&self, range: Range<u64>) {
        let offset = range.start as i64;
        let length = (range.end - range.start) as i64;
        // SAFETY: the call takes an open descriptor and integers, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            libc::sync_file_range(self.inner.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE);
        }
    }

    /// Has the kernel start writing the file's dirty pages. A program can write to a dirty page through a mapping
    /// without changing the file's times. Writeback protects the page again, so the next such write does change them.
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
        // `ENXIO` says that there is no more data, or that the file was cut short between the two calls.
        let start = match fs::seek(self, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => return Ok(None),
            start => start?,
        };
        match fs::seek(self, SeekFrom::Hole(start)) {
            Err(Errno::NXIO) => Ok(None),
            end => Ok(Some(start..end?)),
        }
    }

    /// Takes `flock` until this file is dropped, unless another holder is in the way.
    pub fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        self.inner.try_flock(lock)
    }

    /// Whether anyone else has a byte-range lock, as SQLite takes them, that is in the way of this one.
    pub fn is_locked_against(&self, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
        locks::is_locked_against(self.as_fd(), lock, bytes)
    }

    /// Locks bytes until this file is dropped, unless another holder is in the way.
    pub fn try_lock_bytes(&self, lock: Lock, bytes: Range<i64>) -> io::Result<bool> {
        locks::try_lock_bytes(self.as_fd(), lock, bytes)
    }

    pub fn unlock_bytes(&self, bytes: Range<i64>) -> io::Result<()> {
        locks::unlock_bytes(self.as_fd(), bytes)
    }

    /// Maps a file that is only ever replaced by rename, never changed in place.
    pub fn map(&self) -> io::Result<memmap2::Mmap> {
        self.before(Op::Read)?;
        // SAFETY: callers map only our own owner-only cache files, which nothing rewrites or truncates.
        #[expect(unsafe_code)]
        unsafe {
            memmap2::Mmap::map(&*self.inner)
        }
    }
}
