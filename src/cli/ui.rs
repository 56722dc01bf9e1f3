//! Talking to the user. Results go to standard output, all else to standard error.

use std::ffi::OsString;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde_json::json;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::config::User;
use crate::os::System;
use crate::store::Secret;

pub(super) struct Ui {
    pub json: bool,
    pub quiet: bool,
    system: System,
    /// The first failure to write to standard output, after which nothing more is tried.
    broken: Mutex<Option<io::Error>>,
}

/// Standard output for a document, which is never whole in memory. A failure is kept for [`Ui::finish`].
struct Output<'a>(&'a Ui);

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Ui {
    pub fn new(json: bool, quiet: bool, system: System) -> Self {
        Self { json, quiet, system, broken: Mutex::default() }
    }

    /// Writes to standard output. Returns whether anyone is still reading.
    pub fn write(&self, bytes: &[u8]) -> bool {
        let mut broken = lock(&self.broken);
        if broken.is_none() {
            self.system.progress.end();
            *broken = io::stdout().write_all(bytes).err();
        }
        broken.is_none()
    }

    /// Fails if output was lost for any reason but a closed pipe.
    pub fn finish(&self) -> Result<()> {
        let broken = lock(&self.broken).take().or_else(|| io::stdout().flush().err());
        broken
            .filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
            .at("write to", "standard output")
    }

    /// A line of what the command was asked to show.
    pub fn show(&self, line: impl AsRef<str>) {
        if !self.json {
            self.write(format!("{}\n", line.as_ref()).as_bytes());
        }
    }

    /// A line about what the command did, which `--quiet` drops.
    pub fn say(&self, line: impl AsRef<str>) {
        if !self.quiet {
            self.show(line);
        }
    }

    /// The command's one JSON document.
    pub fn document(&self, document: &impl Serialize) {
        if self.json {
            let mut output = io::BufWriter::new(Output(self));
            serde_json::to_writer_pretty(&mut output, document).expect("plain fields");
            drop(output);
            self.write(b"\n");
        }
    }

    /// A line on standard error, after a label that is coloured on a terminal.
    fn tell(&self, label: &str, colour: AnsiColor, message: &str) {
        let style = Style::new().bold().fg_color(Some(colour.into()));
        self.system.progress.suspend(&mut || drop(writeln!(anstream::stderr(), "{style}{label}{style:#}{message}")));
    }

    /// Reports an error in words, whatever else is printed.
    pub fn error(&self, error: &Error) {
        self.tell("error: ", AnsiColor::Red, &error.to_string());
        error.hint().inspect(|hint| self.tell("hint: ", AnsiColor::Cyan, hint));
    }

    /// Reports the error that ends the command.
    pub fn fail(&self, error: &Error) {
        self.error(error);
        self.document(&json!({ "error": error }));
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// Asks before a change, unless `--yes` was given. Any answer but yes is an error.
    pub fn confirm(&self, question: &str, yes: bool) -> Result<()> {
        if yes {
            return Ok(());
        }
        if !self.can_ask() {
            return Err(Error::new(ErrorKind::Refused, "nothing was changed: there is no terminal to ask on")
                .with_hint("pass --yes to go ahead"));
        }
        let _ = write!(io::stderr(), "{question} [y/N] ");
        // A read would resume after a signal, so Ctrl-C is looked for between waits.
        let (stdin, pause) = (io::stdin(), Timespec { tv_sec: 0, tv_nsec: 100_000_000 });
        while matches!(
            poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&pause)),
            Ok(0) | Err(rustix::io::Errno::INTR)
        ) {
            self.system.check_interrupt()?;
        }
        let mut answer = String::new();
        stdin.lock().read_line(&mut answer).at("read", "standard input")?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::new(ErrorKind::Refused, "nothing was changed")),
        }
    }

    /// What the user has to see before they are asked, even where results are not printed.
    pub fn preface(&self, lines: &[String], asking: bool) {
        for line in lines {
            if asking && (self.json || self.quiet || !io::stdout().is_terminal()) && self.can_ask() {
                self.tell("", AnsiColor::White, line);
            } else {
                self.say(line);
            }
        }
    }
}

impl User for Ui {
    fn variable(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !value.is_empty())
    }

    fn note(&self, message: &str) {
        if !self.quiet {
            self.tell("", AnsiColor::White, message);
        }
    }

    fn warn(&self, message: &str) {
        self.tell("warning: ", AnsiColor::Yellow, message);
    }

    fn password(&self, prompt: &str, is_new: bool) -> Option<Result<Secret>> {
        let ask = |prompt: &str| {
            rpassword::prompt_password(format!("{prompt}: ")).map(zeroize::Zeroizing::new).at("read", "the password")
        };
        self.can_ask().then(|| {
            let password = ask(prompt)?;
            if is_new && ask("Once more")? != password {
                return Err(Error::new(ErrorKind::Key, "the two passwords differ"));
            }
            Secret::new(password.as_bytes().to_vec())
        })
    }
}
