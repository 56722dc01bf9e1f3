//! A proxy on loopback that counts what passes, adds delay, and misbehaves as a test tells it to.
//! In front of MinIO it follows HTTP requests. In front of sshd it sees only bytes.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status in the server's place.
    Status(u16),
    /// Drops the connection. The server hears nothing.
    Reset,
    /// Keeps the connection open and silent. The server hears nothing.
    Stall,
    /// Sends half of the answer's body, then hangs up.
    CutBody,
    /// Sends half of the answer's body, then goes silent.
    StallBody,
    /// The server does the work, but the connection drops in place of the answer.
    LoseAnswer,
    /// The server does the work at once, and the answer is held back.
    DelayAnswer(Duration),
    /// Drops the connection, and hands the request to the server after this long.
    LandLate(Duration),
    /// Acts as a server that does not know `If-None-Match`.
    IgnoreCondition,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Whether it has `If-None-Match`.
    pub is_conditional: bool,
}

type Script = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// What has passed.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub requests: Vec<Request>,
    pub connections: usize,
    /// Bytes from the client, and bytes to it.
    pub sent: usize,
    pub received: usize,
    /// The most requests that were waiting for an answer at one time.
    pub most_at_once: usize,
}

#[derive(Default)]
struct State {
    traffic: Traffic,
    waiting: usize,
    delay: Duration,
    script: Option<Script>,
    /// How many more bytes may pass, and what happens then.
    fuse: Option<(usize, Fault)>,
    closed: bool,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

/// Stops listening when it is dropped.
pub struct Proxy {
    pub address: SocketAddr,
    shared: Shared,
}

impl Proxy {
    pub fn http(server: SocketAddr) -> Self {
        Self::start(move |mut client, shared| {
            while exchange(&mut client, server, &shared)? {}
            Ok(())
        })
    }

    pub fn tcp(server: SocketAddr) -> Self {
        Self::start(move |client, shared| {
            let server = TcpStream::connect(server)?;
            server.set_nodelay(true)?;
            let back = (server.try_clone()?, client.try_clone()?, shared.clone());
            spawn(move || relay(back.0, back.1, &back.2, |traffic| &mut traffic.received));
            relay(client, server, &shared, |traffic| &mut traffic.sent)
        })
    }

    fn start(serve: impl Fn(TcpStream, Shared) -> io::Result<()> + Copy + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), shared: Shared::default() };
        let shared = proxy.shared.clone();
        spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.lock().closed) {
                shared.lock().traffic.connections += 1;
                let shared = shared.clone();
                spawn(move || client.set_nodelay(true).and_then(|()| serve(client, shared)));
            }
        });
        proxy
    }

    /// Adds this much to every round trip.
    pub fn delay(&self, delay: Duration) {
        self.shared.lock().delay = delay;
    }

    /// Lets `script` choose the fate of each HTTP request from now on.
    pub fn script(&self, script: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.shared.lock().script = Some(Box::new(script));
    }

    /// Meets the next requests of `method` with `faults`, one each.
    pub fn fail(&self, method: &'static str, faults: impl IntoIterator<Item = Fault, IntoIter: Send + 'static>) {
        let mut faults = faults.into_iter();
        self.script(move |request| if request.method == method { faults.next() } else { None });
    }

    /// In front of sshd: after `bytes` more, that connection suffers `Fault::Reset` or `Fault::Stall`.
    pub fn break_after(&self, bytes: usize, fault: Fault) {
        self.shared.lock().fuse = Some((bytes, fault));
    }

    /// What has passed since the last call.
    pub fn traffic(&self) -> Traffic {
        std::mem::take(&mut self.shared.lock().traffic)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        let _ = TcpStream::connect(self.address);
    }
}

/// Serves one request, and tells whether the connection may carry another.
fn exchange(client: &mut TcpStream, server: SocketAddr, shared: &Shared) -> io::Result<bool> {
    let mut head = peek_head(client)?;
    let mut words = head.split(' ').map(str::to_owned);
    let is_conditional = head.to_lowercase().contains("\r\nif-none-match: *");
    let request = Request { method: words.next().unwrap(), target: words.next().unwrap(), is_conditional };
    let (fault, delay) = {
        let mut state = shared.lock();
        state.traffic.requests.push(request.clone());
        (state.script.as_mut().and_then(|script| script(&request)), state.delay)
    };
    match fault {
        // Closing a socket with unread data in it sends a reset.
        Some(Fault::Reset) => return Ok(false),
        Some(Fault::Stall) => return ignore(client),
        _ => {}
    }
    let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut vec![0; head.len()])?;
    client.read_exact(&mut body)?;
    {
        let mut state = shared.lock();
        state.traffic.sent += head.len() + body.len();
        state.waiting += 1;
        state.traffic.most_at_once = state.traffic.most_at_once.max(state.waiting);
    }
    sleep(delay);
    match fault {
        // The signature covers the condition, so it goes too. The test bucket takes unsigned writes.
        Some(Fault::IgnoreCondition) => head = without(&head, &["if-none-match", "authorization", "x-amz-"]),
        Some(Fault::LandLate(wait)) => {
            let _ = client.shutdown(Shutdown::Both);
            sleep(wait);
        }
        _ => {}
    }
    let answer = match fault {
        Some(Fault::Status(status)) => Ok((format!("HTTP/1.1 {status} Fault\r\nContent-Length: 0\r\n\r\n"), vec![])),
        _ => forward(server, &head, &body),
    };
    shared.lock().waiting -= 1;
    let (head, mut body) = answer?;
    match fault {
        Some(Fault::LoseAnswer | Fault::LandLate(_)) => return Ok(false),
        Some(Fault::DelayAnswer(wait)) => sleep(wait),
        Some(Fault::CutBody | Fault::StallBody) => body.truncate(body.len() / 2),
        _ => {}
    }
    shared.lock().traffic.received += head.len() + body.len();
    client.write_all(head.as_bytes())?;
    client.write_all(&body)?;
    if fault == Some(Fault::StallBody) { ignore(client) } else { Ok(fault != Some(Fault::CutBody)) }
}

/// Waits until the client gives up.
fn ignore(client: &mut TcpStream) -> io::Result<bool> {
    io::copy(client, &mut io::sink()).map(|_| false)
}

/// The head of the next request, which stays unread.
fn peek_head(client: &TcpStream) -> io::Result<String> {
    let mut buffer = [0; 16 << 10];
    for _ in 0..10_000 {
        let length = client.peek(&mut buffer)?;
        match head_of(&buffer[..length]) {
            Some(head) => return Ok(head),
            None if length == 0 => break,
            None => sleep(Duration::from_millis(1)),
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

fn head_of(message: &[u8]) -> Option<String> {
    let end = message.windows(4).position(|window| window == b"\r\n\r\n")? + 4;
    String::from_utf8(message[..end].to_vec()).ok()
}

fn without(head: &str, names: &[&str]) -> String {
    head.split_inclusive('\n').filter(|line| !names.iter().any(|name| line.to_lowercase().starts_with(name))).collect()
}

/// Uses a connection for one request, so that the answer ends where the stream does.
fn forward(server: SocketAddr, head: &str, body: &[u8]) -> io::Result<(String, Vec<u8>)> {
    let mut server = TcpStream::connect(server)?;
    server.set_nodelay(true)?;
    server.write_all(head.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes())?;
    // A server that refuses may answer and hang up without reading the body.
    let mut answer = Vec::new();
    let _ = server.write_all(body);
    let _ = server.read_to_end(&mut answer);
    let head = head_of(&answer).ok_or(io::ErrorKind::UnexpectedEof)?;
    answer.drain(..head.len());
    Ok((without(&head, &["connection:"]), answer))
}

/// Copies one direction. Delayed bytes wait in a queue, so the delay does not limit how many are on their way.
fn relay(mut from: TcpStream, to: TcpStream, shared: &Shared, count: fn(&mut Traffic) -> &mut usize) -> io::Result<()> {
    let (queue, queued) = mpsc::channel::<(Instant, Vec<u8>)>();
    let mut sink = to.try_clone()?;
    spawn(move || {
        for (due, bytes) in queued {
            sleep(due.saturating_duration_since(Instant::now()));
            sink.write_all(&bytes)?;
        }
        sink.shutdown(Shutdown::Write)
    });
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        let mut state = shared.lock();
        *count(&mut state.traffic) += length;
        if let Some((left, _)) = &mut state.fuse {
            *left = left.saturating_sub(length);
        }
        let (blown, due) = (state.fuse.take_if(|(left, _)| *left == 0), Instant::now() + state.delay / 2);
        drop(state);
        match blown {
            Some((_, Fault::Stall)) => return ignore(&mut from).map(drop),
            Some(_) => return from.shutdown(Shutdown::Both).and(to.shutdown(Shutdown::Both)),
            None => queue.send((due, buffer[..length].to_vec())).map_err(io::Error::other)?,
        }
    }
    Ok(())
}
