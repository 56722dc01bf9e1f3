//! Converting between the types that a restore works with and the frozen ones of its journal.
//!
//! A swap may have millions of steps, so it is converted a record at a time, and never held in both forms.

use std::io::{self, Write};

use crate::format::codec;
use crate::format::journal::{
    JournalAttributes, JournalFileType, JournalHeader, JournalPart, JournalStat, JournalStep, JournalTouch,
    JournalWriter, RestoreState, SafetyMark, split_record,
};
use crate::os::{Attributes, FileType, Stat};
use crate::root::{Staging, Swap, SwapStep, Touch};

/// How many steps or touches go in one record, which keeps each small even with the longest paths.
const PER_RECORD: usize = 32;

/// All that a journal says apart from the swap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JournalStatus {
    pub state: RestoreState,
    pub staging: Staging,
    /// `None` if the restore takes no safety snapshot.
    pub safety: Option<SafetyMark>,
}

/// Writes a whole journal, with its checksum.
pub(crate) fn encode(status: &JournalStatus, swap: &Swap, to: impl Write) -> io::Result<()> {
    let Staging { token, ref base, base_inode, base_mode, base_mtime } = status.staging;
    let safety = status.safety.clone();
    let header = JournalHeader { state: status.state, token, base_inode, base_mode, base_mtime, safety };
    let mut writer = JournalWriter::new(to);
    writer.push(&header.encode(base))?;
    for steps in swap.steps.chunks(PER_RECORD) {
        let part = JournalPart { steps: steps.iter().map(store_step).collect(), touches: Vec::new() };
        writer.push(&codec::encode(&part))?;
    }
    for touches in swap.touches.chunks(PER_RECORD) {
        let part = JournalPart { steps: Vec::new(), touches: touches.iter().map(store_touch).collect() };
        writer.push(&codec::encode(&part))?;
    }
    writer.finish()
}

/// Reads a journal whose checksum has been checked and taken off. `None` if it is malformed.
pub(crate) fn decode(body: &[u8]) -> Option<(JournalStatus, Swap)> {
    let (record, mut rest) = split_record(body)?;
    let (header, base) = JournalHeader::decode(record)?;
    let JournalHeader { state, token, base_inode, base_mode, base_mtime, safety } = header;
    let staging = Staging { token, base, base_inode, base_mode, base_mtime };
    let mut swap = Swap::default();
    while !rest.is_empty() {
        let (record, after) = split_record(rest)?;
        let part: JournalPart = codec::decode(record, "a journal").ok()?;
        swap.steps.extend(part.steps.into_iter().map(load_step));
        swap.touches.extend(part.touches.into_iter().map(load_touch));
        rest = after;
    }
    Some((JournalStatus { state, staging, safety }, swap))
}

// Each conversion names every field, so that a field that is added to a working type cannot be forgotten here.

fn store_step(step: &SwapStep) -> JournalStep {
    let SwapStep { ref path, old, new, make_dir, keep_old } = *step;
    JournalStep { path: path.clone(), old: old.map(store_stat), new: new.map(store_stat), make_dir, keep_old }
}

fn load_step(step: JournalStep) -> SwapStep {
    let JournalStep { path, old, new, make_dir, keep_old } = step;
    SwapStep { path, old: old.map(load_stat), new: new.map(load_stat), make_dir, keep_old }
}

fn store_touch(touch: &Touch) -> JournalTouch {
    let Touch { path, old, new, incidental } = touch.clone();
    let old = old.map(|(stat, attributes)| (store_stat(stat), store_attributes(attributes)));
    JournalTouch { path, old, new: new.map(store_attributes), incidental }
}

fn load_touch(touch: JournalTouch) -> Touch {
    let JournalTouch { path, old, new, incidental } = touch;
    let old = old.map(|(stat, attributes)| (load_stat(stat), load_attributes(attributes)));
    Touch { path, old, new: new.map(load_attributes), incidental }
}

fn store_attributes(attributes: Attributes) -> JournalAttributes {
    let Attributes { mode, owner, mtime, xattrs } = attributes;
    JournalAttributes { mode, owner, mtime, xattrs }
}

fn load_attributes(attributes: JournalAttributes) -> Attributes {
    let JournalAttributes { mode, owner, mtime, xattrs } = attributes;
    Attributes { mode, owner, mtime, xattrs }
}

fn store_stat(stat: Stat) -> JournalStat {
    let Stat { file_type, mode, uid, gid, size, mtime, ctime, device, inode, linked, sparse, mount } = stat;
    let file_type = match file_type {
        FileType::File => JournalFileType::File,
        FileType::Dir => JournalFileType::Dir,
        FileType::Symlink => JournalFileType::Symlink,
        FileType::Fifo => JournalFileType::Fifo,
        FileType::CharDevice => JournalFileType::CharDevice,
        FileType::BlockDevice => JournalFileType::BlockDevice,
        FileType::Socket => JournalFileType::Socket,
    };
    JournalStat { file_type, mode, uid, gid, size, mtime, ctime, device, inode, linked, sparse, mount }
}

fn load_stat(stat: JournalStat) -> Stat {
    let JournalStat { file_type, mode, uid, gid, size, mtime, ctime, device, inode, linked, sparse, mount } = stat;
    let file_type = match file_type {
        JournalFileType::File => FileType::File,
        JournalFileType::Dir => FileType::Dir,
        JournalFileType::Symlink => FileType::Symlink,
        JournalFileType::Fifo => FileType::Fifo,
        JournalFileType::CharDevice => FileType::CharDevice,
        JournalFileType::BlockDevice => FileType::BlockDevice,
        JournalFileType::Socket => FileType::Socket,
    };
    Stat { file_type, mode, uid, gid, size, mtime, ctime, device, inode, linked, sparse, mount }
}
