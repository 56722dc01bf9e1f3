//! How one attempt at a request to a server can fail. The kind of failure decides whether it is retried.

use std::fmt;

use crate::base::error::Error;

/// The result of one attempt.
pub(super) type Attempt<T> = Result<T, AttemptError>;

#[derive(Clone, Debug)]
pub(super) enum AttemptError {
    /// The server is there, but cannot do it now.
    Busy(String),
    /// The connection could not be made, or broke.
    Broken(String),
    /// The request made no progress before its deadline.
    Stalled,
    /// A retry would end the same way.
    Permanent(Error),
}

impl AttemptError {
    /// Whether the server could not be reached, or fell silent.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Stalled)
    }
}

impl fmt::Display for AttemptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Busy(cause) | Self::Broken(cause) => f.write_str(cause),
            Self::Stalled => f.write_str("the server stopped answering"),
            Self::Permanent(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for AttemptError {}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}
