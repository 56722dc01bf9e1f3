//! Describing a program to run, and the ways to run it.
//!
//! Arguments and variables may hold secrets, so the log names only the program itself.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use tracing::debug;
use zeroize::Zeroizing;

use super::child::ChildProcess;
use super::pipes::{Interruptible, Pipes};
use super::printed::Tail;
use super::terminal::SavedTerminal;
use super::wait::{MAX_PAUSE, WaitOutcome, kill, terminate, wait};
use crate::base::error::{At, Error, ErrorKind, Result, describe};
use crate::base::text::{escape, shell_word};
use crate::os::System;

/// A program with its arguments and surroundings.
///
/// Unless it [keeps a terminal](Self::keep_terminal), [`run`](Self::run) and [`output`](Self::output) put it in
/// a process group of its own, so that a timeout or a cancellation also kills what it has started.
#[derive(Default)]
#[must_use]
pub(crate) struct Program {
    name: OsString,
    arguments: Vec<OsString>,
    shown: Option<String>,
    /// Changes to our environment, in order. `None` removes the variable.
    variables: Vec<(OsString, Option<OsString>)>,
    directory: Option<PathBuf>,
    input: Vec<u8>,
    terminal: Terminal,
    ignores_ctrl_c: bool,
}

/// What a program has to do with our terminal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Terminal {
    /// It is in our session, but its standard streams lead elsewhere.
    #[default]
    Redirected,
    Kept,
    Detached,
}

impl Program {
    /// `argv` is the program and then its arguments. If it is empty, the program is not found.
    pub fn new(argv: &[impl AsRef<OsStr>]) -> Self {
        let mut words = argv.iter().map(|word| word.as_ref().to_owned());
        let name = words.next().unwrap_or_default();
        Self { name, arguments: words.collect(), ..Self::default() }
    }

    /// What errors call it, in place of its whole command line.
    pub fn shown_as(mut self, text: impl Into<String>) -> Self {
        self.shown = Some(text.into());
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn without_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), None));
        self
    }

    pub fn current_dir(mut self, path: impl AsRef<Path>) -> Self {
        self.directory = Some(path.as_ref().to_owned());
        self
    }

    /// Its standard input, which is otherwise empty. It passes through a temporary file, so it must be no secret.
    pub fn input(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.input = bytes.as_ref().to_vec();
        self
    }

    /// Lets it prompt: it inherits our standard input and error, and stays in our process group if we have a
    /// terminal.
    pub fn keep_terminal(mut self) -> Self {
        self.terminal = Terminal::Kept;
        self
    }

    /// Starts it in a session of its own, where Ctrl-C does not reach it and it cannot open our terminal.
    pub fn own_session(mut self) -> Self {
        self.terminal = Terminal::Detached;
        self
    }

    /// Starts it with SIGINT ignored, for a program that stays in our process group but must outlast Ctrl-C.
    pub fn ignore_ctrl_c(mut self) -> Self {
        self.ignores_ctrl_c = true;
        self
    }

    /// Runs it to its end. Unless it exits with 0, the error names it and quotes the end of what it printed.
    pub fn run(&self, timeout: Duration, system: &System) -> Result<()> {
        match self.run_into_file(timeout, system) {
            Ok((outcome, printed)) => self.check(outcome, &printed, timeout, system),
            Err(cause) => {
                system.check_interrupt()?;
                Err(self.error(&format!("cannot start: {}", describe(&cause))).with_cause(&cause))
            }
        }
    }

    /// Runs it until it has ended and its standard output is closed, and returns that output. It never reaches a disk,
    /// the log or an error.
    ///
    /// A missing program is `NotFound`. A failure or a timeout is `Io`, and quotes the end of its standard error.
    pub fn output(&self, timeout: Duration, system: &System) -> Result<Zeroizing<Vec<u8>>> {
        let started = Instant::now();
        let terminal = if self.terminal == Terminal::Kept { SavedTerminal::open() } else { None };
        let mut child = self.spawn(Stdio::piped(), Stdio::piped()).at("run", &self.name)?;
        let mut pipes = Pipes::take_from(&mut child);
        let broken = |cause| self.error(&format!("failed: {}", describe(&cause))).with_cause(&cause);
        let mut outcome = self.finish(child, timeout, system, |limit| pipes.read_within(limit)).map_err(broken)?;
        pipes.read_within(Duration::ZERO).map_err(broken)?;
        // A process that it started may still be printing, and half of a password must not pass for all of it.
        while matches!(outcome, WaitOutcome::Exited(status) if status.success()) && pipes.is_output_open() {
            if system.interrupt.is_cancelled() {
                outcome = WaitOutcome::Cancelled;
            } else if started.elapsed() >= timeout {
                outcome = WaitOutcome::TimedOut;
            } else {
                pipes.read_within(MAX_PAUSE).map_err(broken)?;
            }
        }
        if let Some(terminal) = terminal
            && !matches!(outcome, WaitOutcome::Exited(_))
        {
            terminal.restore();
        }
        self.check(outcome, &pipes.errors, timeout, system)?;
        Ok(pipes.output)
    }

    /// Starts it with pipes for all three streams. The caller must put a timeout on every read and write.
    ///
    /// Without [`own_session`](Self::own_session) it stays in our process group, so that ssh can prompt.
    pub fn converse(&self) -> io::Result<(ChildProcess, ChildStdin, ChildStdout)> {
        debug!(program = %self.logged_name(), "starting a program to talk to");
        ChildProcess::start(&mut self.command())
    }

    /// Has `read` take all that it prints, however long that takes, and fails unless it then exits with 0. The output
    /// reaches no disk.
    pub fn stream_output<T>(
        &self,
        system: &System,
        read: impl FnOnce(&mut (dyn Read + Send)) -> Result<T>,
    ) -> Result<T> {
        let (mut child, input, output) = self.converse().at("run", &self.name)?;
        drop(input);
        let taken = read(&mut Interruptible { pipe: output, system })?;
        let status = loop {
            let status = child.exit_status();
            system.check_interrupt()?;
            if let Some(status) = status {
                break status;
            }
        };
        if status.success() {
            return Ok(taken);
        }
        Err(match child.stderr_tail() {
            Some(line) => self.error(&format!("failed ({status}): {line}")),
            None => self.error(&format!("failed ({status})")),
        })
    }

    /// Starts it in a session of its own, and leaves it running. What it prints is dropped.
    pub fn start_in_background(self) -> io::Result<()> {
        self.start_detached(Stdio::null())?;
        Ok(())
    }

    /// As [`Self::start_in_background`], but it reads our standard input, and is given up to `patience` to end.
    /// Returns how it ended, if it has.
    pub fn run_or_leave_running(self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        Ok(self.start_detached(Stdio::inherit())?.recv_timeout(patience).ok())
    }

    /// A thread waits for it, so that it leaves no zombie behind in a process that lives on.
    fn start_detached(self, stdin: Stdio) -> io::Result<Receiver<ExitStatus>> {
        debug!(program = %self.logged_name(), "starting a program in the background");
        let mut command = self.own_session().current_dir("/").command();
        let mut child = command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let (sender, receiver) = channel();
        std::thread::Builder::new().spawn(move || {
            if let Ok(status) = child.wait() {
                let _ = sender.send(status);
            }
        })?;
        Ok(receiver)
    }

    /// A file stands in for a pipe, so that a process which it leaves running can go on printing.
    fn run_into_file(&self, timeout: Duration, system: &System) -> io::Result<(WaitOutcome, Tail)> {
        let printed = tempfile::tempfile()?;
        let child = self.spawn(printed.try_clone()?.into(), printed.try_clone()?.into())?;
        let sleep = |pause| {
            std::thread::sleep(pause);
            Ok(())
        };
        let outcome = self.finish(child, timeout, system, sleep)?;
        Ok((outcome, Tail::of_file(&printed)?))
    }

    fn spawn(&self, stdout: Stdio, stderr: Stdio) -> io::Result<Child> {
        let mut command = self.command();
        command.stdout(stdout);
        if self.terminal != Terminal::Kept {
            command.stdin(Stdio::null()).stderr(stderr);
        }
        // Only our own group can read from our terminal. Under cron there is none, and nothing stands against a group.
        let needs_our_group = self.terminal == Terminal::Kept && SavedTerminal::open().is_some();
        if self.terminal != Terminal::Detached && !needs_our_group {
            command.process_group(0);
        }
        if !self.input.is_empty() {
            // Writing to a pipe would block if the program did not read it.
            let mut file = tempfile::tempfile()?;
            file.write_all(&self.input)?;
            file.rewind()?;
            command.stdin(file);
        }
        debug!(program = %self.logged_name(), "running a program");
        command.spawn()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.name);
        command.args(&self.arguments);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        if self.terminal == Terminal::Detached {
            // SAFETY: `setsid` may be called between fork and exec, and touches no memory of ours.
            #[expect(unsafe_code)]
            unsafe {
                command.pre_exec(|| {
                    rustix::process::setsid()?;
                    Ok(())
                });
            }
        }
        if self.ignores_ctrl_c {
            // SAFETY: `signal` may be called between fork and exec, and touches no memory of ours.
            #[expect(unsafe_code)]
            unsafe {
                command.pre_exec(|| {
                    libc::signal(libc::SIGINT, libc::SIG_IGN);
                    Ok(())
                });
            }
        }
        command
    }

    /// Waits for `child`, and stops it if the wait ends for any reason other than its exit.
    fn finish(
        &self,
        mut child: Child,
        timeout: Duration,
        system: &System,
        pause: impl FnMut(Duration) -> io::Result<()>,
    ) -> io::Result<WaitOutcome> {
        let started = Instant::now();
        let outcome = wait(&mut child, timeout, system, pause);
        let time = started.elapsed();
        if let Ok(WaitOutcome::Exited(status)) = &outcome {
            debug!(program = %self.logged_name(), ?time, "the program ended ({status})");
            return outcome;
        }
        debug!(program = %self.logged_name(), ?time, ?timeout, "stopping the program");
        match self.terminal {
            Terminal::Kept => terminate(&mut child),
            Terminal::Redirected | Terminal::Detached => kill(&mut child),
        }
        outcome
    }

    fn check(&self, outcome: WaitOutcome, printed: &Tail, timeout: Duration, system: &System) -> Result<()> {
        let failure = match outcome {
            WaitOutcome::Exited(status) if status.success() => return Ok(()),
            WaitOutcome::Exited(status) => format!("failed ({status})"),
            WaitOutcome::TimedOut => format!("timed out after {timeout:?}"),
            WaitOutcome::Cancelled => "was cancelled".to_owned(),
        };
        // Ctrl-C may have killed the program before we saw the cancellation, so every failure is checked for one.
        system.check_interrupt()?;
        let mut error = match printed.one_line() {
            Some(line) => self.error(&format!("{failure}: {line}")).with_printed(line),
            None => self.error(&failure),
        };
        if matches!(outcome, WaitOutcome::TimedOut) {
            error = error.with_cause(&io::ErrorKind::TimedOut.into());
        }
        Err(error)
    }

    fn error(&self, failure: &str) -> Error {
        Error::new(ErrorKind::Io, format!("{} {failure}", self.shown()))
    }

    fn shown(&self) -> String {
        if let Some(shown) = &self.shown {
            return shown.clone();
        }
        let argv = std::iter::once(&self.name).chain(&self.arguments);
        let words: Vec<String> = argv.map(|word| shell_word(word.as_encoded_bytes())).collect();
        format!("`{}`", words.join(" "))
    }

    fn logged_name(&self) -> String {
        escape(self.name.as_encoded_bytes())
    }
}
