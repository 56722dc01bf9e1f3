//! What /proc tells of this process and of the others. What cannot be read is passed over: a process may end at any
//! time, most are closed to other users, and a sandbox may have no /proc.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::status::status_through_link;
use crate::os::sightings::{OpenFile, RunningProgram, show_process};
use crate::os::stat::FileId;

/// Those of the flags that we open files with which can be seen on a descriptor afterwards.
pub(crate) const VISIBLE_OWN_FLAGS: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK);

/// The program that is running, even if its file has been replaced since.
pub(crate) fn own_program() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// The same for two processes if they run on one kernel.
pub(crate) fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

pub(crate) fn own_descriptors() -> io::Result<Vec<RawFd>> {
    Ok(entries(Path::new("/proc/self/fd")).filter_map(|fd| number_of(&fd)).collect())
}

/// The regular files that this process has open.
pub(crate) fn own_open_files() -> io::Result<Vec<OpenFile>> {
    let process = Path::new("/proc/self");
    let mut files = Vec::new();
    for fd in entries(&process.join("fd")) {
        let Ok(stat) = status_through_link(&fd.path()) else { continue };
        if !stat.is_file() {
            continue;
        }
        let flags = flags_of(process, &fd);
        // Another thread may have closed the descriptor meanwhile, and then the flags were missing or another file's.
        if identity_of(&fd) == Some(stat.identity()) {
            files.push(OpenFile { identity: stat.identity(), flags });
        }
    }
    Ok(files)
}

/// The descriptors that other processes have of these files, each with its process.
pub(crate) fn open_elsewhere(identities: &[FileId]) -> io::Result<Vec<(OpenFile, String)>> {
    // If /proc belongs to another namespace, it knows us by another number than `getpid` gives.
    let own_path = Path::new("/proc").join(fs::read_link("/proc/self").unwrap_or_default());
    let mut files = Vec::new();
    for (id, process) in processes().filter(|(_, process)| *process != own_path) {
        for fd in entries(&process.join("fd")) {
            if let Some(identity) = identity_of(&fd).filter(|identity| identities.contains(identity)) {
                let file = OpenFile { identity, flags: flags_of(&process, &fd) };
                files.push((file, show_process(&name_of(&process), id)));
            }
        }
    }
    Ok(files)
}

/// The inode numbers of the files that the processes we can see, this one too, have mapped in a way that can change
/// them. On a stacked filesystem, /proc gives the device beneath it, so devices are not told apart.
pub(crate) fn mapped_for_writing() -> io::Result<HashSet<u64>> {
    let mut inodes = HashSet::new();
    for (_, process) in processes() {
        let maps = fs::read(process.join("maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&maps).lines() {
            let fields: Vec<&str> = line.split_ascii_whitespace().take(5).collect();
            if let [_addresses, permissions, _offset, _device, inode] = fields[..]
                && permissions.contains('w')
                && permissions.contains('s')
                && let Ok(inode) = inode.parse()
            {
                inodes.insert(inode);
            }
        }
    }
    Ok(inodes)
}

/// The processes that have one of these names, among those whose environment we may read.
pub(crate) fn running_programs(names: &[String]) -> io::Result<Vec<RunningProgram>> {
    let mut running = Vec::new();
    for (id, process) in processes() {
        let name = name_of(&process);
        if names.iter().any(|wanted| wanted.as_bytes() == name.trim_ascii())
            && let Ok(environment) = fs::read(process.join("environ"))
        {
            running.push(RunningProgram { shown: show_process(&name, id), environment });
        }
    }
    Ok(running)
}

/// The id of each process, with that of its parent.
pub(crate) fn parents() -> io::Result<Vec<(i32, i32)>> {
    let mut parents = Vec::new();
    for (id, process) in processes() {
        let status = fs::read_to_string(process.join("status")).unwrap_or_default();
        if let Some(parent) = status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()) {
            parents.push((id, parent));
        }
    }
    Ok(parents)
}

fn name_of(process: &Path) -> Vec<u8> {
    fs::read(process.join("comm")).unwrap_or_default()
}

fn flags_of(process: &Path, fd: &DirEntry) -> Option<OFlags> {
    let info = fs::read_to_string(process.join("fdinfo").join(fd.file_name())).ok()?;
    let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
    u32::from_str_radix(octal.trim(), 8).ok().map(OFlags::from_bits_retain)
}

/// The file that an entry of `/proc/PID/fd` stands for.
fn identity_of(fd: &DirEntry) -> Option<FileId> {
    status_through_link(&fd.path()).ok().map(|stat| stat.identity())
}

fn processes() -> impl Iterator<Item = (i32, PathBuf)> {
    entries(Path::new("/proc")).filter_map(|entry| Some((number_of(&entry)?, entry.path())))
}

fn number_of(entry: &DirEntry) -> Option<i32> {
    entry.file_name().to_str()?.parse().ok()
}

fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}
