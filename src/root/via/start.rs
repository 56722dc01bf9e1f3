//! Running the command, and getting a helper to answer at its other end.
//!
//! The command gets none of our secrets and no terminal. The shell inside gets a fixed script, in
//! which each byte of a path stands as a number.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command};
use std::time::{Duration, Instant};

use super::Via;
use super::pipe::{Patient, allow};
use super::wire::{SILENCE, VERSION};
use crate::base::error::{At, Error, ErrorKind, Result, describe};
use crate::base::text::{escape, escape_path};
use crate::os;
use crate::os::System;
use crate::os::{ChildProcess, one_line};

/// What opens or locates a store.
const WITHHELD: [&str; 11] = [
    "SNAPKEEP_PASSWORD",
    "SNAPKEEP_PASSWORD_COMMAND",
    "SNAPKEEP_KEY_FILE",
    "SNAPKEEP_STORE",
    "SNAPKEEP_SSH_COMMAND",
    "SNAPKEEP_HOST",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
];

/// How much a login may print before the helper answers.
const MAX_BANNER: usize = 64 << 10;

/// After this long without a word, it is worth finding out whether the command waits for its input to end.
const SUSPICION: Duration = Duration::from_secs(2);

const INSTALL: &str = "install a static build of snapkeep inside, and name it with `helper` in the source's config";

/// The name under which a program is kept inside.
pub(crate) fn hash_of_program(path: &Path) -> io::Result<String> {
    Ok(format!("{:.32}", blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_hex()))
}

/// A running command. The pipes come first, so that they are closed before it is waited for.
pub(super) struct Connection {
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub child: ChildProcess,
}

/// Returns once the helper listens.
pub(super) fn connect(via: &Via, root: &Path, system: &System) -> Result<Connection> {
    let program = via.program.as_deref().unwrap_or(Path::new(""));
    let size = program.metadata().at("read", program)?.len();
    let hash = if via.helper.is_some() { String::new() } else { hash_of_program(program).at("read", program)? };
    let mut start = Start::new(via, system)?;
    let (root, installed) = (spelled(root), spelled(via.helper.as_deref().unwrap_or("".as_ref())));
    let script = format!(
        "{{ mark={} hash={hash} size={size} root={root} installed={installed}\n{}}}\n",
        start.mark,
        include_str!("start.sh")
    );
    match start.converse(&script, program) {
        Ok(()) => Ok(start.connection),
        Err(error) => Err(system.check_interrupt().err().unwrap_or_else(|| start.explain(error))),
    }
}

/// A shell word that expands to `path`.
fn spelled(path: &Path) -> String {
    let numbers: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("$(printf '{numbers}')")
}

fn failure(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorKind::Io, message).with_hint(hint)
}

fn unsupported(message: impl Into<String>, hint: &str) -> Error {
    failure(message, hint).with_kind(ErrorKind::Unsupported)
}

struct Start<'a> {
    via: &'a Via,
    system: &'a System,
    connection: Connection,
    /// Tells the script's lines from a login's.
    mark: String,
    /// All else that came on standard output, and the length of everything that came.
    banner: Vec<u8>,
    received: usize,
}

impl<'a> Start<'a> {
    fn new(via: &'a Via, system: &'a System) -> Result<Self> {
        let mut command = Command::new(via.command.first().map_or("", String::as_str));
        command.args(via.command.iter().skip(1)).arg("sh").current_dir("/");
        for name in WITHHELD {
            command.env_remove(name);
        }
        // In a session of its own, Ctrl-C leaves it alive for the rollback, and the inside cannot type on our terminal.
        // SAFETY: `setsid` may be called between fork and exec, and touches no memory of ours.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
        let started = ChildProcess::start(&mut command).and_then(|(child, input, output)| {
            rustix::io::ioctl_fionbio(&input, true)?;
            os::widen_pipe(&input);
            os::widen_pipe(&output);
            Ok(Connection { input, output, child })
        });
        let connection = started.map_err(|cause| {
            let message = format!("cannot run {}: {}", via.shown(), describe(&cause));
            failure(message, "give a program that is on PATH, or its absolute path")
        })?;
        let mark = format!("snapkeep-{}", hex::encode(system.random_bytes::<8>()));
        Ok(Self { via, system, connection, mark, banner: Vec::new(), received: 0 })
    }

    fn converse(&mut self, script: &str, program: &Path) -> Result<()> {
        let patience = SILENCE.min(self.via.max_wait);
        self.send(script.as_bytes());
        if !self.speaks_within(SUSPICION.min(patience)) && self.answers_once_input_ends(patience) {
            return Err(unsupported(
                "it reads all of its input before it starts, so it cannot carry a conversation",
                "use a command that passes input on as it comes, such as ssh; \
                 for OpenShell, `openshell sandbox ssh-config NAME` prints the host entry",
            ));
        }
        let mut sent = false;
        loop {
            let line = self.next_line(patience).map_err(|cause| {
                let hint = "check that the sandbox is running, and that the command passes on its standard input \
                            (`docker exec` needs -i) and asks for no password";
                failure(describe(&cause), hint)
            })?;
            match line.split_once(' ').unwrap_or((&line, "")) {
                _ if line.ends_with("\\r") => {
                    self.banner.clear();
                    return Err(unsupported("it opens a terminal, which garbles data", "take -t out of the command"));
                }
                ("started", _) => {}
                ("ready", VERSION) => return Ok(()),
                ("ready", other) => {
                    let message = format!("the helper is version {other:.40}, and this is {VERSION}");
                    return Err(unsupported(
                        message,
                        "install this release inside, or take `helper` out of the config",
                    ));
                }
                ("send", platform) if !platform.is_empty() && platform != os::platform() => {
                    let message = format!("the inside is {platform:.40}, and this program is for {}", os::platform());
                    return Err(unsupported(message, INSTALL));
                }
                ("send", _) if !std::mem::replace(&mut sent, true) && self.via.helper.is_none() => {
                    self.send(File::open(program).at("read", program)?);
                }
                (word, _) => return Err(self.refusal(word)),
            }
        }
    }

    fn refusal(&self, word: &str) -> Error {
        match (word, &self.via.helper) {
            ("not-installed", Some(helper)) => {
                failure(format!("the helper {} does not run", escape_path(helper)), "check `helper` in the config")
            }
            ("will-not-run", _) => unsupported(
                "this program does not run inside, where the C library may be older or another",
                &format!("use a static build of snapkeep on this machine, or {INSTALL}"),
            ),
            ("not-written", _) => failure("the helper could not be written", "free some space inside"),
            ("nowhere", _) => unsupported(
                "none of ~/.cache, $TMPDIR or /tmp, /var/tmp and /dev/shm lies outside the root, \
                 can be written to and allows programs to run",
                &format!("end the command with `env TMPDIR=DIR` to name such a place, or {INSTALL}"),
            ),
            _ => Error::new(ErrorKind::Io, "what answers is not a shell"),
        }
    }

    /// If the other end does not take it all, what it says next tells why.
    fn send(&self, bytes: impl Read) {
        let (started, system, via) = (Instant::now(), self.system, self.via);
        let go_on = |silence| {
            system.check_interrupt().map_err(io::Error::other)?;
            allow(SILENCE, silence).and(allow(via.max_wait, started.elapsed()))
        };
        let mut input = Patient { pipe: &self.connection.input, go_on };
        let _ = io::copy(&mut io::BufReader::with_capacity(256 << 10, bytes), &mut input).and_then(|_| input.flush());
    }

    /// Whether the script has begun, or the command has ended.
    fn speaks_within(&mut self, limit: Duration) -> bool {
        !self.next_line(limit).is_err_and(|cause| cause.kind() == io::ErrorKind::TimedOut)
    }

    /// Runs the command once more, with input that ends. One that is merely slow answers the first call first.
    fn answers_once_input_ends(&mut self, patience: Duration) -> bool {
        let Ok(mut probe) = Self::new(self.via, self.system) else { return false };
        probe.send(format!("printf '\\n%s started\\n' {}\n", probe.mark).as_bytes());
        let Connection { input, output, child: _carrier } = probe.connection;
        drop(input);
        let answered =
            marked_line(&output, &probe.mark, &mut probe.banner, &mut probe.received, patience / 3, self.system);
        answered.is_ok() && !self.speaks_within(SUSPICION.min(patience))
    }

    fn next_line(&mut self, limit: Duration) -> io::Result<String> {
        marked_line(&self.connection.output, &self.mark, &mut self.banner, &mut self.received, limit, self.system)
    }

    /// Adds the command, and all that it printed.
    fn explain(self, error: Error) -> Error {
        let Connection { input, output, mut child } = self.connection;
        drop((input, output));
        let status = child.ending().filter(|status| status.code().is_some_and(|code| code > 1));
        let printed: Vec<String> = one_line(&self.banner).into_iter().chain(child.last_words()).collect();
        let mut message = format!("cannot start the helper through {}: {error}", self.via.shown());
        message.extend(status.map(|status| format!(" ({status})")));
        message.extend((!printed.is_empty()).then(|| format!("; it printed: {}", printed.join(" "))));
        error.hint().into_iter().fold(Error::new(error.kind(), message), Error::with_hint)
    }
}

/// The next line that begins with `mark`, without it. It reads by bytes, as frames follow the last such line.
fn marked_line(
    output: &ChildStdout,
    mark: &str,
    banner: &mut Vec<u8>,
    received: &mut usize,
    limit: Duration,
    system: &System,
) -> io::Result<String> {
    let started = Instant::now();
    let go_on = |_| system.check_interrupt().map_err(io::Error::other).and(allow(limit, started.elapsed()));
    let mut output = Patient { pipe: output, go_on };
    while *received < MAX_BANNER {
        let mut byte = [0];
        if output.read(&mut byte)? == 0 {
            return Err(io::Error::other("the command ended"));
        }
        *received += 1;
        if byte == *b"\n" {
            let start = banner.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            if let Some(rest) = banner[start..].strip_prefix(mark.as_bytes()) {
                let line = escape(rest).trim_matches(' ').to_owned();
                banner.truncate(start);
                return Ok(line);
            }
        }
        banner.extend(byte);
    }
    banner.truncate(200);
    Err(io::Error::other("it prints without end"))
}
