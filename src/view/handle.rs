//! The handle of a view. It passes each call to the catalog or to the snapshots, whichever the inode belongs to.

use std::ffi::OsStr;
use std::fmt;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;

use super::catalog::Catalog;
use super::inode::Inode;
use super::snapshots::Snapshots;
use super::status::{Cursor, DirEntry, ExtendedAttribute, Status};
use crate::base::error::{Error, ErrorKind, Result};
use crate::config::{Context, Stores, host_for_reading};
use crate::snapshot::{ContentReader, SourceRef, Trees};
use crate::store::Reader;

/// Room for decoded blocks of chunks. Programs read in their own order, and so keep coming back to a block.
const CHUNK_CACHE: usize = 64 << 20;

/// What a view shows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ViewOptions {
    /// Only this source. A bare name means every host's.
    pub source: Option<SourceRef>,
}

/// The snapshots of a store as one read-only tree. Any number of threads can read at once.
///
/// New snapshots appear in it, and it follows what gc moves. All bytes have been checked against their hashes. It keeps
/// the notices and the cancellation of the [`Call`](crate::Call) that opened it.
///
/// It does not keep a snapshot from being forgotten. Once gc has taken its data, reading fails as
/// [`NotFound`](ErrorKind::NotFound), and nothing else does. An inode of the wrong kind is a
/// [`Usage`](ErrorKind::Usage) error.
pub struct View {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    snapshots: Snapshots,
}

impl View {
    pub(crate) fn open(context: &Context, options: &ViewOptions) -> Result<Self> {
        let store = Stores::new(context).main()?;
        let host = host_for_reading(context)?;
        if let Some(source) = &options.source
            && let Err(error) = source.resolve(&store.state(), &host)
            && error.kind() != ErrorKind::Ambiguous
        {
            return Err(error);
        }
        let context = Arc::new(context.clone());
        let trees = Arc::new(Trees::new(Arc::new(Reader::open(&store)?.with_chunk_cache(CHUNK_CACHE))));
        let catalog = Arc::new(Catalog::new(context.clone(), store, host.clone(), options.source.clone()));
        let snapshots = Snapshots::new(context.clone(), catalog.clone(), trees, host);
        Ok(Self { context, catalog, snapshots })
    }

    /// What `stat` says about an inode.
    pub fn status(&self, inode: Inode) -> Result<Status> {
        self.run(
            inode,
            || if inode.is_in_snapshot() { self.snapshots.status(inode) } else { self.catalog.status(inode) },
        )
    }

    /// What has this name in a directory, if anything does.
    ///
    /// A gap fails as [`Unreadable`](ErrorKind::Unreadable). Beside a SQLite database in WAL mode there are an empty `-wal`
    /// and `-shm`, which no listing has, since SQLite could not open it otherwise.
    pub fn lookup(&self, directory: Inode, name: &OsStr) -> Result<Option<Status>> {
        if directory.is_in_snapshot() {
            return self.run(directory, || self.snapshots.lookup(directory, name));
        }
        match self.run(directory, || self.catalog.lookup(directory, name))? {
            Some(inode) => self.status(inode).map(Some),
            None => Ok(None),
        }
    }

    /// Hands a directory's entries to `visit` until that breaks off. `.` and `..` are not among them, and a gap is a
    /// warning instead.
    pub fn list(
        &self,
        directory: Inode,
        from: Cursor,
        mut visit: impl FnMut(DirEntry<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        self.run(directory, || {
            if directory.is_in_snapshot() {
                self.snapshots.list(directory, from, &mut visit)
            } else {
                self.catalog.list(directory, from, &mut visit)
            }
        })
    }

    /// The directory that holds a directory. The root is its own parent.
    pub fn parent(&self, directory: Inode) -> Result<Inode> {
        self.run(
            directory,
            || if directory.is_in_snapshot() { self.snapshots.parent(directory) } else { Ok(Inode::ROOT) },
        )
    }

    /// Where a symbolic link leads, exactly as it was saved.
    pub fn link_target(&self, link: Inode) -> Result<PathBuf> {
        self.run(link, || {
            let target = if link.is_in_snapshot() {
                self.snapshots.link_target(link)?.map(PathBuf::from)
            } else {
                self.catalog.link_target(link)?.map(PathBuf::from)
            };
            target.ok_or_else(|| Error::new(ErrorKind::Usage, "it is not a symbolic link"))
        })
    }

    /// An inode's extended attributes, ACLs included.
    pub fn extended_attributes(&self, inode: Inode) -> Result<Vec<ExtendedAttribute>> {
        self.run(
            inode,
            || if inode.is_in_snapshot() { self.snapshots.extended_attributes(inode) } else { Ok(Vec::new()) },
        )
    }

    /// Fills `buffer` from `offset` on, and returns how many bytes that took. They are fewer only at the file's end.
    pub fn read_at(&self, file: Inode, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.run_on_file(file, |reader| reader.read_at(offset, buffer))
    }

    /// The ranges of a file that are decoded along with the byte at `offset`, and so are cheap to read soon after it. They
    /// ascend, and add up to at most 8 MiB.
    pub fn ranges_stored_with(&self, file: Inode, offset: u64) -> Result<Vec<Range<u64>>> {
        self.run_on_file(file, |reader| self.snapshots.files.ranges_stored_with(reader, offset))
    }

    /// The first offset from `offset` on that is not in a hole, as with `SEEK_DATA`.
    pub fn next_data(&self, file: Inode, offset: u64) -> Result<Option<u64>> {
        self.run_on_file(file, |reader| self.snapshots.files.next_data(reader, offset))
    }

    /// The first offset from `offset` on that is in a hole, as with `SEEK_HOLE`. The end of the file counts as one.
    /// `None` if `offset` is not inside the file.
    pub fn next_hole(&self, file: Inode, offset: u64) -> Result<Option<u64>> {
        self.run_on_file(file, |reader| self.snapshots.files.next_hole(reader, offset))
    }

    fn run_on_file<T>(&self, file: Inode, work: impl FnOnce(&ContentReader) -> Result<T>) -> Result<T> {
        if !file.is_in_snapshot() {
            return Err(Error::new(ErrorKind::Usage, "it is not a regular file"));
        }
        self.run(file, || work(&*self.snapshots.reader(file)?))
    }

    fn run<T>(&self, inode: Inode, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.context.system.check_interrupt()?;
        work().map_err(|error| self.context.reword(self.snapshots.explain(inode, error)))
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").finish_non_exhaustive()
    }
}
