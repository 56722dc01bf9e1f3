//! One SFTP connection, shared by all threads. Sending never waits, so any number of requests can be on
//! their way, and each answer finds its request by id. Once a session has ended, every request on it fails.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

use super::ssh;
use super::wire::{self, Reply, Request};
use crate::backend::Access;
use crate::backend::address::Login;
use crate::backend::watch::{Failure, TICK, Watch};
use crate::base::threads::lock;
use crate::os::ChildProcess;

/// Four times what OpenSSH ever sends.
const PACKET_LIMIT: u32 = 1 << 20;

pub(super) struct Session {
    shared: Arc<Shared>,
    extensions: Vec<Bytes>,
    ssh: ChildProcess,
}

#[derive(Default)]
struct Shared {
    /// `None` once the session has ended.
    open: Mutex<Option<Open>>,
    next_id: AtomicU32,
    /// Counts answers. A request that is queued behind others has not stalled while they are served.
    heard: AtomicU64,
    /// Why we ended it, if it was not `ssh` that did.
    fault: OnceLock<&'static str>,
}

struct Open {
    outgoing: Sender<Vec<u8>>,
    waiting: HashMap<u32, Sender<Reply>>,
}

/// An answer to come. Dropping it does not take back the request.
pub(super) struct Pending(Receiver<Reply>);

/// An open file or directory on the server.
pub(super) struct Handle {
    /// Empty once it is closed.
    pub id: Bytes,
    shared: Arc<Shared>,
}

impl Session {
    pub fn start(login: &Login, access: &Access, watch: &Watch) -> Result<Self, Failure> {
        let (ssh, input, output) = ssh::start(login, access)?;
        let (outgoing, packets) = channel();
        let (greet, greeting) = channel();
        let shared = Arc::new(Shared::default());
        *lock(&shared.open) = Some(Open { outgoing, waiting: HashMap::new() });
        let mut session = Self { shared: shared.clone(), extensions: Vec::new(), ssh };
        std::thread::spawn(move || write_packets(input, &packets));
        std::thread::spawn(move || {
            shared.read_packets(output, &greet);
            shared.end();
        });
        // Someone at a prompt may take as long as they like.
        let check = || if access.batch { watch.check() } else { Ok(watch.check_interrupt()?) };
        session.extensions = session.receive(&greeting, check)?;
        watch.progress();
        Ok(session)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.shared.open).is_some()
    }

    pub fn supports(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub fn send(&self, request: Request<'_>) -> Pending {
        self.shared.send(&request)
    }

    pub fn wait(&self, pending: Pending, watch: &Watch) -> Result<Reply, Failure> {
        watch.progress();
        let mut heard = self.shared.heard.load(Ordering::Relaxed);
        self.receive(&pending.0, || {
            let before = std::mem::replace(&mut heard, self.shared.heard.load(Ordering::Relaxed));
            if heard != before {
                watch.progress();
            }
            watch.check()
        })
    }

    /// Takes charge of the handle in the answer to an opening request.
    pub fn handle(&self, reply: Reply) -> Result<Handle, Failure> {
        match reply {
            Reply::Handle(id) => Ok(Handle { id, shared: self.shared.clone() }),
            other => Err(other.failure()),
        }
    }

    fn receive<T>(&self, from: &Receiver<T>, mut check: impl FnMut() -> Result<(), Failure>) -> Result<T, Failure> {
        loop {
            match from.recv_timeout(TICK) {
                Ok(value) => return Ok(value),
                Err(RecvTimeoutError::Timeout) => check().inspect_err(|failure| {
                    if matches!(failure, Failure::Stalled) {
                        let _ = self.shared.fault.set("the server stopped answering");
                        self.shared.end();
                    }
                })?,
                Err(RecvTimeoutError::Disconnected) => {
                    let fault = self.shared.fault.get();
                    let why = fault.map(ToString::to_string).or_else(|| self.ssh.last_words());
                    return Err(Failure::Broken(why.unwrap_or_else(|| "the connection closed".to_owned())));
                }
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.end();
    }
}

impl Shared {
    fn send(&self, request: &Request<'_>) -> Pending {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let packet = request.encode(id);
        let (answer, pending) = channel();
        if let Some(open) = &mut *lock(&self.open)
            && open.outgoing.send(packet).is_ok()
        {
            open.waiting.insert(id, answer);
        }
        Pending(pending)
    }

    /// Wakes all who wait. What is queued is still written, and then `ssh` sees the end of its input.
    fn end(&self) {
        lock(&self.open).take();
    }

    /// Returns when the connection ends or stops making sense.
    fn read_packets(&self, output: ChildStdout, greet: &Sender<Vec<Bytes>>) -> Option<()> {
        let mut output = BufReader::new(output);
        let mut next = || {
            let mut length = [0; 4];
            output.read_exact(&mut length).ok()?;
            let length = self.understood(Some(u32::from_be_bytes(length)).filter(|length| *length <= PACKET_LIMIT))?;
            let mut packet = vec![0; length as usize];
            output.read_exact(&mut packet).ok()?;
            Some(Bytes::from(packet))
        };
        greet.send(self.understood(wire::decode_hello(next()?))?).ok()?;
        loop {
            let (id, reply) = self.understood(Reply::decode(next()?))?;
            self.heard.fetch_add(1, Ordering::Relaxed);
            // Answers are read to the end, also when nobody waits, so that `ssh` can finish.
            let Some(open) = &mut *lock(&self.open) else { continue };
            let _ = self.understood(open.waiting.remove(&id))?.send(reply);
        }
    }

    fn understood<T>(&self, value: Option<T>) -> Option<T> {
        if value.is_none() {
            let _ = self.fault.set("the server's answer is not SFTP; a login script there may be printing text");
        }
        value
    }
}

fn write_packets(mut input: ChildStdin, packets: &Receiver<Vec<u8>>) -> std::io::Result<()> {
    input.write_all(&wire::HELLO)?;
    packets.iter().try_for_each(|packet| input.write_all(&packet))
}

impl Handle {
    /// Closing is where some filesystems report that a write failed.
    pub fn close(mut self) -> Pending {
        let id = std::mem::take(&mut self.id);
        self.shared.send(&Request::Close(&id))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.id.is_empty() {
            self.shared.send(&Request::Close(&self.id));
        }
    }
}
