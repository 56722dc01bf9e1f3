//! Many threads' requests over one connection.
//!
//! No wait is endless. Once the connection ends, stalls or carries anything that was not asked for,
//! it is broken for good, and every call fails with the same error.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::Bytes;

use super::Via;
use super::pipe::{Patient, TICK, allow};
use super::start::{Connection, connect};
use super::wire::{self, BEAT_FRAME, Handle, MAX_ANSWER, Page, Query, Request, SILENCE};
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::text::{escape, size};
use crate::base::threads::lock;
use crate::os::{ChildProcess, System};

/// Decoding counts each number at its full width.
pub(super) const MAX_DECODED: usize = 8 * MAX_ANSWER;

/// How many pages of a list may be on their way.
const PAGES: usize = 16;

pub(super) struct Link {
    shared: Arc<Shared>,
    via: Via,
    system: System,
    child: Mutex<ChildProcess>,
    failure: OnceLock<Error>,
    numbers: AtomicU64,
    bytes_read: AtomicU64,
}

/// What the thread that reads the answers has a part in.
struct Shared {
    input: Mutex<Option<ChildStdin>>,
    waiting: Mutex<HashMap<u64, SyncSender<Vec<u8>>>>,
    broken: OnceLock<Error>,
}

/// A request that has been sent.
pub(super) struct Pending {
    answer: Receiver<Vec<u8>>,
    /// Whether Ctrl-C ends the wait. What a rollback needs is always waited for.
    abandonable: bool,
}

/// Has the helper free something when this is dropped.
pub(super) struct Lease {
    pub link: Arc<Link>,
    pub handle: Handle,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.link.write(0, &Request::Release(self.handle));
    }
}

/// Words from the inside, fit to be shown or stored.
pub(super) fn tame(text: &str) -> String {
    escape(text.chars().take(1000).collect::<String>())
}

impl Link {
    pub fn open(via: &Via, root: &Path, system: &System) -> Result<Arc<Self>> {
        let Connection { input, output, child } = connect(via, root, system)?;
        let shared =
            Arc::new(Shared { input: Mutex::new(Some(input)), waiting: Mutex::default(), broken: OnceLock::new() });
        let (listener, max_wait) = (shared.clone(), via.max_wait);
        std::thread::spawn(move || listener.break_off(listener.listen(&output, max_wait)));
        let (failure, numbers, bytes_read) = Default::default();
        let (via, system, child) = (via.clone(), system.clone(), Mutex::new(child));
        let link = Self { shared, via, system, child, failure, numbers, bytes_read };
        link.write(0, &Bytes::new(root.as_os_str().as_encoded_bytes()));
        Ok(Arc::new(link))
    }

    pub fn check(&self) -> Result<()> {
        self.system.check_interrupt()?;
        if self.shared.broken.get().is_some() { Err(self.failure()) } else { Ok(()) }
    }

    fn failure(&self) -> Error {
        let explain = || {
            let cause = self.shared.broken.get_or_init(closed);
            lock(&self.shared.input).take();
            let printed = lock(&self.child).last_words().map(|words| format!("; it printed: {words}"));
            let message =
                format!("lost the connection through {}: {cause}{}", self.via.shown(), printed.unwrap_or_default());
            Error::new(cause.kind(), message).with_hint(cause.hint().unwrap_or("check the sandbox, then try again"))
        };
        self.failure.get_or_init(explain).clone()
    }

    /// Breaks the connection over something that no honest helper says.
    pub fn reject(&self, what: &str) -> Error {
        self.break_off(Error::new(ErrorKind::Io, format!("the helper sent {what}")))
    }

    pub fn break_off(&self, cause: Error) -> Error {
        self.shared.break_off(cause);
        self.failure()
    }

    /// Counts bytes of files against the limit. Call it before they are asked for.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.afford(bytes)?;
        self.bytes_read.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    pub fn afford(&self, bytes: u64) -> Result<()> {
        if self.bytes_read.load(Ordering::Relaxed).saturating_add(bytes) <= self.via.max_read {
            return Ok(());
        }
        let message = format!("there is more to read than the limit of {}", size(self.via.max_read));
        Err(self.break_off(
            Error::new(ErrorKind::Limit, message)
                .with_hint("if that is right, raise `max_read_gb` in the source's config"),
        ))
    }

    fn write(&self, number: u64, body: &impl Serialize) {
        let go_on = |_| self.shared.broken.get().map_or(Ok(()), |_| Err(io::ErrorKind::BrokenPipe.into()));
        let written = wire::frame(number, body).and_then(|frame| {
            let input = lock(&self.shared.input);
            Patient { pipe: input.as_ref().ok_or(io::ErrorKind::BrokenPipe)?, go_on }.write_all(&frame)
        });
        if written.is_err() {
            self.shared.break_off(closed());
        }
    }

    /// Returns once the request is on its way. A failure to send it shows when it is waited for.
    pub fn send(&self, request: Request<'_>) -> Pending {
        let (number, (sender, answer)) = (self.numbers.fetch_add(1, Ordering::Relaxed) + 1, sync_channel(1));
        lock(&self.shared.waiting).insert(number, sender);
        self.write(number, &request);
        let abandonable = matches!(&request, Request::Query(query) if !matches!(query, Query::Stat(_) | Query::Page(_) | Query::LockRequest(_)));
        Pending { answer, abandonable }
    }

    /// How many requests have been sent.
    pub fn sent(&self) -> u64 {
        self.numbers.load(Ordering::Relaxed)
    }

    /// The outer error is ours, and the inner one the helper's, as it sent it.
    pub fn receive<T: DeserializeOwned>(&self, pending: Pending) -> Result<Result<T>> {
        let body = loop {
            match pending.answer.recv_timeout(TICK) {
                Ok(body) => break body,
                Err(RecvTimeoutError::Timeout) if self.shared.broken.get().is_none() => {}
                Err(_) => return Err(self.failure()),
            }
            if pending.abandonable {
                self.system.check_interrupt()?;
            }
        };
        let mut rest = &body[..];
        wire::take::<_, MAX_DECODED>(&mut rest)
            .filter(|_| rest.is_empty())
            .ok_or_else(|| self.reject("a malformed answer"))
    }

    pub fn wait<T: DeserializeOwned>(&self, pending: Pending) -> Result<T> {
        self.receive(pending)?.map_err(|error| foreign(&error).within(format!("through {}", self.via.shown())))
    }

    pub fn ask<T: DeserializeOwned>(&self, query: Query) -> Result<T> {
        self.wait(self.send(Request::Query(query)))
    }

    /// Gives `visit` each item of the list that answers a request. It is for `visit` to say when there are too many.
    pub fn each<T: DeserializeOwned>(&self, pending: Pending, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let Page { mut items, mut others } = self.wait(pending)?;
        let mut asked = VecDeque::new();
        loop {
            let room = PAGES - asked.len();
            asked.extend(others.by_ref().take(room).map(|page| self.send(Request::Query(Query::Page(page)))));
            let mut rest = &items[..];
            while !rest.is_empty() {
                visit(wire::take::<_, MAX_DECODED>(&mut rest).ok_or_else(|| self.reject("a malformed list"))?)?;
            }
            let Some(next) = asked.pop_front() else { return Ok(()) };
            items = self.wait::<Page>(next)?.items;
            if items.is_empty() {
                return Err(self.reject("an empty page of a list"));
            }
        }
    }
}

impl Drop for Link {
    /// The end of its input tells the helper to release its locks and exit.
    fn drop(&mut self) {
        lock(&self.shared.input).take();
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Io, "it closed")
}

/// An error from the inside cannot pass for one about the store, a guard or a signal, nor its advice for ours.
fn foreign(error: &Error) -> Error {
    use ErrorKind::{Busy, Io, Limit, NotFound, Refused};
    let kind = Some(error.kind()).filter(|kind| matches!(kind, Busy | Limit | NotFound | Refused)).unwrap_or(Io);
    let hint = error.hint().map(|hint| format!("from inside: {}", tame(hint)));
    hint.into_iter().fold(Error::new(kind, tame(&error.to_string())), Error::with_hint)
}

impl Shared {
    fn break_off(&self, cause: Error) {
        self.broken.get_or_init(|| cause);
        lock(&self.waiting).clear();
    }

    /// Hands out answers for as long as all is well, and returns what was not.
    fn listen(&self, output: &ChildStdout, max_wait: Duration) -> Error {
        let (started, mut beats) = (Instant::now(), 0);
        let (mut looked, mut waited) = (started, Duration::ZERO);
        let go_on = |silence| {
            let passed = std::mem::replace(&mut looked, Instant::now()).elapsed().min(2 * TICK);
            if !lock(&self.waiting).is_empty() || self.input.try_lock().is_err() {
                waited += passed;
            }
            if waited > max_wait {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
            self.broken.get().map_or(allow(SILENCE, silence), |_| Err(io::ErrorKind::UnexpectedEof.into()))
        };
        let mut output = Patient { pipe: output, go_on };
        let cause = loop {
            match wire::read_frame(&mut output, MAX_ANSWER) {
                Ok((0, body)) if body.is_empty() && beats < started.elapsed().as_secs() + 10 => {
                    beats += 1;
                    // If the pipe is in use or full, the helper has something to read anyway.
                    let input = self.input.try_lock();
                    let _ = input.as_deref().ok().and_then(Option::as_ref).map(|mut input| input.write(&BEAT_FRAME));
                }
                Ok((number, body)) => match lock(&self.waiting).remove(&number) {
                    Some(asker) => drop(asker.send(body)),
                    None => break io::Error::other("the helper sent what was not asked for"),
                },
                Err(cause) => break cause,
            }
        };
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => closed(),
            io::ErrorKind::QuotaExceeded => {
                Error::new(ErrorKind::Limit, format!("the helper has kept us waiting for the limit of {max_wait:?}"))
                    .with_hint("if the sandbox is just slow, raise `max_wait` in the source's config")
            }
            _ => Error::new(ErrorKind::Io, describe(&cause)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_from_inside_passes_for_nothing_else_and_stays_inert() {
        use ErrorKind::{Damaged, Guard, Interrupted, Io, Key, OutcomeUnknown, Overtaken, Usage};
        for kind in [Damaged, Guard, Interrupted, Key, OutcomeUnknown, Overtaken, Usage] {
            let error = foreign(&Error::new(kind, "\x1b[2J".repeat(10_000)).with_hint("run\nthis"));
            assert_eq!((error.kind(), error.hint()), (Io, Some("from inside: run\\nthis")));
            assert!(error.to_string().len() < 3000 && !error.to_string().contains('\x1b'));
        }
    }
}
