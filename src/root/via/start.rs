//! Running the command, and getting a helper to answer at its other end.
//!
//! The command gets none of our secrets and no terminal. The shell inside gets a fixed script, in which each byte of
//! a path stands as a number. The only file that is ever sent inside is a snapkeep program.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use tracing::debug;

use super::helper::{INSTALL, SentHelper};
use super::pipe::{TimedPipe, check_timeout};
use super::settings::Via;
use super::wire::{SILENCE_TIMEOUT, VERSION};
use crate::base::error::{At, Error, ErrorKind, Result, describe};
use crate::base::text::{escape, escape_path};
use crate::os::{self, ChildProcess, Program, System, one_line};

/// The variables that open or locate a store. The command does not get them.
const REMOVED_VARIABLES: [&str; 11] = [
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

/// How much a login may print before the helper answers, and how much of that is quoted if it prints more.
const MAX_BANNER: usize = 64 << 10;
const ENDLESS_BANNER_QUOTED: usize = 200;

/// After this long without a word, it is worth finding out whether the command waits for its input to end.
const PROBE_AFTER: Duration = Duration::from_secs(2);

/// The program is several megabytes, so it is sent in large writes.
const SEND_BUFFER: usize = 256 << 10;

/// A running command. The pipes come first, so that they are closed before it is waited for.
pub(super) struct RunningCommand {
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub child: ChildProcess,
}

/// Returns once the helper listens.
pub(super) fn start_helper(via: &Via, root: &Path, system: &System) -> Result<RunningCommand> {
    let helper = Helper::choose(via)?;
    let mut handshake = Handshake::begin(via, system)?;
    let script = script(&helper, root, &handshake.lines.mark);
    match handshake.complete(&script, &helper) {
        Ok(()) => Ok(handshake.command),
        Err(error) => {
            system.check_interrupt()?;
            Err(handshake.explain(&error))
        }
    }
}

/// Where the helper comes from.
enum Helper<'a> {
    /// Its path inside.
    Installed(&'a Path),
    /// The caller's snapkeep program. It is sent, or else a build beside it that fits the inside.
    Sent(&'a Path),
}

impl<'a> Helper<'a> {
    fn choose(via: &'a Via) -> Result<Self> {
        match (&via.helper, &via.program) {
            (Some(installed), _) => Ok(Self::Installed(installed)),
            (None, Some(program)) => Ok(Self::Sent(program)),
            (None, None) => Err(unsupported(
                format!("cannot start the helper through {}: there is no snapkeep program to send", via.shown()),
                "install snapkeep inside and name it with `helper` in the source's config, \
                 or give the client the path of a snapkeep program",
            )),
        }
    }
}

/// The script with its variables. It is in braces, so that the shell reads all of it before it runs any.
fn script(helper: &Helper<'_>, root: &Path, mark: &str) -> String {
    let installed = match helper {
        Helper::Installed(path) => shell_expression(path),
        Helper::Sent(_) => String::new(),
    };
    format!("{{ mark={mark} root={} installed={installed}\n{}}}\n", shell_expression(root), include_str!("start.sh"))
}

/// A shell word that expands to `path`, and in which no byte of the path can mean anything to the shell.
fn shell_expression(path: &Path) -> String {
    let numbers: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("$(printf '{numbers}')")
}

fn failure(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorKind::Io, message).with_hint(hint)
}

fn unsupported(message: impl Into<String>, hint: &str) -> Error {
    Error::new(ErrorKind::Unsupported, message).with_hint(hint)
}

fn run_command(via: &Via) -> io::Result<RunningCommand> {
    let mut words = via.command.clone();
    if !words.is_empty() {
        words.push("sh".to_owned());
    }
    // In a session of its own, Ctrl-C leaves it alive for the rollback, and the inside cannot type on our terminal.
    let mut program = Program::new(&words).current_dir("/").own_session();
    for name in REMOVED_VARIABLES {
        program = program.without_env(name);
    }
    let (child, input, output) = program.converse()?;
    let command = RunningCommand { input, output, child };
    rustix::io::ioctl_fionbio(&command.input, true)?;
    os::widen_pipe(&command.input);
    os::widen_pipe(&command.output);
    Ok(command)
}

/// The exchange of lines with `start.sh`, up to the helper's greeting.
struct Handshake<'a> {
    via: &'a Via,
    system: &'a System,
    command: RunningCommand,
    lines: MarkedLines,
}

impl<'a> Handshake<'a> {
    fn begin(via: &'a Via, system: &'a System) -> Result<Self> {
        let command = run_command(via).map_err(|cause| {
            let message = format!("cannot run {}: {}", via.shown(), describe(&cause));
            failure(message, "give a program that is on PATH, or its absolute path").with_cause(&cause)
        })?;
        let mark = format!("snapkeep-{}", hex::encode(system.random_bytes::<8>()));
        Ok(Self { via, system, command, lines: MarkedLines { mark, banner: Vec::new(), received: 0 } })
    }

    fn complete(&mut self, script: &str, helper: &Helper<'_>) -> Result<()> {
        let timeout = SILENCE_TIMEOUT.min(self.via.max_wait);
        self.send(script.as_bytes());
        if !self.speaks_within(PROBE_AFTER.min(timeout)) && self.answers_only_once_input_ends(timeout) {
            return Err(unsupported(
                "it reads all of its input before it starts, so it cannot carry a conversation",
                "use a command that passes input on as it comes, such as ssh; \
                 for OpenShell, `openshell sandbox ssh-config NAME` prints the host entry",
            ));
        }
        let mut unchosen = match helper {
            Helper::Sent(program) => Some(*program),
            Helper::Installed(_) => None,
        };
        let mut unsent = None;
        loop {
            let line = self.next_script_line(timeout)?;
            let (word, detail) = line.split_once(' ').unwrap_or((&line, ""));
            match word {
                "started" => {}
                "ready" => return check_version(detail, helper),
                "system" => {
                    let Some(program) = unchosen.take() else { return Err(not_a_shell()) };
                    let chosen = SentHelper::fitting(program, detail)?;
                    self.send(format!("{} {}\n", chosen.hash, chosen.size).as_bytes());
                    unsent = Some(chosen);
                }
                "send" => {
                    let Some(SentHelper { path, size, .. }) = unsent.take() else { return Err(not_a_shell()) };
                    debug!(program = %escape_path(&path), size, "sending the helper");
                    self.send(File::open(&path).at("read", &path)?);
                }
                _ => return Err(refusal(word, helper)),
            }
        }
    }

    fn next_script_line(&mut self, timeout: Duration) -> Result<String> {
        let line = self.lines.next(&self.command.output, timeout, self.system).map_err(|cause| {
            let hint = "check that the sandbox is running, and that the command passes on its standard input \
                        (`docker exec` needs -i) and asks for no password";
            failure(describe(&cause), hint)
        })?;
        // A terminal ends each line with a carriage return, which is escaped by now. It also echoes the whole
        // script, which is not worth quoting.
        if line.ends_with("\\r") {
            self.lines.banner.clear();
            return Err(unsupported("it opens a terminal, which garbles data", "take -t out of the command"));
        }
        Ok(line)
    }

    /// A failure is ignored: if the other end does not take it all, what it says next tells why.
    fn send(&self, bytes: impl Read) {
        let started = Instant::now();
        let may_wait = |silence| {
            self.system.check_interrupt().map_err(io::Error::other)?;
            check_timeout(SILENCE_TIMEOUT, silence)?;
            check_timeout(self.via.max_wait, started.elapsed())
        };
        let mut input = TimedPipe { pipe: &self.command.input, may_wait };
        let _ = io::copy(&mut io::BufReader::with_capacity(SEND_BUFFER, bytes), &mut input);
    }

    /// Whether the script has begun, or the command has ended.
    fn speaks_within(&mut self, timeout: Duration) -> bool {
        match self.lines.next(&self.command.output, timeout, self.system) {
            Ok(_) => true,
            Err(cause) => cause.kind() != io::ErrorKind::TimedOut,
        }
    }

    /// Runs the command a second time, with input that ends. If that run answers while the first is still silent, the
    /// command waits for the end of its input. One that is merely slow answers the first run first.
    fn answers_only_once_input_ends(&mut self, timeout: Duration) -> bool {
        debug!("the command is silent, so it is run once more to see whether it waits for its input to end");
        let Ok(probe) = Self::begin(self.via, self.system) else { return false };
        probe.send(format!("printf '\\n%s started\\n' {}\n", probe.lines.mark).as_bytes());
        let Self { command: RunningCommand { input, output, child: _running }, mut lines, .. } = probe;
        drop(input);
        // The first run gets its whole timeout afterwards, so the probe has only a part of that.
        let probe_answers = lines.next(&output, timeout / 3, self.system).is_ok();
        probe_answers && !self.speaks_within(PROBE_AFTER.min(timeout))
    }

    /// Ends the command, and adds to `error` what it was, how it ended and all that it printed.
    fn explain(self, error: &Error) -> Error {
        let RunningCommand { input, output, mut child } = self.command;
        drop(input);
        drop(output);
        let mut message = format!("cannot start the helper through {}: {error}", self.via.shown());
        // The script itself exits with 1 after it has said what is wrong, so only a higher status is news.
        if let Some(status) = child.exit_status()
            && status.code().is_some_and(|code| code > 1)
        {
            message += &format!(" ({status})");
        }
        let printed: Vec<String> = [one_line(&self.lines.banner), child.stderr_tail()].into_iter().flatten().collect();
        if !printed.is_empty() {
            message += &format!("; it printed: {}", printed.join(" "));
        }
        let explained = Error::new(error.kind(), message);
        match error.hint() {
            Some(hint) => explained.with_hint(hint),
            None => explained,
        }
    }
}

fn check_version(version: &str, helper: &Helper<'_>) -> Result<()> {
    if version != VERSION {
        let message = format!("the helper is version {version:.40}, and this is {VERSION}");
        let hint = match helper {
            Helper::Installed(_) => "install this release inside, or take `helper` out of the config",
            Helper::Sent(_) => "replace the snapkeep-linux-* programs beside snapkeep with those of this release",
        };
        return Err(unsupported(message, hint));
    }
    debug!("the helper is ready");
    Ok(())
}

/// The error for the word with which the script gave up.
fn refusal(word: &str, helper: &Helper<'_>) -> Error {
    match (word, helper) {
        ("not-installed", Helper::Installed(path)) => {
            failure(format!("the helper {} does not run", escape_path(path)), "check `helper` in the config")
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
        _ => not_a_shell(),
    }
}

fn not_a_shell() -> Error {
    Error::new(ErrorKind::Io, "what answers is not a shell")
}

/// Picks the script's lines out of the command's standard output, where a login may print anything.
struct MarkedLines {
    /// A random word with which each of the script's lines begins.
    mark: String,
    /// Everything else that came.
    banner: Vec<u8>,
    /// How many bytes came in all.
    received: usize,
}

impl MarkedLines {
    /// The next marked line, escaped and without its mark. It reads byte by byte, as frames follow the last such line.
    fn next(&mut self, output: &ChildStdout, timeout: Duration, system: &System) -> io::Result<String> {
        let started = Instant::now();
        let may_wait = |_| {
            system.check_interrupt().map_err(io::Error::other)?;
            check_timeout(timeout, started.elapsed())
        };
        let mut output = TimedPipe { pipe: output, may_wait };
        while self.received < MAX_BANNER {
            let mut byte = [0];
            if output.read(&mut byte)? == 0 {
                return Err(io::Error::other("the command ended"));
            }
            self.received += 1;
            if byte == *b"\n"
                && let Some(line) = self.take_last_line_if_marked()
            {
                return Ok(line);
            }
            self.banner.push(byte[0]);
        }
        self.banner.truncate(ENDLESS_BANNER_QUOTED);
        Err(io::Error::other("it prints without end"))
    }

    fn take_last_line_if_marked(&mut self) -> Option<String> {
        let start = self.banner.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
        let rest = self.banner[start..].strip_prefix(self.mark.as_bytes())?;
        let line = escape(rest).trim_matches(' ').to_owned();
        self.banner.truncate(start);
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A way in whose command leaves `witness` behind, and then ends without running a shell.
    fn leaving(witness: &Path, helper: Option<&str>, program: Option<&Path>) -> Via {
        Via {
            command: ["sh", "-c", ": > \"$0\"", witness.to_str().unwrap()].map(str::to_owned).to_vec(),
            helper: helper.map(Into::into),
            program: program.map(Into::into),
            max_wait: Duration::from_secs(60),
            max_read: 0,
        }
    }

    fn error_of(via: &Via) -> Error {
        start_helper(via, Path::new("/app"), &System::real()).err().expect("no helper answers")
    }

    #[test]
    fn with_no_helper_and_no_program_the_command_is_never_run() {
        let dir = tempfile::tempdir().unwrap();
        let witness = dir.path().join("ran");

        let error = error_of(&leaving(&witness, None, None));

        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.hint().unwrap().contains("`helper`"), "{error:?}");
        assert!(!witness.exists());
    }

    #[test]
    fn with_an_installed_helper_no_local_program_is_read() {
        let dir = tempfile::tempdir().unwrap();
        let missing = dir.path().join("no-such-program");
        for (name, program) in [("without", None), ("with-missing", Some(missing.as_path()))] {
            let witness = dir.path().join(name);

            let error = error_of(&leaving(&witness, Some("/usr/bin/snapkeep"), program));

            assert!(error.to_string().contains("the command ended"), "{error}");
            assert!(witness.exists());
        }
    }
}
