//! `ui`: what its server answers to whom, and the users' jobs in a real browser.

mod answers;
mod browser;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Machine;

/// A running `snapkeep ui`.
struct Ui {
    child: Child,
    address: String,
    /// Such as `127.0.0.1:4000`.
    host: String,
    secret: String,
}

struct Answer {
    status: u16,
    /// In lower case.
    headers: String,
    body: Vec<u8>,
}

impl Ui {
    fn start(machine: &Machine, flags: &str) -> Self {
        let mut child = machine.command(&format!("ui --quiet {flags}")).stdout(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("an address").unwrap();
        let ["http:", "", host, secret, ""] = address.split('/').collect::<Vec<_>>()[..] else { panic!("{address}") };
        Self { host: host.to_owned(), secret: secret.to_owned(), address, child }
    }

    /// `start` is a method and a path. HTTP/1.0 keeps the body from being sent in chunks.
    fn send(&self, start: &str, headers: &[String]) -> Answer {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(stream, "{start} HTTP/1.0\r\n{}\r\n\r\n", headers.join("\r\n")).unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("headers");
        let headers = String::from_utf8_lossy(&bytes[..end]).to_lowercase();
        Answer { status: headers[9..12].parse().unwrap(), headers, body: bytes[end + 4..].to_vec() }
    }

    fn get(&self, page: &str) -> Answer {
        self.send(&format!("GET /{}/{page}", self.secret), &[format!("Host: {}", self.host)])
    }

    fn post(&self, page: &str) -> Answer {
        let headers = [format!("Host: {}", self.host), format!("Origin: http://{}", self.host)];
        self.send(&format!("POST /{}/{page}", self.secret), &headers)
    }

    /// Presses Ctrl-C, and returns the exit code.
    fn interrupt(mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Answer {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    fn shows(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in {}", self.text());
        self
    }

    /// Where the page's form that carries out a plan is sent.
    fn start_address(&self) -> String {
        let text = self.text();
        let start = text.find("start?").unwrap_or_else(|| panic!("{text}"));
        text[start..].split('"').next().unwrap().replace("&amp;", "&")
    }
}
