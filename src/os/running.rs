//! Which programs are running, and with what environment, as far as /proc lets us see.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::open_files::processes;
use crate::base::text::escape;

/// A process that is running.
pub(crate) struct RunningProgram {
    /// As "name (pid 7)".
    pub shown: String,
    /// As it began with them, each as `NAME=VALUE` and a NUL.
    environment: Vec<u8>,
}

impl RunningProgram {
    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let mut variables = self.environment.split(|byte| *byte == 0);
        let value = variables.find_map(|one| one.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        if value.is_empty() { None } else { Some(OsStr::from_bytes(value)) }
    }
}

/// The processes that have one of these names, among those whose environment we may read.
pub(crate) fn running_programs(names: &[String]) -> Vec<RunningProgram> {
    let mut running = Vec::new();
    for process in processes() {
        let name = std::fs::read(process.path().join("comm")).unwrap_or_default();
        if names.iter().any(|wanted| wanted.as_bytes() == name.trim_ascii())
            && let Ok(environment) = std::fs::read(process.path().join("environ"))
        {
            let shown = format!("{} (pid {})", escape(name.trim_ascii()), process.file_name().display());
            running.push(RunningProgram { shown, environment });
        }
    }
    running
}
