//! A `--via` command that passes frames between the host and a real helper, counts them, and meddles
//! as it is told to. It is the test binary itself, started again.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde::{Deserialize, Serialize};

/// Names the directory that holds the next two.
pub const VARIABLE: &str = "TAP_DIRECTORY";
pub const PLAN: &str = "tap-plan.json";
pub const REPORT: &str = "tap-report.json";

/// A length and a number.
const HEADER: usize = 12;

/// Requests and answers are counted from 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Meddling {
    #[default]
    None,
    /// Holds every answer for a while, as a long line would.
    Delay,
    /// Passes half of this request or answer, and hangs up.
    CutRequest(usize),
    CutAnswer(usize),
    /// Swaps these bytes for as many others.
    InRequests(Vec<u8>, Vec<u8>),
    InAnswers(Vec<u8>, Vec<u8>),
    /// Changes one byte of this answer's body, as the seed has it.
    Garble(usize, u64),
    /// In place of the second answer, sends the first bytes, and then the second again and again with this pause.
    Instead(Vec<u8>, Vec<u8>, Duration),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub requests: usize,
    pub answers: usize,
    /// The most requests that were unanswered at one time.
    pub most_at_once: usize,
    /// Bytes of frames to the helper, and from it.
    pub sent: usize,
    pub received: usize,
}

pub fn command() -> String {
    let test = format!("{}::bytes_are_swapped_wherever_they_occur", module_path!().split_once("::").unwrap().1);
    shlex::try_join([env::current_exe().unwrap().to_str().unwrap(), "--nocapture", "--exact", &test]).unwrap()
}

pub fn header(length: u32, number: u64) -> Vec<u8> {
    [&length.to_le_bytes()[..], &number.to_le_bytes()].concat()
}

fn next_frame(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; HEADER];
    from.read_exact(&mut frame)?;
    frame.resize(HEADER + u32::from_le_bytes(*frame.first_chunk().unwrap()) as usize, 0);
    from.read_exact(&mut frame[HEADER..]).map(|()| frame)
}

fn is_numbered(frame: &[u8]) -> bool {
    frame[4..HEADER] != [0; 8]
}

fn swap(bytes: &mut [u8], from: &[u8], to: &[u8]) {
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(from) {
            bytes[at..at + from.len()].copy_from_slice(to);
        }
    }
}

#[derive(Clone)]
struct Tap {
    meddling: Meddling,
    traffic: Arc<Mutex<Traffic>>,
}

impl Tap {
    fn requests(&self, helper: &Mutex<Option<impl Write>>) -> io::Result<()> {
        let send = |bytes: &[u8]| helper.lock().unwrap().as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(bytes);
        let mut host = io::stdin().lock();
        let mut script = String::new();
        while !script.ends_with("exit 1\n}\n") && host.read_line(&mut script)? > 0 {}
        send(script.as_bytes())?;
        loop {
            let mut frame = next_frame(&mut host)?;
            let mut traffic = self.traffic.lock().unwrap();
            traffic.sent += frame.len();
            traffic.requests += usize::from(is_numbered(&frame));
            traffic.most_at_once = traffic.most_at_once.max(traffic.requests - traffic.answers);
            let count = traffic.requests;
            drop(traffic);
            match &self.meddling {
                Meddling::CutRequest(at) if *at == count => return send(&frame[..frame.len() / 2]),
                Meddling::InRequests(from, to) => swap(&mut frame[HEADER..], from, to),
                _ => {}
            }
            send(&frame)?;
        }
    }

    fn answers(&self, helper: impl Read + Send + 'static) -> io::Result<()> {
        let (mut helper, mut host) = (BufReader::new(helper), File::from(io::stdout().as_fd().try_clone_to_owned()?));
        let mut line = String::new();
        while !line.contains(" ready ") {
            line.clear();
            if helper.read_line(&mut line)? == 0 {
                return Ok(());
            }
            host.write_all(line.as_bytes())?;
        }
        let (sender, frames) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| next_frame(&mut helper).ok())
                .for_each(|frame| drop(sender.send((Instant::now(), frame))));
        });
        for (came, mut frame) in frames {
            if matches!(self.meddling, Meddling::Delay) {
                thread::sleep(Duration::from_millis(30).saturating_sub(came.elapsed()));
            }
            let mut traffic = self.traffic.lock().unwrap();
            traffic.received += frame.len();
            traffic.answers += usize::from(is_numbered(&frame));
            let count = if is_numbered(&frame) { traffic.answers } else { 0 };
            drop(traffic);
            match &self.meddling {
                Meddling::CutAnswer(at) if *at == count => return host.write_all(&frame[..frame.len() / 2]),
                Meddling::InAnswers(from, to) => swap(&mut frame[HEADER..], from, to),
                Meddling::Garble(at, seed) if *at == count => {
                    let (dice, body) = (crate::support::noise(*seed, 3), &mut frame[HEADER..]);
                    body[usize::from(u16::from_le_bytes([dice[0], dice[1]])) % body.len()] ^= dice[2].max(1);
                }
                Meddling::Instead(first, again, pause) if count == 2 => {
                    host.write_all(first)?;
                    loop {
                        host.write_all(again)?;
                        thread::sleep(*pause);
                    }
                }
                _ => {}
            }
            host.write_all(&frame)?;
        }
        Ok(())
    }
}

fn run(dir: PathBuf) -> ! {
    let meddling = fs::read(dir.join(PLAN)).map(|plan| serde_json::from_slice(&plan).unwrap()).unwrap_or_default();
    let mut shell = Command::new("sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let tap = Tap { meddling, traffic: Arc::default() };
    let input = Arc::new(Mutex::new(shell.stdin.take()));
    let (other, to_close) = (tap.clone(), input.clone());
    thread::spawn(move || {
        let _ = other.requests(&to_close);
        fs::write(dir.join(REPORT), serde_json::to_vec(&*other.traffic.lock().unwrap()).unwrap()).unwrap();
        to_close.lock().unwrap().take();
    });
    let _ = tap.answers(shell.stdout.take().unwrap());
    // The host learns of a cut only once the helper has let go of its locks.
    input.lock().unwrap().take();
    shell.wait().unwrap();
    std::process::exit(0)
}

/// With the variable set, this is the tap's process instead.
#[test]
fn bytes_are_swapped_wherever_they_occur() {
    if let Some(dir) = env::var_os(VARIABLE) {
        run(dir.into());
    }
    let mut bytes = *b"one two one";
    swap(&mut bytes, b"one", b"six");
    assert_eq!(&bytes, b"six two six");
}
