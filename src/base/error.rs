//! The one error type: what kind of failure, where, why, and what to do next.

use std::fmt;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::remedy::Remedy;
use super::text::escape_path;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. JSON has it in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request makes no sense as it was made.
    Usage,
    /// A config file, manifest, settings file or archive is malformed.
    Invalid,
    /// A store, source, snapshot or path does not exist.
    NotFound,
    /// A selector or a name matches more than one thing.
    Ambiguous,
    /// A name or a path is taken.
    Conflict,
    /// The request is well formed, but carrying it out would be unsafe.
    Refused,
    /// A guard blocks the verb.
    Guard,
    /// Another process is using what the verb needs.
    Busy,
    /// No key or password was given, or it is the wrong one.
    Key,
    /// The store is not the one that was last seen at its address.
    StoreChanged,
    /// The store needs a newer release, or the backend lacks something essential.
    Unsupported,
    /// Stored bytes are missing or wrong.
    Damaged,
    /// A stated limit was passed.
    Limit,
    /// A file or directory that belongs in the snapshot cannot be read.
    Unreadable,
    /// A disk, a server or a command failed.
    Io,
    /// gc or damage took away data that the work relied on, again and again.
    Overtaken,
    /// A commit was sent, and whether it landed could not be settled.
    OutcomeUnknown,
    /// The work was interrupted and rolled back.
    Interrupted,
}

/// A failure: its kind, a message that names the path and the cause, and what to do next.
///
/// As JSON it has `kind`, `message` and `hint`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Error {
    /// What went wrong, for programs.
    kind: ErrorKind,
    /// What went wrong, for people. Its wording may change in any release.
    message: String,
    /// What to do next, if there is an obvious step.
    hint: Option<String>,
    #[serde(skip)]
    details: Option<Box<Details>>,
}

/// What only some errors have. It is boxed so that a `Result` stays small.
#[derive(Clone, Debug, Default)]
struct Details {
    path: Option<PathBuf>,
    cause: Option<Arc<io::Error>>,
    remedy: Option<Remedy>,
    printed: Option<String>,
}

impl Error {
    /// An error of a caller's own, such as one that a callback returns to end a call.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, details: None }
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message).with_remedy(Remedy::VerifyAndRepair)
    }

    pub(crate) fn overtaken() -> Self {
        Self::new(ErrorKind::Overtaken, "data that this run relied on was collected or found damaged meanwhile")
            .with_remedy(Remedy::RetryAfterGc)
    }

    /// An I/O error that reads as "cannot `action` `path`: `cause`".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
        let kind = if cause.kind() == NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
        let message = format!("cannot {action} {}: {}", escape_path(path), describe(cause));
        let error = Self::new(kind, message).with_path(path).with_cause(cause);
        match cause.kind() {
            StorageFull | QuotaExceeded => error.with_hint("free some space on that disk, then try again"),
            PermissionDenied => error.with_hint("check its owner and permissions"),
            _ => error,
        }
    }

    /// Replaces the hint, and the remedy if there was one.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        if let Some(details) = &mut self.details {
            details.remedy = None;
        }
        self
    }

    /// For a hint that a front end would word with its own commands and flags.
    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.hint = Some(remedy.to_string());
        self.details.get_or_insert_default().remedy = Some(remedy);
        self
    }

    /// Puts the remedy, if there is one, into a front end's words. A client that has been given them
    /// [does so itself](crate::Client::with_wording).
    pub fn reworded(mut self, wording: fn(&Remedy) -> String) -> Self {
        if let Some(remedy) = self.remedy() {
            self.hint = Some(wording(remedy));
        }
        self
    }

    /// Records what another program printed as it failed.
    pub(crate) fn with_printed(mut self, printed: impl Into<String>) -> Self {
        self.details.get_or_insert_default().printed = Some(printed.into());
        self
    }

    pub(crate) fn is_timeout(&self) -> bool {
        let cause = self.details.as_ref().and_then(|details| details.cause.as_ref());
        cause.is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut)
    }

    /// That is how a mount point answers whose disk an automounter cannot find.
    pub(crate) fn is_missing_device(&self) -> bool {
        let cause = self.details.as_ref().and_then(|details| details.cause.as_ref());
        cause.is_some_and(|cause| cause.raw_os_error() == Some(libc::ENODEV))
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        let cause = self.details.as_ref().and_then(|details| details.cause.as_ref());
        cause.is_some_and(|cause| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    pub(crate) fn printed(&self) -> Option<&str> {
        self.details.as_ref()?.printed.as_deref()
    }

    /// Records the file that the message is about.
    pub(crate) fn with_path(mut self, path: impl AsRef<Path>) -> Self {
        self.details.get_or_insert_default().path = Some(path.as_ref().to_owned());
        self
    }

    /// Records the error of the system that the message describes.
    pub(crate) fn with_cause(mut self, cause: &io::Error) -> Self {
        let copy = match cause.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        self.details.get_or_insert_default().cause = Some(Arc::new(copy));
        self
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts "`context`: " before the message.
    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// What went wrong, for programs.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What to do next, if there is an obvious step.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The step that the hint describes, if it is one that a front end may offer.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.details.as_ref()?.remedy.as_ref()
    }

    /// The file that the error is about, if it is about one. A path inside a snapshot is relative to
    /// its root, and a file of a store is relative to the store.
    pub fn path(&self) -> Option<&Path> {
        self.details.as_ref()?.path.as_deref()
    }
}

// Only the `io::Error` inside keeps these from being derived, and that is a copy which nothing changes.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    /// The [`io::Error`] behind the failure, if there is one.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause: &io::Error = self.details.as_ref()?.cause.as_ref()?;
        Some(cause)
    }
}

/// The cause of an I/O error in words, without its number.
pub(crate) fn describe(cause: &io::Error) -> String {
    let text = cause.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

/// Gives an I/O result the action and the path that it was about.
pub(crate) trait At<T> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::io(action, path.as_ref(), &cause))
    }
}

/// Turns "not found" into `None`.
pub(crate) trait Optional<T, E> {
    fn optional(self) -> Result<Option<T>, E>;
}

impl<T> Optional<T, io::Error> for io::Result<T> {
    fn optional(self) -> io::Result<Option<T>> {
        match self {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}

impl<T> Optional<T, Error> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}
