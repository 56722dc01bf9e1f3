//! A snapshot, and a file in it, that stay open for many reads.

use std::fmt;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use super::options::{EntriesOptions, ExportOptions};
use super::runner;
use crate::base::error::{Error, Result};
use crate::browse::{self, Lines};
use crate::config::{Context, Stores};
use crate::format::snapshot::Content;
use crate::ops::choose::{Chosen, choose};
use crate::ops::{export, read};
use crate::report::{EntryInfo, ExportReport, FileText, SnapshotDetails, SnapshotInfo};
use crate::snapshot::{ContentReader, Selector, SourceRef};

/// Few enough reads for a large file, and little more than a page of lines for a small one.
const LINE_BUFFER: usize = 64 << 10;

/// One snapshot, with its store open. Clones share it, and any number of threads can read at once.
///
/// It keeps the progress and the cancellation of the [`Call`](crate::Call) that opened it. A path is relative to the
/// root, or absolute inside it. No symbolic link is followed.
///
/// It does not keep the snapshot from being forgotten. Once gc has taken its data, reading fails as
/// [`NotFound`](crate::ErrorKind::NotFound).
#[derive(Clone)]
pub struct OpenSnapshot {
    context: Arc<Context>,
    chosen: Arc<Chosen>,
}

impl OpenSnapshot {
    pub(super) fn open(context: &Context, source: &SourceRef, selector: &Selector) -> Result<Self> {
        let chosen = choose(context, &Stores::new(context).main()?, source, selector)?;
        Ok(Self { context: Arc::new(context.clone()), chosen: Arc::new(chosen) })
    }

    /// Does long work, on threads of its own so that a slow consumer holds up nobody else.
    fn run<T: Send>(&self, work: impl FnOnce(&Context, &Chosen) -> Result<T> + Send) -> Result<T> {
        runner::run(&self.context, || work(&self.context, &self.chosen).map_err(|error| self.chosen.explain(error)))
    }

    /// Does work that is too small to start threads for.
    fn run_here<T>(&self, work: impl FnOnce(&Context, &Chosen) -> Result<T>) -> Result<T> {
        self.context.system.check_interrupt()?;
        work(&self.context, &self.chosen).map_err(|error| self.context.reword(self.chosen.explain(error)))
    }

    /// Which snapshot it is.
    pub fn info(&self) -> SnapshotInfo {
        SnapshotInfo::of(&self.chosen.snapshot)
    }

    /// The same, with the root and the home that it came from.
    pub fn details(&self) -> SnapshotDetails {
        SnapshotDetails::of(&self.chosen.snapshot)
    }

    /// The name that this user had on the machine that the snapshot is from.
    pub fn user_name(&self, uid: u32) -> Option<&str> {
        self.chosen.snapshot.record.users.get(&uid).map(String::as_str)
    }

    /// The name that this group had on the machine that the snapshot is from.
    pub fn group_name(&self, gid: u32) -> Option<&str> {
        self.chosen.snapshot.record.groups.get(&gid).map(String::as_str)
    }

    /// What the snapshot says about one path. The empty path is the root.
    pub fn entry(&self, path: impl AsRef<Path>) -> Result<EntryInfo> {
        let path = path.as_ref();
        let (path, entry) = self.run_here(|context, chosen| read::find_entry(context, chosen, path))?;
        Ok(EntryInfo::new(&path, &entry))
    }

    /// The snapshot's entries, in path order.
    pub fn entries(&self, options: &EntriesOptions) -> Result<Vec<EntryInfo>> {
        let mut entries = Vec::new();
        self.each_entry(options, |entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }

    /// As [`entries`](Self::entries), but hands each to `visit` and keeps none. An error from it ends the call.
    pub fn each_entry(
        &self,
        options: &EntriesOptions,
        mut visit: impl FnMut(EntryInfo) -> Result<()> + Send,
    ) -> Result<()> {
        self.run(|context, chosen| read::each_entry(context, chosen, options, &mut visit))
    }

    /// Opens a regular file.
    pub fn file(&self, path: impl AsRef<Path>) -> Result<SnapshotFile> {
        let path = path.as_ref();
        let (entry, content) = self.run_here(|context, chosen| read::find_file(context, chosen, path))?;
        let reader = ContentReader::new(self.chosen.trees.clone(), content.clone());
        Ok(SnapshotFile { snapshot: self.clone(), entry, content, reader, position: 0 })
    }

    /// Writes the snapshot to a new, owner-only file as a tar archive, which appears only once it is whole.
    ///
    /// It is compressed if the name ends in `.zst` or `.gz`.
    pub fn export_to_file(&self, path: impl AsRef<Path>, options: &ExportOptions) -> Result<ExportReport> {
        let path = path.as_ref();
        self.run(|context, chosen| export::export_to_file(context, chosen, path, options))
    }

    /// Writes the snapshot as a plain tar archive.
    ///
    /// If the stream fails, the error has the path `-`, and the stream's error as its source.
    pub fn export(&self, mut stream: impl Write + Send, options: &ExportOptions) -> Result<ExportReport> {
        self.run(|context, chosen| export::export_to_stream(context, chosen, &mut stream, Path::new("-"), options))
    }
}

impl fmt::Debug for OpenSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OpenSnapshot").field(&self.info()).finish()
    }
}

/// A regular file of a snapshot. All that it gives has been checked against its hash.
///
/// [`read_at`](Self::read_at) reads at any offset, from any thread. It also implements [`Read`] and [`Seek`].
pub struct SnapshotFile {
    snapshot: OpenSnapshot,
    entry: EntryInfo,
    content: Content,
    reader: ContentReader,
    /// For `Read` and `Seek` only.
    position: u64,
}

impl SnapshotFile {
    /// What the snapshot says about it.
    pub fn entry(&self) -> &EntryInfo {
        &self.entry
    }

    /// Fills `buffer` from `offset` on, and returns how many bytes that took. They are fewer only at the file's end.
    ///
    /// Only the chunks that hold those bytes are fetched.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.snapshot.run_here(|_, _| self.reader.read_at(offset, buffer).map_err(|error| self.name_in(error)))
    }

    /// Hands the whole file to `take`, a piece at a time. An error from it ends the call.
    ///
    /// It fetches ahead on all of the call's threads, so it is the fastest way to read a large file.
    pub fn stream(&self, mut take: impl FnMut(&[u8]) -> Result<()> + Send) -> Result<()> {
        self.snapshot
            .run(|_, chosen| chosen.trees.stream(&self.content, &mut take).map_err(|error| self.name_in(error)))
    }

    /// The whole file, if it is UTF-8 text of at most 16 MiB.
    pub fn text(&self) -> Result<FileText> {
        self.snapshot
            .run(|_, chosen| read::read_text(chosen, &self.entry, &self.content).map_err(|error| self.name_in(error)))
    }

    /// Up to `most` lines, from the one with the number `first` on. The file is read up to their end.
    pub fn lines(&mut self, first: u64, most: usize) -> Result<Lines> {
        self.position = 0;
        browse::lines(BufReader::with_capacity(LINE_BUFFER, &mut *self), first, most).map_err(|cause| {
            match cause.downcast() {
                Ok(error) => error,
                Err(cause) => Error::io("read", &self.entry.path.to_path(), &cause),
            }
        })
    }

    fn name_in(&self, error: Error) -> Error {
        error.within(&self.entry.path).with_path(self.entry.path.to_path())
    }
}

impl fmt::Debug for SnapshotFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SnapshotFile").field(&self.entry).finish()
    }
}

/// A failure is an [`io::Error`] that wraps the library's [`Error`].
impl Read for SnapshotFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.read_at(self.position, buffer).map_err(io::Error::other)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for SnapshotFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.reader.size().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
