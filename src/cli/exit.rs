//! Exit codes.

use snapkeep::{Error, ErrorKind};

const FAILED: u8 = 1;
pub(super) const USAGE: u8 = 2;
const GREP_TROUBLE: u8 = 2;
const GAPS: u8 = 3;

/// As in a shell, a signal's number is added to this.
pub(super) const SIGNALLED: u8 = 128;

/// How a command that did not fail outright ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done,
    /// It has reported a failure, damage or an overdue source itself.
    Failed,
    /// A search for text failed, or passed over something.
    Trouble,
    /// Done, with gaps that it has named.
    Gaps,
    /// It has reported itself what an interrupt kept it from.
    Interrupted,
}

impl Exit {
    pub fn gaps_unless(is_complete: bool) -> Self {
        if is_complete { Self::Done } else { Self::Gaps }
    }

    pub fn failed_unless(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }

    pub fn code(self, signal: Option<u8>) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => FAILED,
            Self::Trouble => GREP_TROUBLE,
            Self::Gaps => GAPS,
            Self::Interrupted => SIGNALLED + signal.unwrap_or(0),
        }
    }
}

/// `failure` is how the command ends for an error that has no code of its own.
pub(crate) fn code_of_error(error: &Error, signal: Option<u8>, failure: Exit) -> u8 {
    match (error.kind(), signal) {
        // A signal's code promises that all was rolled back, which is not known here.
        (ErrorKind::OutcomeUnknown, _) => FAILED,
        (_, Some(signal)) => SIGNALLED + signal,
        (ErrorKind::Usage, None) => USAGE,
        (_, None) => failure.code(None),
    }
}
