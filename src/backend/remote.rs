//! A backend made from a server whose every request can fail. All retrying happens here, and each
//! kind of request is safe to repeat.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::watch::{Failure, Line, OnInterrupt, Watch};
use super::{Backend, Creation, Listed, SMALL, Upload};
use crate::base::error::{ErrorKind, Result};

/// Part of a listing, in any order, and the token that asks for the next part.
pub(super) type Page = (Vec<Listed>, Option<String>);

/// One try at each request of a [`Backend`].
pub(super) trait Server: Send + Sync + 'static {
    /// Appends to `bytes` as the data arrives. The range is not empty.
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, watch: &Watch) -> Result<(), Failure>;

    fn create(&self, name: &str, bytes: &Bytes, watch: &Watch) -> Result<Creation, Failure>;

    /// The page may hold names from before `from`.
    fn list(&self, folder: &str, from: &str, token: Option<&str>, watch: &Watch) -> Result<Page, Failure>;

    fn delete(&self, name: &str, watch: &Watch) -> Result<(), Failure>;

    fn sync(&self, folder: &str, watch: &Watch) -> Result<(), Failure>;
}

#[derive(Clone)]
pub(super) struct Remote {
    server: Arc<dyn Server>,
    line: Arc<Line>,
}

impl Remote {
    pub fn new(server: impl Server, line: Arc<Line>) -> Self {
        Self { server: Arc::new(server), line }
    }

    fn send(&self, name: &str, bytes: Bytes, on_interrupt: OnInterrupt) -> Result<Creation> {
        let mut repeated = false;
        self.line.persist("write", name, on_interrupt, |watch| {
            // The last try may have landed unanswered. Looking is cheaper than sending it all again, and
            // a server that refuses a taken name may hang up before we can hear why.
            if std::mem::replace(&mut repeated, true) && self.exists(name, watch)? {
                self.server.sync(name.rsplit_once('/').map_or("", |(folder, _)| folder), watch)?;
                return Ok(Creation::Taken);
            }
            self.server.create(name, &bytes, watch)
        })
    }

    fn exists(&self, name: &str, watch: &Watch) -> Result<bool, Failure> {
        match self.server.read(name, 0..1, &mut Vec::new(), watch) {
            Err(Failure::Lasting(error)) if error.kind() == ErrorKind::NotFound => Ok(false),
            other => other.map(|()| true),
        }
    }
}

impl Backend for Remote {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        // Servers count in signed numbers and cannot be asked for nothing, yet must say if the file is missing.
        let wanted = range.end.min(i64::MAX as u64).saturating_sub(range.start);
        let asked = if wanted == 0 { 0..1 } else { range.start..range.start + wanted };
        let mut bytes = Vec::new();
        self.line.persist("read", name, OnInterrupt::Hurry, |watch| {
            // Files never change, so a read that was cut goes on from where it got to.
            let rest = asked.start + bytes.len() as u64..asked.end;
            if rest.is_empty() { Ok(()) } else { self.server.read(name, rest, &mut bytes, watch) }
        })?;
        bytes.truncate(wanted.try_into().unwrap_or(usize::MAX));
        Ok(bytes)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(HeldLock { remote: self.clone(), name: name.to_owned(), bytes: Vec::new() }))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        let on_interrupt = if bytes.len() <= SMALL { OnInterrupt::Finish } else { OnInterrupt::Stop };
        self.send(name, Bytes::copy_from_slice(bytes), on_interrupt)
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<Listed>> {
        let (mut files, mut token) = (Vec::new(), None);
        loop {
            let (page, next) = self.line.persist("list", folder, OnInterrupt::Hurry, |watch| {
                match self.server.list(folder, from, token.as_deref(), watch)? {
                    (_, next @ Some(_)) if next == token => Err(Failure::Busy("the server repeats a page".into())),
                    page => Ok(page),
                }
            })?;
            files.extend(page.into_iter().filter(|file| file.name.as_str() >= from));
            token = next;
            if token.is_none() {
                files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
                return Ok(files);
            }
            self.line.system.check_interrupt()?;
        }
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.line.persist("delete", name, OnInterrupt::Finish, |watch| self.server.delete(name, watch))
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.line.persist("sync", folder, OnInterrupt::Finish, |watch| self.server.sync(folder, watch))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// An upload stays in memory, as its only copy, and is sent by `finish`, which may have to send it again.
struct HeldLock {
    remote: Remote,
    name: String,
    bytes: Vec<u8>,
}

impl Upload for HeldLock {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.remote.send(&self.name, self.bytes.into(), OnInterrupt::Stop)
    }
}
