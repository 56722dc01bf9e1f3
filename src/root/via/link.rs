//! Many threads' requests to one helper, with limits on how much it may deliver.
//!
//! No wait is endless. Once the connection is broken, every call fails with the same error.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};

use serde::de::DeserializeOwned;
use serde_bytes::Bytes;
use tracing::{debug, trace};

use super::connection::Connection;
use super::pipe::POLL_INTERVAL;
use super::settings::Via;
use super::start::{RunningCommand, start_helper};
use super::untrusted::sanitise_error;
use super::wire::{self, Handle, MAX_DECODED, Page, Query, Request, UNNUMBERED};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::size;
use crate::base::threads::lock;
use crate::os::{ChildProcess, System};

/// How many pages of a list may be on their way. With honest pages that is 32 MiB, enough to fill a long line.
const PAGES_AHEAD: usize = 16;

pub(super) struct Link {
    connection: Arc<Connection>,
    via: Via,
    /// The root's path inside.
    root: PathBuf,
    system: System,
    child: Mutex<ChildProcess>,
    /// What every call fails with once the connection is broken.
    failure: OnceLock<Error>,
    requests_sent: AtomicU64,
    /// What counts against `max_read` so far.
    bytes_charged: AtomicU64,
}

/// A request that has been sent.
pub(super) struct PendingAnswer {
    answer: Receiver<Vec<u8>>,
    is_interruptible: bool,
}

/// Something that the helper keeps for us, and frees when this is dropped.
pub(super) struct RemoteHandle {
    pub link: Arc<Link>,
    pub handle: Handle,
}

impl Drop for RemoteHandle {
    fn drop(&mut self) {
        self.link.connection.write(UNNUMBERED, &Request::Release(self.handle));
    }
}

impl Link {
    pub fn open(via: &Via, root: &Path, system: &System) -> Result<Arc<Self>> {
        let RunningCommand { input, output, child } = start_helper(via, root, system)?;
        let connection = Connection::open(input, output, via.max_wait);
        // The first frame names the root.
        connection.write(UNNUMBERED, &Bytes::new(root.as_os_str().as_encoded_bytes()));
        Ok(Arc::new(Self {
            connection,
            via: via.clone(),
            root: root.to_owned(),
            system: system.clone(),
            child: Mutex::new(child),
            failure: OnceLock::new(),
            requests_sent: AtomicU64::new(0),
            bytes_charged: AtomicU64::new(0),
        }))
    }

    pub fn check(&self) -> Result<()> {
        self.system.check_interrupt()?;
        if self.connection.is_broken() { Err(self.failure()) } else { Ok(()) }
    }

    fn failure(&self) -> Error {
        self.failure.get_or_init(|| self.close_and_explain()).clone()
    }

    fn close_and_explain(&self) -> Error {
        let cause = self.connection.cause_of_break();
        debug!("the connection to the helper is broken: {cause}");
        self.connection.close_input();
        let mut message = format!("lost the connection through {}: {cause}", self.via.shown());
        if let Some(printed) = lock(&self.child).stderr_tail() {
            message += &format!("; it printed: {printed}");
        }
        Error::new(cause.kind(), message).with_hint(cause.hint().unwrap_or("check the sandbox, then try again"))
    }

    /// Breaks the connection over something that no honest helper sends.
    pub fn reject(&self, what: &str) -> Error {
        self.break_off(Error::new(ErrorKind::Io, format!("the helper sent {what}")))
    }

    pub fn break_off(&self, cause: Error) -> Error {
        self.connection.break_off(cause);
        self.failure()
    }

    /// Counts bytes against `max_read`. Call it before they are asked for.
    pub fn charge(&self, bytes: u64) -> Result<()> {
        self.check_read_limit(bytes)?;
        self.bytes_charged.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Breaks the connection if so many more bytes would pass `max_read`.
    pub fn check_read_limit(&self, bytes: u64) -> Result<()> {
        if self.bytes_charged.load(Ordering::Relaxed).saturating_add(bytes) <= self.via.max_read {
            return Ok(());
        }
        let message = format!("there is more to read than the limit of {}", size(self.via.max_read));
        let hint = "if that is right, raise `max_read_gb` in the source's config";
        Err(self.break_off(Error::new(ErrorKind::Limit, message).with_hint(hint)))
    }

    /// Returns once the request is on its way. A failure to send it shows when its answer is waited for.
    pub fn send(&self, request: Request<'_>) -> PendingAnswer {
        let number = self.requests_sent.fetch_add(1, Ordering::Relaxed) + 1;
        if request.is_frequent() {
            trace!(number, "asking the helper: {}", request.name());
        } else {
            debug!(number, "asking the helper: {}", request.name());
        }
        let answer = self.connection.expect_answer(number);
        self.connection.write(number, &request);
        PendingAnswer { answer, is_interruptible: !request.is_needed_for_rollback() }
    }

    pub fn requests_sent(&self) -> u64 {
        self.requests_sent.load(Ordering::Relaxed)
    }

    /// Waits for an answer. The outer error is ours. The inner one is the helper's, and is not sanitised yet.
    pub fn receive<T: DeserializeOwned>(&self, pending: PendingAnswer) -> Result<Result<T>> {
        let body = loop {
            match pending.answer.recv_timeout(POLL_INTERVAL) {
                Ok(body) => break body,
                Err(RecvTimeoutError::Timeout) if !self.connection.is_broken() => {}
                Err(_) => return Err(self.failure()),
            }
            if pending.is_interruptible {
                self.system.check_interrupt()?;
            }
        };
        let mut rest = &body[..];
        match wire::take::<_, MAX_DECODED>(&mut rest) {
            Some(answer) if rest.is_empty() => Ok(answer),
            _ => Err(self.reject("a malformed answer")),
        }
    }

    /// As [`Self::receive`], with the helper's error made our own. No path crosses the wire with an error, as the
    /// helper could name any file on the host, so it gets the root's.
    pub fn wait<T: DeserializeOwned>(&self, pending: PendingAnswer) -> Result<T> {
        self.receive(pending)?.map_err(|error| {
            sanitise_error(&error).within(format!("through {}", self.via.shown())).with_path(&self.root)
        })
    }

    pub fn ask<T: DeserializeOwned>(&self, query: Query) -> Result<T> {
        self.wait(self.send(Request::Query(query)))
    }

    /// Gives `visit` each item of the list that answers a request. It is for `visit` to fail when there are too many.
    pub fn wait_for_list<T: DeserializeOwned>(
        &self,
        pending: PendingAnswer,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let Page { mut items, mut others } = self.wait(pending)?;
        let mut asked = VecDeque::new();
        loop {
            while asked.len() < PAGES_AHEAD
                && let Some(page) = others.next()
            {
                asked.push_back(self.send(Request::Query(Query::Page(page))));
            }
            let mut rest = &items[..];
            while !rest.is_empty() {
                let item = wire::take::<_, MAX_DECODED>(&mut rest).ok_or_else(|| self.reject("a malformed list"))?;
                visit(item)?;
            }
            let Some(next) = asked.pop_front() else { return Ok(()) };
            items = self.wait::<Page>(next)?.items;
            // Empty pages would never reach the limit that `visit` keeps.
            if items.is_empty() {
                return Err(self.reject("an empty page of a list"));
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connection.close_input();
    }
}
