//! An open file. Reads name their offset, so several threads can share one.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{self, SeekFrom};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::disk::{Disk, Op};
use super::errors::{lacks_call, too_large};
use super::filesystem::Filesystem;
use super::locks::{self, Lock};
use super::platform;
use super::stat::{Freshness, Stat};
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
        Ok(platform::status(self.as_fd(), Path::new(""), Freshness::Asked)?.0)
    }

    /// The kind of filesystem that the file is on. `stat` is this file's.
    pub fn filesystem(&self, stat: &Stat) -> Filesystem {
        platform::filesystem_of(self.as_fd(), stat.device)
    }

    /// Whether a watch on its filesystem can be relied on.
    pub fn can_be_watched(&self) -> bool {
        platform::reports_every_change(self.as_fd())
    }

    /// Whether it is certain that nobody has the file open or mapped for writing. It has to be open for reading only.
    pub fn has_no_writer(&self) -> bool {
        platform::has_no_writer(&self.inner)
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
        platform::hold_blocks(self.as_fd(), size)
    }

    /// The size of the file's filesystem.
    pub fn total_space(&self) -> io::Result<u64> {
        self.before(Op::Stat)?;
        Ok(platform::space(self.as_fd())?.total)
    }

    /// The bytes that any user can still write to the file's filesystem. `None` if that claims to have no size.
    pub fn free_space(&self) -> io::Result<Option<u64>> {
        self.before(Op::Stat)?;
        let space = platform::space(self.as_fd())?;
        Ok((space.total > 0).then_some(space.free))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync(Op::Sync, self.as_fd(), || platform::sync(self.as_fd()))
    }

    /// Starts writing `range` to the disk, so that a later sync has less to wait for.
    /// It promises nothing, and that sync reports any error.
    pub fn start_writeback(&self, range: Range<u64>) {
        platform::start_writeback(self.as_fd(), range);
    }

    /// Has the kernel start writing the file's dirty pages. A program can write to a dirty page through a mapping
    /// without changing the file's times. Writeback protects the page again, so the next such write does change them.
    /// It fails where the system has no such call.
    pub fn expose_mapped_writes(&self) -> io::Result<()> {
        platform::expose_mapped_writes(self.as_fd())
    }

    /// Whether the filesystem that really holds the file can say where on a disk it lies, which tmpfs cannot.
    pub fn lies_on_a_disk(&self) -> bool {
        platform::lies_on_a_disk(self.as_fd())
    }

    /// The first stretch at or after `offset` that is not a hole.
    pub fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        self.before(Op::Read)?;
        // `ENXIO` says that there is no more data, or that the file was cut short between the two calls.
        let start = match platform::seek_data(self.as_fd(), offset) {
            Err(Errno::NXIO) => return Ok(None),
            // A filesystem that knows no holes may refuse the question.
            Err(cause) if matches!(cause, Errno::INVAL | Errno::NOTTY) || lacks_call(cause) => {
                let size = self.stat()?.size;
                return Ok((offset < size).then_some(offset..size));
            }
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
        self.inner.try_lock_bytes(lock, bytes)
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
