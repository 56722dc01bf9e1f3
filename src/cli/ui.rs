//! Talking to the user. Results go to standard output, all else to standard error.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use serde::Serialize;
use snapkeep::report::ErrorDocument;
use snapkeep::{CancelToken, Error, ErrorKind, Notice, Progress, Result, Secret};
use zeroize::Zeroizing;

use super::mutex::lock;
use super::progress::Bars;

/// How soon Ctrl-C is noticed while an answer is awaited.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub(crate) struct Ui {
    pub json: bool,
    pub quiet: bool,
    pub bars: Arc<Bars>,
    pub cancel: CancelToken,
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
    pub fn new(json: bool, quiet: bool, cancel: CancelToken) -> Self {
        Self { json, quiet, bars: Arc::default(), cancel, broken: Mutex::default() }
    }

    fn broken(&self) -> MutexGuard<'_, Option<io::Error>> {
        lock(&self.broken)
    }

    fn write(&self, bytes: &[u8]) {
        let mut broken = self.broken();
        if broken.is_none() {
            self.bars.end();
            *broken = io::stdout().write_all(bytes).err();
        }
    }

    /// Writes a piece of a long output. It fails once nobody is reading, so that the call which feeds it ends.
    pub fn stream(&self, bytes: &[u8]) -> Result<()> {
        self.write(bytes);
        match *self.broken() {
            None => Ok(()),
            Some(_) => Err(Error::new(ErrorKind::Interrupted, "nobody is reading")),
        }
    }

    /// `None` if the call was ended by [`stream`](Self::stream). Whether that is a failure is for `finish` to say.
    pub fn unless_unread<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.broken().is_some() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Fails if output was lost for any reason but a closed pipe.
    pub fn finish(&self) -> Result<()> {
        let failure = self.broken().take().or_else(|| io::stdout().flush().err());
        match failure {
            Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::io("write to", Path::new("standard output"), &cause))
            }
            _ => Ok(()),
        }
    }

    /// A line of what the command was asked to show.
    pub fn show(&self, line: impl AsRef<str>) {
        if !self.json {
            self.write(format!("{}\n", line.as_ref()).as_bytes());
        }
    }

    pub fn show_all(&self, lines: &[String]) {
        if !lines.is_empty() {
            self.show(lines.join("\n"));
        }
    }

    /// A line about what the command did, which `--quiet` drops.
    pub fn say(&self, line: impl AsRef<str>) {
        if !self.quiet {
            self.show(line);
        }
    }

    pub fn say_all(&self, lines: &[String]) {
        if !self.quiet {
            self.show_all(lines);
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
        let _ = self.bars.suspend(|| writeln!(anstream::stderr(), "{style}{label}{style:#}{message}"));
    }

    /// Something that was done or chosen on the user's behalf, which `--quiet` drops.
    pub fn note(&self, message: &str) {
        if !self.quiet {
            self.tell("", AnsiColor::White, message);
        }
    }

    pub fn warn(&self, message: &str) {
        self.tell("warning: ", AnsiColor::Yellow, message);
    }

    pub fn warn_all(&self, messages: &[String]) {
        for message in messages {
            self.warn(message);
        }
    }

    pub fn notice(&self, notice: &Notice) {
        if notice.is_warning {
            self.warn(&notice.message);
        } else {
            self.note(&notice.message);
        }
    }

    /// Reports an error in words, whatever else is printed.
    pub fn error(&self, error: &Error) {
        self.tell("error: ", AnsiColor::Red, &error.to_string());
        if let Some(hint) = error.hint() {
            self.tell("hint: ", AnsiColor::Cyan, hint);
        }
    }

    /// Reports the error that ends the command.
    pub fn fail(&self, error: Error) {
        self.error(&error);
        self.document(&ErrorDocument { error });
    }

    /// Shows a plan and asks before it is carried out. Any answer but yes is an error.
    pub fn confirm(&self, plan: &[String], question: &str) -> Result<()> {
        if !can_ask() {
            self.say_all(plan);
            return Err(Error::new(ErrorKind::Refused, "nothing was changed: there is no terminal to ask on")
                .with_hint("pass --yes to go ahead"));
        }
        // The user has to see what they are asked about, even where results are not printed or go to a file.
        if self.json || self.quiet || !io::stdout().is_terminal() {
            self.tell("", AnsiColor::White, &plan.join("\n"));
        } else {
            self.say_all(plan);
        }
        if self.agrees(question)? { Ok(()) } else { Err(Error::new(ErrorKind::Refused, "nothing was changed")) }
    }

    /// As [`Self::confirm`], but a plan that needs no asking is only shown.
    pub fn confirm_unless(&self, is_approved: bool, plan: &[String], question: &str) -> Result<()> {
        if is_approved {
            self.say_all(plan);
            return Ok(());
        }
        self.confirm(plan, question)
    }

    /// Whether the answer is yes. Call it only if there is a terminal.
    pub fn agrees(&self, question: &str) -> Result<bool> {
        Ok(matches!(self.ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
    }

    pub fn ask(&self, question: &str) -> Result<String> {
        self.bars.end();
        let _ = write!(io::stderr(), "{question} ");
        Ok(self.read_answer()?.trim().to_owned())
    }

    fn read_answer(&self) -> Result<String> {
        let stdin = io::stdin();
        // A read would resume after a signal, so Ctrl-C is looked for between waits.
        while let Ok(0) | Err(Errno::INTR) = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&POLL_INTERVAL)) {
            if self.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
            }
        }
        let mut answer = String::new();
        stdin.lock().read_line(&mut answer).map_err(|cause| Error::io("read", Path::new("standard input"), &cause))?;
        Ok(answer)
    }
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// A new password is asked for twice.
pub(crate) fn ask_password(prompt: &str, is_new: bool) -> Result<Secret> {
    let ask = |prompt: &str| match rpassword::prompt_password(format!("{prompt}: ")) {
        Ok(password) => Ok(Zeroizing::new(password)),
        Err(cause) => Err(Error::io("read", Path::new("the password"), &cause)),
    };
    let password = ask(prompt)?;
    if is_new && ask("Once more")? != password {
        return Err(Error::new(ErrorKind::Key, "the two passwords differ"));
    }
    Secret::new(password.as_bytes().to_vec())
}
