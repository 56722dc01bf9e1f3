//! What the other processes are, and what they have open or mapped.
//!
//! One that gives no answer has ended or is another user's, and is passed over. So that a question which this kernel
//! does not understand cannot pass for that, each is first asked of this process, where the answer is known.

use std::collections::HashSet;
use std::io;
use std::os::fd::AsRawFd;

use rustix::fs::{self, Mode, OFlags};

use super::libproc::{self, text_of};
use crate::os::platform::start_block::StartBlock;
use crate::os::sightings::{OpenFile, RunningProgram, show_process};
use crate::os::stat::FileId;

/// A forked child shares a mapping that was made with `MAP_SHARED`, and gets a copy of any other.
const VM_INHERIT_SHARE: u32 = 0;

fn own_id() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

fn other_processes() -> io::Result<Vec<i32>> {
    let mut ids = libproc::process_ids()?;
    let own = ids.iter().position(|id| *id == own_id()).ok_or_else(|| cannot_tell("processes"))?;
    ids.swap_remove(own);
    Ok(ids)
}

fn cannot_tell(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this version of macOS does not list {what} as expected"))
}

/// The descriptors that other processes have of these files, each with its process.
pub(crate) fn open_elsewhere(identities: &[FileId]) -> io::Result<Vec<(OpenFile, String)>> {
    let known = fs::open("/dev/null", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    let status = fs::fstat(&known)?;
    let is_listed = libproc::descriptors(own_id())?.iter().any(|fd| fd.proc_fd == known.as_raw_fd());
    let expected = FileId { device: status.st_dev as u64, inode: status.st_ino };
    if !is_listed || open_file(own_id(), known.as_raw_fd())?.identity != expected {
        return Err(cannot_tell("open files"));
    }

    let mut files = Vec::new();
    for process in other_processes()? {
        for fd in libproc::descriptors(process).unwrap_or_default() {
            if fd.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32
                && let Ok(file) = open_file(process, fd.proc_fd)
                && identities.contains(&file.identity)
            {
                files.push((file, show_process(&name_of(process), process)));
            }
        }
    }
    Ok(files)
}

fn open_file(process: i32, fd: i32) -> io::Result<OpenFile> {
    let descriptor = libproc::vnode_descriptor(process, fd)?;
    let status = descriptor.vnode.vi_stat;
    // `fstat` gives the device as a signed number. The kernel counts the access modes from one, and `open` from zero.
    let identity = FileId { device: status.vst_dev as i32 as u64, inode: status.vst_ino };
    Ok(OpenFile { identity, flags: descriptor.open_flags.checked_sub(1).map(OFlags::from_bits_retain) })
}

/// The inode numbers of the files that the processes we can see, this one too, have mapped in a way that can change
/// them.
pub(crate) fn mapped_for_writing() -> io::Result<HashSet<u64>> {
    // Our own program is mapped.
    libproc::next_mapping(own_id(), 0).map_err(|_| cannot_tell("mapped files"))?;

    let mut inodes = HashSet::new();
    for process in other_processes()?.into_iter().chain([own_id()]) {
        let mut address = 0;
        while let Ok(mapping) = libproc::next_mapping(process, address) {
            let region = mapping.prp_prinfo;
            if region.pri_protection & libc::VM_PROT_WRITE as u32 != 0 && region.pri_inheritance == VM_INHERIT_SHARE {
                inodes.insert(mapping.prp_vip.vip_vi.vi_stat.vst_ino);
            }
            match region.pri_address.checked_add(region.pri_size) {
                Some(end) if end > address => address = end,
                _ => break,
            }
        }
    }
    Ok(inodes)
}

/// The processes that have one of these names, among those whose environment we may read.
pub(crate) fn running_programs(names: &[String]) -> io::Result<Vec<RunningProgram>> {
    StartBlock::read(&libproc::start_block(own_id())?).ok_or_else(|| cannot_tell("environments"))?;

    let mut running = Vec::new();
    for process in other_processes()? {
        let Ok(bytes) = libproc::start_block(process) else { continue };
        let Some(block) = StartBlock::read(&bytes) else { continue };
        // The kernel names a process after its file, which may be `node` or a version. Its title is its first argument.
        let own_names = [name_of(process), block.title.to_vec()];
        if let Some(name) = own_names.iter().find(|own| names.iter().any(|wanted| wanted.as_bytes() == *own)) {
            running
                .push(RunningProgram { shown: show_process(name, process), environment: block.environment.to_vec() });
        }
    }
    Ok(running)
}

/// The id of each process, with that of its parent.
pub(crate) fn parents() -> io::Result<Vec<(i32, i32)>> {
    let mut parents = Vec::new();
    for process in other_processes()? {
        if let Ok(summary) = libproc::summary(process) {
            parents.push((process, summary.pbsi_ppid as i32));
        }
    }
    Ok(parents)
}

fn name_of(process: i32) -> Vec<u8> {
    libproc::summary(process).map(|summary| text_of(&summary.pbsi_comm)).unwrap_or_default()
}
