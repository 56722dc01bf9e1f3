//! How a root inside a sandbox is reached, and the limits on what the inside may cost us.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::text::shell_word;

/// The `via` settings of a source.
#[derive(Clone, Debug)]
pub(crate) struct Via {
    /// It is run with `sh` as one more argument.
    pub command: Vec<String>,
    /// A snapkeep that is installed inside.
    pub helper: Option<PathBuf>,
    /// The snapkeep program that is sent inside if there is no `helper`. It is never one that only embeds the library.
    pub program: Option<PathBuf>,
    /// How long one connection may keep us waiting in total.
    pub max_wait: Duration,
    /// How many bytes of files one connection may deliver.
    pub max_read: u64,
}

impl Via {
    /// The command as errors quote it. Its arguments may hold secrets, so this is not for the log.
    pub(super) fn shown(&self) -> String {
        let words: Vec<String> = self.command.iter().map(shell_word).collect();
        format!("`{}`", words.join(" "))
    }
}
