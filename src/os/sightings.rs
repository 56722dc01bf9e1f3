//! What can be seen of the processes on this machine. Each system has its own way to find it out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::OFlags;

use super::stat::FileId;
use crate::base::text::escape;

/// A process as messages show it: "name (pid 7)".
pub(super) fn show_process(name: &[u8], id: i32) -> String {
    format!("{} (pid {id})", escape(name.trim_ascii()))
}

/// A descriptor that some process has.
pub(crate) struct OpenFile {
    pub identity: FileId,
    /// `None` if they could not be read.
    pub flags: Option<OFlags>,
}

/// A process that is running.
pub(crate) struct RunningProgram {
    /// As "name (pid 7)".
    pub shown: String,
    /// As it began with them, each as `NAME=VALUE` and a NUL.
    pub(super) environment: Vec<u8>,
}

impl RunningProgram {
    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let mut variables = self.environment.split(|byte| *byte == 0);
        let value = variables.find_map(|one| one.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        if value.is_empty() { None } else { Some(OsStr::from_bytes(value)) }
    }
}
