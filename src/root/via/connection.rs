//! The pipes to a running helper, shared by the threads that send requests and the one that reads the answers.
//!
//! Once the connection ends, stalls or carries anything that was not asked for, it is broken for good.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::pipe::{POLL_INTERVAL, TimedPipe, check_timeout};
use super::wire::{self, HEARTBEAT_FRAME, MAX_ANSWER, SILENCE_TIMEOUT, UNNUMBERED};
use crate::base::error::{Error, ErrorKind, describe};
use crate::base::threads::lock;

/// The helper may send one heartbeat a second, and this many more. An honest one sends far fewer.
const SPARE_HEARTBEATS: u64 = 10;

/// A gap between two polls counts for no more than this, so that time during which we were suspended is not held
/// against the helper.
const LONGEST_COUNTED_GAP: Duration = POLL_INTERVAL.saturating_mul(2);

pub(super) struct Connection {
    /// `None` once it has been closed.
    input: Mutex<Option<ChildStdin>>,
    /// Where the answer to each request that has none yet is to go, by the request's number.
    unanswered: Mutex<HashMap<u64, SyncSender<Vec<u8>>>>,
    /// The first thing that went wrong.
    broken: OnceLock<Error>,
}

impl Connection {
    /// Starts the thread that reads the answers. It ends when the connection breaks or the helper exits.
    pub fn open(input: ChildStdin, output: ChildStdout, max_wait: Duration) -> Arc<Self> {
        let connection =
            Arc::new(Self { input: Mutex::new(Some(input)), unanswered: Mutex::default(), broken: OnceLock::new() });
        let listener = connection.clone();
        std::thread::spawn(move || {
            let cause = listener.listen(&output, max_wait);
            listener.break_off(explain(&cause, max_wait));
        });
        connection
    }

    pub fn is_broken(&self) -> bool {
        self.broken.get().is_some()
    }

    /// Why it broke. If it has not broken yet, it does so now.
    pub fn cause_of_break(&self) -> &Error {
        self.broken.get_or_init(closed)
    }

    /// Wakes all who wait for an answer.
    pub fn break_off(&self, cause: Error) {
        self.broken.get_or_init(|| cause);
        lock(&self.unanswered).clear();
    }

    /// The end of its input tells the helper to release its locks and exit.
    pub fn close_input(&self) {
        *lock(&self.input) = None;
    }

    /// Where the answer with this number will arrive. Call it before the request is written.
    pub fn expect_answer(&self, number: u64) -> Receiver<Vec<u8>> {
        let (sender, receiver) = sync_channel(1);
        lock(&self.unanswered).insert(number, sender);
        receiver
    }

    /// A failure breaks the connection, and so shows when an answer is waited for.
    pub fn write(&self, number: u64, body: &impl Serialize) {
        if self.try_to_write(number, body).is_err() {
            self.break_off(closed());
        }
    }

    fn try_to_write(&self, number: u64, body: &impl Serialize) -> io::Result<()> {
        let frame = wire::frame(number, body)?;
        let input = lock(&self.input);
        let pipe = input.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        // The listener keeps the time, and breaks the connection if this takes too long.
        let may_wait = |_| if self.is_broken() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) };
        TimedPipe { pipe, may_wait }.write_all(&frame)
    }

    /// Hands out answers for as long as all is well, and returns what was not.
    fn listen(&self, output: &ChildStdout, max_wait: Duration) -> io::Error {
        let started = Instant::now();
        let mut heartbeats = 0;
        let mut timer = WaitTimer { connection: self, max_wait, last_look: started, waited: Duration::ZERO };
        let mut output = TimedPipe { pipe: output, may_wait: |silence| timer.may_wait(silence) };
        loop {
            let (number, body) = match wire::read_frame(&mut output, MAX_ANSWER) {
                Ok(frame) => frame,
                Err(cause) => return cause,
            };
            let is_heartbeat = number == UNNUMBERED && body.is_empty();
            if is_heartbeat && heartbeats < started.elapsed().as_secs() + SPARE_HEARTBEATS {
                heartbeats += 1;
                self.answer_heartbeat();
                continue;
            }
            let Some(asker) = lock(&self.unanswered).remove(&number) else {
                return io::Error::other("the helper sent what was not asked for");
            };
            // The asker may have stopped waiting, as when it read ahead in vain.
            let _ = asker.send(body);
        }
    }

    /// This never waits. If the pipe is in use or full, the helper has something to read anyway.
    fn answer_heartbeat(&self) {
        if let Ok(mut input) = self.input.try_lock()
            && let Some(pipe) = input.as_mut()
        {
            let _ = pipe.write(&HEARTBEAT_FRAME);
        }
    }
}

/// Adds up how long the helper has kept us waiting, so that it cannot hold a run up by answering very slowly.
struct WaitTimer<'a> {
    connection: &'a Connection,
    max_wait: Duration,
    last_look: Instant,
    waited: Duration,
}

impl WaitTimer<'_> {
    fn may_wait(&mut self, silence: Duration) -> io::Result<()> {
        let now = Instant::now();
        let passed = now.duration_since(self.last_look).min(LONGEST_COUNTED_GAP);
        self.last_look = now;
        let is_asking = !lock(&self.connection.unanswered).is_empty();
        if is_asking || self.is_writing() {
            self.waited += passed;
        }
        if self.waited > self.max_wait {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        if self.connection.is_broken() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        check_timeout(SILENCE_TIMEOUT, silence)
    }

    fn is_writing(&self) -> bool {
        self.connection.input.try_lock().is_err()
    }
}

/// The error for what ended the listening.
fn explain(cause: &io::Error, max_wait: Duration) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => closed(),
        io::ErrorKind::QuotaExceeded => {
            Error::new(ErrorKind::Limit, format!("the helper has kept us waiting for the limit of {max_wait:?}"))
                .with_hint("if the sandbox is just slow, raise `max_wait` in the source's config")
        }
        _ => Error::new(ErrorKind::Io, describe(cause)),
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Io, "it closed")
}
