//! A process whose standard input and output carry a conversation. It never outlives its owner, and
//! what it says on standard error goes into our errors.

use std::io::{self, Read};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::base::text::escape;
use crate::base::threads::lock;

/// How much of the end of its standard error is kept.
const SAID_LIMIT: usize = 2048;

/// How long it is given to do what it should do at once.
const MOMENT: Duration = Duration::from_millis(500);

pub(crate) struct ChildProcess {
    child: Child,
    said: Arc<Mutex<Vec<u8>>>,
    listener: JoinHandle<()>,
}

impl ChildProcess {
    pub fn start(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let said = Arc::<Mutex<_>>::default();
        let kept = said.clone();
        let listener = std::thread::spawn(move || keep_tail(errors, &kept));
        Ok((Self { child, said, listener }, input, output))
    }

    /// The end of what it said, as one line.
    pub fn last_words(&self) -> Option<String> {
        soon(|| self.listener.is_finished());
        one_line(&lock(&self.said))
    }

    /// How it ended, if it does so within a moment.
    pub fn ending(&mut self) -> Option<ExitStatus> {
        self.ends_soon().then(|| self.child.wait().ok()).flatten()
    }

    fn ends_soon(&mut self) -> bool {
        soon(|| !matches!(self.child.try_wait(), Ok(None)))
    }
}

impl Drop for ChildProcess {
    /// Its input has been closed, which normally ends it. Asking comes before killing, so that it
    /// can put the terminal right if it was prompting. If it leads a group, all of that goes with it.
    fn drop(&mut self) {
        let pid = Pid::from_child(&self.child);
        for signal in [Signal::TERM, Signal::KILL] {
            if self.ends_soon() {
                return;
            }
            let _ = kill_process_group(pid, signal).or_else(|_| kill_process(pid, signal));
        }
        self.ends_soon();
    }
}

/// What a process printed, made safe to show; `None` if it is blank.
pub(crate) fn one_line(printed: &[u8]) -> Option<String> {
    let printed = &printed[printed.len().saturating_sub(SAID_LIMIT)..];
    let lines = printed.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    Some(lines.map(escape).collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
}

fn keep_tail(mut errors: ChildStderr, said: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 1024];
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        let mut said = lock(said);
        said.extend_from_slice(&buffer[..length]);
        let excess = said.len().saturating_sub(SAID_LIMIT);
        said.drain(..excess);
    }
}

/// Whether `done` comes true within a moment.
fn soon(mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > MOMENT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
