//! This process's program and descriptors.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{OFlags, fcntl_getfl};

use super::status::status;
use crate::os::sightings::OpenFile;
use crate::os::stat::{Freshness, Stat};

/// Those of the flags that we open files with which can be seen on a descriptor afterwards.
pub(crate) const VISIBLE_OWN_FLAGS: OFlags = OFlags::NONBLOCK;

/// The path from which this program was started. If that is unknown, whatever needs it fails to find the file.
pub(crate) fn own_program() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_default());
    &PATH
}

pub(crate) fn own_descriptors() -> io::Result<Vec<RawFd>> {
    let mut numbers = Vec::new();
    for entry in std::fs::read_dir("/dev/fd")? {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<RawFd>().ok()));
    }
    Ok(numbers)
}

/// The regular files that this process has open.
pub(crate) fn own_open_files() -> io::Result<Vec<OpenFile>> {
    let mut files = Vec::new();
    for number in own_descriptors()? {
        // SAFETY: the descriptor is only asked about. If it has been closed, the calls fail or tell of another file.
        #[expect(unsafe_code)]
        let fd = unsafe { BorrowedFd::borrow_raw(number) };
        let regular_file =
            || status(fd, Path::new(""), Freshness::Cached).ok().map(|(stat, _)| stat).filter(Stat::is_file);
        let Some(stat) = regular_file() else { continue };
        let flags = fcntl_getfl(fd).ok();
        // Another thread may have closed the descriptor meanwhile, and then the flags were missing or another file's.
        if flags.is_some() && regular_file().is_some_and(|now| now.is_the_same_file(&stat)) {
            files.push(OpenFile { identity: stat.identity(), flags });
        }
    }
    Ok(files)
}
