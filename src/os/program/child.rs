//! A process whose standard input and output carry a conversation. It never outlives its owner, and
//! the end of its standard error is kept for our errors to quote.

use std::io::{self, Read};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::printed::Tail;
use super::wait::{exits_soon, happens_soon, terminate};
use crate::base::threads::lock;

pub(crate) struct ChildProcess {
    child: Child,
    stderr: Arc<Mutex<Tail>>,
    /// Drains standard error, so that the process never blocks on a full pipe.
    stderr_reader: JoinHandle<()>,
}

impl ChildProcess {
    pub(super) fn start(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let stderr = Arc::new(Mutex::new(Tail::default()));
        let tail = stderr.clone();
        let stderr_reader = std::thread::spawn(move || keep_tail(errors, &tail));
        Ok((Self { child, stderr, stderr_reader }, input, output))
    }

    /// The end of its standard error, as one line. A process that is exiting is given a moment to finish it.
    pub fn stderr_tail(&self) -> Option<String> {
        happens_soon(|| self.stderr_reader.is_finished());
        lock(&self.stderr).one_line()
    }

    /// The end of its standard error so far, as one line.
    pub fn stderr_so_far(&self) -> Option<String> {
        lock(&self.stderr).one_line()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Its exit status, if it exits within a moment.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        if exits_soon(&mut self.child) { self.child.wait().ok() } else { None }
    }
}

impl Drop for ChildProcess {
    /// The owner has closed its input, which normally ends it.
    fn drop(&mut self) {
        if !exits_soon(&mut self.child) {
            terminate(&mut self.child);
        }
    }
}

fn keep_tail(mut errors: ChildStderr, tail: &Mutex<Tail>) {
    let mut buffer = [0; 1024];
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        lock(tail).push(&buffer[..length]);
    }
}
