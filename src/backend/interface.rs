//! What a store asks of the place where its files lie: read a range, create if absent, list and delete.
//!
//! A file is never changed. It appears atomically, and is durable once it is reported made.
//! Names are relative, with `/` between folders, which come into being as they are needed.
//!
//! An interrupt stops an `upload` to a server at once, and a `read` or `list` that takes over a second.
//! `delete`, `sync` and a small `create` go on, since a rollback is made of them.

use std::ops::Range;

use jiff::Timestamp;

use super::room::Room;
use crate::base::error::Result;

/// The most that `create` will still write after an interrupt. A rollback writes only small files, such as a
/// log entry, and anything larger would keep the user waiting.
pub(super) const MAX_ROLLBACK_WRITE: usize = 4 << 20;

/// One file in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoredFile {
    /// The whole name, as `read` takes it.
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

/// How an attempt to create a file ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Creation {
    New,
    /// The name is taken, perhaps by an earlier attempt of this same upload. Only reading it tells.
    Taken,
}

/// A file on its way in. Dropping it abandons it.
pub(crate) trait Upload: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Gives the file its name, durably, unless that is taken. After an error it may or may not exist.
    fn finish(self: Box<Self>) -> Result<Creation>;
}

pub(crate) trait Backend: Send + Sync {
    /// Reads `range`, or as much of it as the file has. A missing file is `ErrorKind::NotFound`.
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>>;

    /// Begins a file that is written piece by piece. Nobody sees it before [`Upload::finish`].
    fn upload(&self, name: &str) -> Result<Box<dyn Upload>>;

    /// The files at any depth beneath `folder` whose whole names sort at or after `from`, sorted.
    /// A missing folder is empty.
    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>>;

    /// Deleting a missing file succeeds.
    fn delete(&self, name: &str) -> Result<()>;

    /// Makes durable the files that other writers have named in `folder` and may not have synced yet.
    fn sync(&self, folder: &str) -> Result<()>;

    /// Whether the store is on a server across a network, reached by S3, SFTP or rclone. A directory is never remote,
    /// even if it lies on a network mount.
    ///
    /// Callers draw their own conclusions from this: that a request costs a round trip, that an error may be
    /// temporary, or that someone else can read the files.
    fn is_remote(&self) -> bool;

    /// Says that the caller sees to it that no name is written twice, so that the place needs no atomic create. From now
    /// on a file may replace another of its name. Without this, such a place refuses every write as `Unsupported`, or
    /// overwrites all the same.
    fn write_as_only_writer(&self) {}

    /// Whether the place can be asked to make a file durable. If not, a file is as safe as the place makes it.
    fn can_sync(&self) -> bool {
        true
    }

    /// The S3 server, which the store's address does not name. Otherwise it is empty.
    fn endpoint(&self) -> &str {
        ""
    }

    /// The room on the store's disk, if that is a directory's.
    fn room(&self) -> Option<&Room> {
        None
    }

    /// Removes a folder if it is empty. A failure does no harm, and a backend may leave folders alone.
    fn tidy(&self, _folder: &str) {}

    /// Writes a whole file, unless its name is taken. After an error it may or may not exist.
    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        let mut upload = self.upload(name)?;
        upload.write(bytes)?;
        upload.finish()
    }
}
