//! The journal of a restore in place. It outlives a crash, and may then be read by a later release.
//!
//! A journal is a row of records, each after its length as four little-endian bytes, and then the BLAKE3 hash of all
//! that. The first record is a [`JournalHeader`], and each of the others is a [`JournalPart`].
//!
//! Most of these types mirror one that a restore works with. They are declared apart so that those can change.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::codec;
use super::label::HistoryId;
use super::metadata::{Time, Xattr};
use crate::base::path::RelPath;

/// The directory, in the state directory, that has a directory for each root.
pub(crate) const RESTORES: &str = "restores";

/// The name of the journal of a restore that is running, or was cut short.
pub(crate) const CURRENT: &str = "journal";

/// The name of a journal whose staging directory could not be found. Its root may only have been unmounted.
pub(crate) const DORMANT: &str = "dormant";

/// What identifies a root: the words of its `via` command, each followed by NUL, and then its path. With another key,
/// a restore that an earlier release left unfinished would never be rolled back.
pub(crate) fn root_key(via: &[String], root: &std::path::Path) -> Vec<u8> {
    let mut key = Vec::new();
    for word in via {
        key.extend(word.as_bytes());
        key.push(0);
    }
    key.extend(root.as_os_str().as_encoded_bytes());
    key
}

/// The name of the directory that holds the journals of the root with this [`root_key`].
pub(crate) fn directory_name(root: &[u8]) -> String {
    format!("{:.32}", blake3::hash(root).to_hex())
}

/// The name of the journal of a restore that was rolled back, until the store at this address has forgotten its
/// safety snapshot.
pub(crate) fn needless_name(store_address: &str) -> String {
    format!("needless-{:.16}", blake3::hash(store_address.as_bytes()).to_hex())
}

/// How far a restore has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RestoreState {
    /// The root is as it was, and has a staging directory to be removed.
    Staging,
    /// The root may be a mixture of old and new.
    Swapping,
    /// The root is restored, and has a staging directory to be removed.
    Done,
}

/// The first record. Unless the staging directory lies directly in the root, the path of its base follows the
/// header in the same record. Release 0.1 always staged in the root.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalHeader {
    pub state: RestoreState,
    /// Names the staging directory.
    pub token: u64,
    /// The mode and mtime are what the base gets once the staging directory is gone, if it still has this inode.
    pub base_inode: u64,
    pub base_mode: u16,
    pub base_mtime: Time,
    pub safety: Option<SafetyMark>,
}

/// Identifies a restore's safety snapshot. The journal is written first, so it cannot hold that snapshot's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SafetyMark {
    /// The [`needless_name`] for the store that has the snapshot.
    pub needless_name: String,
    pub source: HistoryId,
    /// The number of the safety snapshot before it.
    pub after: u64,
    pub created: Time,
}

/// Some of the steps and attribute changes of the swap. Those of all parts together are in path order.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalPart {
    pub steps: Vec<JournalStep>,
    pub touches: Vec<JournalTouch>,
}

/// A path that is emptied, filled, or both.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalStep {
    pub path: RelPath,
    pub old: Option<JournalStat>,
    pub new: Option<JournalStat>,
    pub make_dir: bool,
    pub keep_old: bool,
}

/// A path whose attributes change.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalTouch {
    pub path: RelPath,
    pub old: Option<(JournalStat, JournalAttributes)>,
    pub new: Option<JournalAttributes>,
    pub incidental: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JournalStat {
    pub file_type: JournalFileType,
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub mtime: Time,
    pub ctime: Time,
    pub device: u64,
    pub inode: u64,
    pub linked: bool,
    pub sparse: bool,
    pub mount: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum JournalFileType {
    File,
    Dir,
    Symlink,
    Fifo,
    CharDevice,
    BlockDevice,
    Socket,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JournalAttributes {
    pub mode: u16,
    /// The user and the group.
    pub owner: Option<(u32, u32)>,
    pub mtime: Time,
    pub xattrs: Vec<Xattr>,
}

impl JournalHeader {
    pub fn encode(&self, base: &RelPath) -> Vec<u8> {
        if base.is_root() { codec::encode(self) } else { codec::encode(&(self, base)) }
    }

    /// The header and its base. `None` if the record is malformed.
    pub fn decode(record: &[u8]) -> Option<(Self, RelPath)> {
        match codec::decode(record, "a journal") {
            Ok(header) => Some((header, RelPath::root())),
            Err(_) => codec::decode(record, "a journal").ok(),
        }
    }
}

/// Writes a journal a record at a time.
pub(crate) struct JournalWriter<W> {
    to: W,
    checksum: blake3::Hasher,
}

impl<W: Write> JournalWriter<W> {
    pub fn new(to: W) -> Self {
        Self { to, checksum: blake3::Hasher::new() }
    }

    pub fn push(&mut self, record: &[u8]) -> io::Result<()> {
        let length = (record.len() as u32).to_le_bytes();
        self.checksum.update(&length).update(record);
        self.to.write_all(&length)?;
        self.to.write_all(record)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.to.write_all(self.checksum.finalize().as_bytes())?;
        self.to.flush()
    }
}

/// A journal without its checksum, provided that the checksum is right.
pub(crate) fn checked_body(journal: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = journal.split_last_chunk()?;
    if blake3::hash(body).as_bytes() == checksum { Some(body) } else { None }
}

/// The first record in `body`, and all that follows it. `None` if there is no whole record.
pub(crate) fn split_record(body: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = body.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}
