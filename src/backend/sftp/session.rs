//! One SFTP connection, shared by all threads. Sending never waits, so any number of requests can be on
//! their way, and each answer finds its request by id. Once a session has ended, every request on it fails.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use tracing::debug;

use super::packet::{ReadError, read_packet};
use super::ssh;
use super::wire::{self, Reply, SftpRequest};
use crate::backend::access::Access;
use crate::backend::address::Login;
use crate::backend::attempt::{Attempt, AttemptError};
use crate::backend::deadline::Deadline;
use crate::backend::throttle::POLL_INTERVAL;
use crate::base::threads::lock;
use crate::os::ChildProcess;

pub(super) struct Session {
    state: Arc<SessionState>,
    extensions: Vec<Bytes>,
    ssh: ChildProcess,
}

/// What the callers share with the thread that reads the answers.
#[derive(Default)]
struct SessionState {
    /// `None` once the session has ended.
    queues: Mutex<Option<Queues>>,
    next_id: AtomicU32,
    /// Counts answers. A request that is queued behind others has not stalled while they are served.
    answers: AtomicU64,
    /// Why we ended it, if it was not `ssh` that did.
    fault: OnceLock<SessionFault>,
}

#[derive(Clone, Copy)]
enum SessionFault {
    Stalled,
    NotSftp,
}

struct Queues {
    outgoing: Sender<Vec<u8>>,
    /// Where the answer to each request goes, by the request's id.
    waiting: HashMap<u32, Sender<Reply>>,
}

/// An answer to come. Dropping it does not take back the request.
pub(super) struct PendingReply(Receiver<Reply>);

/// An open file or directory on the server.
pub(super) struct FileHandle {
    /// Empty once it is closed.
    pub id: Bytes,
    state: Arc<SessionState>,
}

impl Session {
    pub fn start(login: &Login, access: &Access, deadline: &Deadline) -> Attempt<Self> {
        debug!("connecting to {login} with ssh");
        let (ssh, input, output) = ssh::start(login, access)?;
        let (outgoing, packets) = channel();
        let (greet, greeting) = channel();
        let state = Arc::new(SessionState::default());
        *lock(&state.queues) = Some(Queues { outgoing, waiting: HashMap::new() });
        let mut session = Self { state: state.clone(), extensions: Vec::new(), ssh };
        std::thread::spawn(move || write_packets(input, &packets));
        std::thread::spawn(move || {
            if state.read_packets(output, &greet) == Err(ReadError::NotSftp) {
                let _ = state.fault.set(SessionFault::NotSftp);
            }
            state.end();
        });
        // Unless ssh is in batch mode it may be prompting, and a user who is slow to answer is not a stall.
        let check = || if access.batch { deadline.check() } else { Ok(deadline.check_interrupt()?) };
        session.extensions = session.receive(&greeting, check)?;
        deadline.renew();
        Ok(session)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.state.queues).is_some()
    }

    pub fn supports(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub fn send(&self, request: SftpRequest<'_>) -> PendingReply {
        self.state.send(&request)
    }

    /// Sends a request and waits for its answer.
    pub fn request(&self, request: SftpRequest<'_>, deadline: &Deadline) -> Attempt<Reply> {
        self.wait(self.send(request), deadline)
    }

    pub fn wait(&self, pending: PendingReply, deadline: &Deadline) -> Attempt<Reply> {
        deadline.renew();
        let mut answers_seen = self.state.answers.load(Ordering::Relaxed);
        self.receive(&pending.0, || {
            let answers = self.state.answers.load(Ordering::Relaxed);
            if answers != answers_seen {
                answers_seen = answers;
                deadline.renew();
            }
            deadline.check()
        })
    }

    /// Takes charge of the handle in the answer to an opening request.
    pub fn handle(&self, reply: Reply) -> Attempt<FileHandle> {
        match reply {
            Reply::Handle(id) => Ok(FileHandle { id, state: self.state.clone() }),
            other => Err(other.into_error()),
        }
    }

    /// Waits for a value from the reading thread, for as long as `check` allows.
    fn receive<T>(&self, from: &Receiver<T>, mut check: impl FnMut() -> Attempt<()>) -> Attempt<T> {
        loop {
            match from.recv_timeout(POLL_INTERVAL) {
                Ok(value) => return Ok(value),
                Err(RecvTimeoutError::Disconnected) => return Err(AttemptError::Broken(self.why_it_ended())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let verdict = check();
            // Every other request on a silent connection would stall too, and a retry needs a new one.
            if matches!(verdict, Err(AttemptError::Stalled)) {
                debug!("closing the SFTP connection, which has stalled");
                let _ = self.state.fault.set(SessionFault::Stalled);
                self.state.end();
            }
            verdict?;
        }
    }

    fn why_it_ended(&self) -> String {
        match self.state.fault.get() {
            Some(SessionFault::Stalled) => AttemptError::Stalled.to_string(),
            Some(SessionFault::NotSftp) => {
                "the server's answer is not SFTP; a login script there may be printing text".to_owned()
            }
            None => self.ssh.stderr_tail().unwrap_or_else(|| "the connection closed".to_owned()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.state.end();
    }
}

impl SessionState {
    /// If the session has ended, the answer's sender is dropped here, so that waiting for it fails at once.
    fn send(&self, request: &SftpRequest<'_>) -> PendingReply {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let packet = request.encode(id);
        let (answer, pending) = channel();
        if let Some(queues) = &mut *lock(&self.queues)
            && queues.outgoing.send(packet).is_ok()
        {
            queues.waiting.insert(id, answer);
        }
        PendingReply(pending)
    }

    /// Wakes all who wait. What is queued is still written, and then `ssh` sees the end of its input.
    fn end(&self) {
        lock(&self.queues).take();
    }

    /// Hands each answer to whoever waits for it, until the connection ends or stops making sense.
    fn read_packets(&self, output: ChildStdout, greet: &Sender<Vec<Bytes>>) -> Result<(), ReadError> {
        let mut output = BufReader::new(output);
        let extensions = wire::decode_hello(read_packet(&mut output)?).ok_or(ReadError::NotSftp)?;
        if greet.send(extensions).is_err() {
            return Ok(());
        }
        loop {
            let (id, reply) = Reply::decode(read_packet(&mut output)?).ok_or(ReadError::NotSftp)?;
            self.answers.fetch_add(1, Ordering::Relaxed);
            // Answers are read even after the session has ended, or `ssh` could block on its output and not exit.
            let Some(queues) = &mut *lock(&self.queues) else { continue };
            let waiter = queues.waiting.remove(&id).ok_or(ReadError::NotSftp)?;
            // The send fails if nobody is interested in this answer.
            let _ = waiter.send(reply);
        }
    }
}

fn write_packets(mut input: ChildStdin, packets: &Receiver<Vec<u8>>) -> std::io::Result<()> {
    input.write_all(&wire::HELLO)?;
    for packet in packets {
        input.write_all(&packet)?;
    }
    Ok(())
}

impl FileHandle {
    /// Closing is where some filesystems report that a write failed.
    pub fn close(mut self) -> PendingReply {
        let id = std::mem::take(&mut self.id);
        self.state.send(&SftpRequest::Close(&id))
    }
}

impl Drop for FileHandle {
    fn drop(&mut self) {
        if !self.id.is_empty() {
            self.state.send(&SftpRequest::Close(&self.id));
        }
    }
}
