//! POSIX has no call that tells of other processes or of mounts. So the portable build for Linux asks `lsof`, `ps`,
//! `findmnt` and `sysctl`.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{OFlags, major, minor};

use crate::os::sightings::{OpenFile, RunningProgram, show_process};
use crate::os::stat::FileId;

/// A dead server can hold `lsof` up.
const TIMEOUT_SECONDS: &str = "60";

/// A path that leads to an open file or directory, for calls that take only paths.
pub(crate) fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    Ok(Path::new("/dev/fd").join(fd.as_raw_fd().to_string()))
}

/// The same for two processes if they run on one kernel.
pub(crate) fn boot_id() -> Option<String> {
    ask(&["sysctl", "-n", "kernel.random.boot_id"]).ok()
}

/// What the mount at `name`, which has this device, gives as its source.
pub(crate) fn source_of_mount(_parent: BorrowedFd<'_>, _name: &Path, device: u64) -> Option<String> {
    let number = format!("{}:{} ", major(device), minor(device));
    let table = ask(&["findmnt", "--raw", "--output", "MAJ:MIN,SOURCE"]).ok()?;
    table.lines().find_map(|line| line.strip_prefix(&number)).map(str::to_owned)
}

/// The descriptors that other processes have of these files, each with its process.
pub(crate) fn open_elsewhere(identities: &[FileId]) -> io::Result<Vec<(OpenFile, String)>> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x").split(';').next()?, 16).ok();
    let others = format!("^{}", std::process::id());
    let mut files = Vec::new();
    let mut id = 0;
    let mut process = String::new();
    let mut flags = None;
    let mut device = None;
    // Each line is a letter and a value. A process comes before its descriptors, and each of those ends with its inode.
    for line in ask(&["lsof", "-nPw", "-Ki", "-p", &others, "-F", "pcfGDi"])?.lines() {
        match line.split_at_checked(1) {
            Some(("p", value)) => id = value.parse().unwrap_or(0),
            Some(("c", name)) => process = show_process(name.as_bytes(), id),
            Some(("f", _)) => flags = None,
            Some(("G", value)) => flags = hex(value).map(|bits| OFlags::from_bits_retain(bits as u32)),
            Some(("D", value)) => device = hex(value),
            // What has no flags is no descriptor, but a mapping or a working directory.
            Some(("i", value)) if flags.is_some() => {
                let is_this = |wanted: &&FileId| Some(wanted.device) == device && value.parse() == Ok(wanted.inode);
                if let Some(&identity) = identities.iter().find(is_this) {
                    files.push((OpenFile { identity, flags }, process.clone()));
                }
            }
            _ => {}
        }
    }
    Ok(files)
}

/// The inode numbers of the files that may be mapped for writing. `lsof` does not say how a file is mapped, and shows
/// one that is open as well only by its descriptor.
pub(crate) fn mapped_for_writing() -> io::Result<HashSet<u64>> {
    let mut inodes = HashSet::new();
    let mut may_be_mapped = false;
    for line in ask(&["lsof", "-nPw", "-Ki", "-F", "fai"])?.lines() {
        match line.split_at_checked(1) {
            Some(("f", kind)) => may_be_mapped = kind == "mem",
            Some(("a", access)) => may_be_mapped |= access == "u",
            Some(("i", inode)) if may_be_mapped => inodes.extend(inode.parse::<u64>()),
            _ => {}
        }
    }
    Ok(inodes)
}

/// The processes that have one of these names, among those whose environment we may read.
pub(crate) fn running_programs(names: &[String]) -> io::Result<Vec<RunningProgram>> {
    let mut running = Vec::new();
    for (id, name) in each_process("comm=")? {
        if !names.contains(&name) {
            continue;
        }
        // It may have ended by now.
        let Ok(command) = ask(&["ps", "eww", "-o", "args=", "-p", &id.to_string()]) else { continue };
        // Only spaces lie between the variables, so any word with an equals sign is taken to begin one.
        let mut environment = Vec::new();
        for word in command.trim_end().split(' ') {
            environment.push(if word.contains('=') { 0 } else { b' ' });
            environment.extend(word.bytes());
        }
        running.push(RunningProgram { shown: show_process(name.as_bytes(), id), environment });
    }
    Ok(running)
}

/// The id of each process, with that of its parent.
pub(crate) fn parents() -> io::Result<Vec<(i32, i32)>> {
    Ok(each_process("ppid=")?.into_iter().filter_map(|(id, parent)| Some((id, parent.parse().ok()?))).collect())
}

/// The id of each process, with what `ps` has in one column.
fn each_process(column: &str) -> io::Result<Vec<(i32, String)>> {
    let mut processes = Vec::new();
    for line in ask(&["ps", "-A", "-o", "pid=", "-o", column])?.lines() {
        if let Some((id, value)) = line.trim().split_once(' ')
            && let Ok(id) = id.parse()
        {
            processes.push((id, value.trim().to_owned()));
        }
    }
    Ok(processes)
}

/// `Program` cannot run these, since it needs [`parents`] itself.
fn ask(argv: &[&str]) -> io::Result<String> {
    let mut command = Command::new("/usr/bin/timeout");
    command.arg(TIMEOUT_SECONDS).args(argv).env_clear().env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
    let output = command.current_dir("/").stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("{} failed ({})", argv[0], output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
