//! The `ssh` process that carries a session. It never outlives its owner, and what it says goes into our errors.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::backend::Access;
use crate::backend::address::Login;
use crate::error::{Error, ErrorKind, Result, describe};
use crate::system::lock;
use crate::text::escape;

/// How much of the end of its standard error is kept.
const SAID_LIMIT: usize = 2048;

/// How long it is given to do what it should do at once.
const MOMENT: Duration = Duration::from_millis(500);

/// A session needs no terminal and forwards nothing, whatever the user's configuration asks of logins.
const OPTIONS: [&str; 7] = [
    "-T",
    "-x",
    "-a",
    "-oClearAllForwardings=yes",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oConnectTimeout=30",
];

pub(super) struct Ssh {
    child: Child,
    said: Arc<Mutex<Vec<u8>>>,
    listener: JoinHandle<()>,
}

impl Ssh {
    pub fn start(login: &Login, access: &Access) -> Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = command(login, access);
        let program = escape(command.get_program().as_encoded_bytes());
        let failed = |cause: io::Error| {
            Error::new(ErrorKind::Io, format!("cannot run {program}: {}", describe(&cause)))
                .with_hint("install OpenSSH's client, or name one with --ssh-command")
        };
        let mut child = command.spawn().map_err(failed)?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };
        let said = Arc::<Mutex<_>>::default();
        let kept = said.clone();
        let listener = std::thread::spawn(move || keep_tail(errors, &kept));
        Ok((Self { child, said, listener }, input, output))
    }

    /// Why the connection ended, as one line.
    pub fn last_words(&self) -> String {
        soon(|| self.listener.is_finished());
        let said = lock(&self.said);
        let lines = said.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.map(escape).collect();
        if lines.is_empty() { "the connection closed".to_owned() } else { lines.join(" ") }
    }

    fn ends_soon(&mut self) -> bool {
        soon(|| !matches!(self.child.try_wait(), Ok(None)))
    }
}

impl Drop for Ssh {
    /// Its input has been closed, which normally ends it. Asking comes before killing, so that it
    /// can put the terminal right if it was prompting.
    fn drop(&mut self) {
        if !self.ends_soon() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            if !self.ends_soon() {
                let _ = self.child.kill();
                let _ = self.child.wait();
            }
        }
    }
}

fn command(login: &Login, access: &Access) -> Command {
    let mut words = access.ssh_command.iter().flatten();
    let mut command = Command::new(words.next().map_or("ssh", String::as_str));
    // The first value of an option wins, so the user's come before ours.
    command.args(words).args(OPTIONS).args(access.batch.then_some("-oBatchMode=yes"));
    if let Some(user) = &login.user {
        command.args(["-l", user]);
    }
    if let Some(port) = login.port {
        command.args(["-p", &port.to_string()]);
    }
    command.args(["-s", "--", &login.host, "sftp"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // To prompt, ssh must stay in the terminal's process group, where Ctrl-C reaches it too. It keeps
    // ignoring a signal that was ignored when it started, so the connection lasts for the rollback.
    // SAFETY: `signal` may be called between fork and exec, and touches no memory of ours.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        });
    }
    command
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
