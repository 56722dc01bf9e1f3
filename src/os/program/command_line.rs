//! Commands as the user writes them in the config.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

/// Splits a command line as a shell would, expanding nothing.
pub(crate) fn split_command_line(line: &str) -> Result<Vec<String>> {
    match shlex::split(line) {
        Some(words) if !words.is_empty() => Ok(words),
        _ => {
            let message = format!("\"{}\" is not a command: it is empty, or a quote is not closed", escape(line));
            Err(Error::new(ErrorKind::Usage, message))
        }
    }
}
