//! Where a store's files lie. A backend reads ranges, creates if absent, lists and deletes.
//!
//! A file is never changed. It appears whole or not at all, and is durable once it is reported made.
//! Names are relative, with `/` between folders, which come into being as they are needed.
//!
//! An interrupt stops an `upload` to a server at once, and a `read` or `list` that takes over a second.
//! `delete`, `sync` and a small `create` go on, since a rollback is made of them.

mod address;
#[cfg(test)]
mod conformance;
mod connect;
mod limit;
mod local;
#[cfg(any(test, feature = "fuzz"))]
mod memory;
mod remote;
mod s3;
mod sftp;
mod watch;

use std::ops::Range;

use jiff::Timestamp;

pub(crate) use address::Address;
pub(crate) use connect::{Access, connect, connect_new};
pub(crate) use local::Local;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use memory::Memory;
pub(crate) use s3::S3Access;

use crate::base::error::Result;

/// The folder for unfinished uploads, on backends that cannot hide them. Only gc looks in it.
pub(crate) const UNFINISHED: &str = "tmp";

/// The most that `create` will still write after an interrupt.
const SMALL: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Listed {
    /// The whole name, as `read` takes it.
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Creation {
    New,
    /// The name is taken, perhaps by an earlier try of this same upload. Only reading it tells.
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

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>>;

    /// The files at any depth beneath `folder` whose whole names sort at or after `from`, sorted.
    /// A missing folder is empty.
    fn list(&self, folder: &str, from: &str) -> Result<Vec<Listed>>;

    /// Deleting a missing file succeeds.
    fn delete(&self, name: &str) -> Result<()>;

    /// Makes durable the files that other writers have named in `folder` and may not have synced yet.
    fn sync(&self, folder: &str) -> Result<()>;

    /// Whether a request costs a round trip, so that reads are worth merging, overlapping and caching.
    fn is_remote(&self) -> bool;

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        let mut upload = self.upload(name)?;
        upload.write(bytes)?;
        upload.finish()
    }
}
