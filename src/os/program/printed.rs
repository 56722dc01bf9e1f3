//! Quoting what a program printed. Only its end is kept, and it is escaped, since a program may print anything.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::base::text::escape;

/// How many bytes an error quotes: enough for the last few lines, which usually say what went wrong.
const TAIL_SIZE: usize = 2048;

/// The end of what a program has printed so far.
#[derive(Default)]
pub(super) struct Tail(Vec<u8>);

impl Tail {
    pub fn of_file(file: &File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut bytes = vec![0; TAIL_SIZE];
        let length = file.read_at(&mut bytes, size.saturating_sub(TAIL_SIZE as u64))?;
        bytes.truncate(length);
        Ok(Self(bytes))
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        let excess = self.0.len().saturating_sub(TAIL_SIZE);
        self.0.drain(..excess);
    }

    pub fn one_line(&self) -> Option<String> {
        one_line(&self.0)
    }
}

/// The end of what a program printed, as one line that is safe to show; `None` if it is blank.
pub(crate) fn one_line(printed: &[u8]) -> Option<String> {
    let tail = &printed[printed.len().saturating_sub(TAIL_SIZE)..];
    let lines = tail.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let lines: Vec<String> = lines.filter(|line| !line.is_empty()).map(escape).collect();
    if lines.is_empty() { None } else { Some(lines.join(" ")) }
}
