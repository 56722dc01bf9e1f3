//! The one error type: what kind of failure, where, why, and what to do next.

use std::fmt;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text::escape_path;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. `--json` prints it in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// A failure, with a message that names the path and the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
            .with_hint("`snapkeep verify` shows what is affected, and `snapkeep repair` mends what it can")
    }

    pub(crate) fn overtaken() -> Self {
        Self::new(ErrorKind::Overtaken, "data that this run relied on was collected or found damaged meanwhile")
            .with_hint("try again when no `snapkeep gc` is running")
    }

    /// Reads as "cannot `action` `path`: `cause`".
    pub(crate) fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
        let kind = if cause.kind() == NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
        let error = Self::new(kind, format!("cannot {action} {}: {}", escape_path(path), describe(cause)));
        match cause.kind() {
            StorageFull | QuotaExceeded => error.with_hint("free some space on that disk, then try again"),
            PermissionDenied => error.with_hint("check its owner and permissions"),
            _ => error,
        }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts "`context`: " before the message.
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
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
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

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
