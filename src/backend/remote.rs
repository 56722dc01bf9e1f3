//! A backend made from a server whose every request can fail. All retrying starts here, and each
//! kind of request is safe to repeat.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use tracing::debug;

use super::attempt::{Attempt, AttemptError};
use super::deadline::{Deadline, OnInterrupt};
use super::interface::{Backend, Creation, MAX_ROLLBACK_WRITE, StoredFile, Upload};
use super::names::parent;
use super::retry::Retrier;
use crate::base::error::{ErrorKind, Result};
use crate::base::text::escape;

/// Servers take offsets as signed numbers.
const MAX_OFFSET: u64 = i64::MAX as u64;

/// Part of a listing.
pub(super) struct ListingPage {
    /// In any order.
    pub files: Vec<StoredFile>,
    /// Asks for the next page, if there is one.
    pub next_token: Option<String>,
}

/// One attempt at each request of a [`Backend`].
pub(super) trait StoreServer: Send + Sync + 'static {
    /// Appends to `bytes` as the data arrives. The range is not empty.
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()>;

    /// Makes a file if its name is free, atomically. A server that has no way to do so fails with `Unsupported`.
    fn create(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation>;

    /// Makes a file, and may or may not replace one that has its name.
    fn put(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation>;

    /// The page may hold names from before `from`.
    fn list(&self, folder: &str, from: &str, token: Option<&str>, deadline: &Deadline) -> Attempt<ListingPage>;

    fn delete(&self, name: &str, deadline: &Deadline) -> Attempt<()>;

    fn sync(&self, folder: &str, deadline: &Deadline) -> Attempt<()>;

    /// See [`Backend::endpoint`].
    fn endpoint(&self) -> &str {
        ""
    }

    /// See [`Backend::can_sync`].
    fn can_sync(&self) -> bool {
        true
    }
}

#[derive(Clone)]
pub(super) struct RemoteBackend {
    server: Arc<dyn StoreServer>,
    retrier: Arc<Retrier>,
    is_only_writer: Arc<AtomicBool>,
}

impl RemoteBackend {
    pub fn new(server: impl StoreServer, retrier: Retrier) -> Self {
        Self { server: Arc::new(server), retrier: Arc::new(retrier), is_only_writer: Arc::default() }
    }

    fn send(&self, name: &str, bytes: Bytes, on_interrupt: OnInterrupt) -> Result<Creation> {
        // What a failed attempt has left behind may be only a part of the file, so all of it is sent again.
        if self.is_only_writer.load(Ordering::Relaxed) {
            return self.retrier.retry("write", name, on_interrupt, |deadline| self.server.put(name, &bytes, deadline));
        }
        let mut attempts = 0;
        self.retrier.retry("write", name, on_interrupt, |deadline| {
            attempts += 1;
            // The last attempt may have landed although its answer was lost. Looking is cheaper than sending it
            // all again, and a server that refuses a taken name may hang up before we can hear why.
            if attempts > 1 && self.exists(name, deadline)? {
                debug!(name = %escape(name), "the file is there after a failed attempt, so it is not sent again");
                self.server.sync(parent(name), deadline)?;
                return Ok(Creation::Taken);
            }
            self.server.create(name, &bytes, deadline)
        })
    }

    fn exists(&self, name: &str, deadline: &Deadline) -> Attempt<bool> {
        match self.server.read(name, 0..1, &mut Vec::new(), deadline) {
            Ok(()) => Ok(true),
            Err(AttemptError::Permanent(error)) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    fn list_page(&self, folder: &str, from: &str, token: Option<&str>) -> Result<ListingPage> {
        self.retrier.retry("list", folder, OnInterrupt::StopSoon, |deadline| {
            let page = self.server.list(folder, from, token, deadline)?;
            // Following a token that leads back to the same page would never end.
            if token.is_some() && page.next_token.as_deref() == token {
                return Err(AttemptError::Busy("the server repeats a page".into()));
            }
            Ok(page)
        })
    }
}

impl Backend for RemoteBackend {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let length = range.end.min(MAX_OFFSET).saturating_sub(range.start);
        // A server cannot be asked for no bytes, yet an empty read must still find out if the file is missing.
        let asked = if length == 0 { 0..1 } else { range.start..range.start + length };
        let mut bytes = Vec::new();
        self.retrier.retry("read", name, OnInterrupt::StopSoon, |deadline| {
            // Files never change, so a read that was cut goes on from where it got to.
            let rest = asked.start + bytes.len() as u64..asked.end;
            if rest.is_empty() { Ok(()) } else { self.server.read(name, rest, &mut bytes, deadline) }
        })?;
        bytes.truncate(length.try_into().unwrap_or(usize::MAX));
        Ok(bytes)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(BufferedUpload { backend: self.clone(), name: name.to_owned(), bytes: Vec::new() }))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        let on_interrupt = if bytes.len() <= MAX_ROLLBACK_WRITE { OnInterrupt::Finish } else { OnInterrupt::Stop };
        self.send(name, Bytes::copy_from_slice(bytes), on_interrupt)
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
        let mut files = Vec::new();
        let mut token = None;
        loop {
            let page = self.list_page(folder, from, token.as_deref())?;
            files.extend(page.files.into_iter().filter(|file| file.name.as_str() >= from));
            token = page.next_token;
            if token.is_none() {
                break;
            }
            self.retrier.system().check_interrupt()?;
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.retrier.retry("delete", name, OnInterrupt::Finish, |deadline| self.server.delete(name, deadline))
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.retrier.retry("sync", folder, OnInterrupt::Finish, |deadline| self.server.sync(folder, deadline))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn write_as_only_writer(&self) {
        self.is_only_writer.store(true, Ordering::Relaxed);
    }

    fn can_sync(&self) -> bool {
        self.server.can_sync()
    }

    fn endpoint(&self) -> &str {
        self.server.endpoint()
    }
}

/// An upload stays in memory until `finish` sends it, because a retry has to send it again.
struct BufferedUpload {
    backend: RemoteBackend,
    name: String,
    bytes: Vec<u8>,
}

impl Upload for BufferedUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.backend.send(&self.name, self.bytes.into(), OnInterrupt::Stop)
    }
}
