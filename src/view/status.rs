//! What a view says about an inode, and about the entries of a directory.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, SystemTime};

use super::inode::Inode;
use crate::format::Time;

/// What kind of thing an inode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A character device, with its number.
    CharDevice(u64),
    /// A block device, with its number.
    BlockDevice(u64),
}

/// What `stat` says. The owner and the mode are those that a restore by this user would give.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// All names of a hard-linked file have the same one.
    pub inode: Inode,
    /// What kind of thing it is.
    pub kind: Kind,
    /// The length of a file or of a link's target, or else 0.
    pub size: u64,
    /// The size without holes. Far into a large file, holes count as data here.
    pub data_size: u64,
    /// The permission, set-id and sticky bits.
    pub mode: u16,
    /// How many names it has in its snapshot. A directory has 1.
    pub links: u32,
    /// The owner's number.
    pub uid: u32,
    /// The group's number.
    pub gid: u32,
    /// When it was last modified.
    pub modified: SystemTime,
}

/// An extended attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExtendedAttribute {
    /// With its namespace, as in `user.colour`.
    pub name: OsString,
    /// Any bytes.
    pub value: Vec<u8>,
}

/// A place in the listing of a directory. It stays valid when snapshots come and go, and is less than 2⁶³ − 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor(pub u64);

impl Cursor {
    /// Before the first entry.
    pub const START: Self = Self(0);
}

/// One name in a directory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DirEntry<'a> {
    /// Any bytes but `/` and NUL.
    pub name: &'a OsStr,
    /// For a [snapshot's root](Inode::is_snapshot_root) the mode, the owner and the time are only provisional, so that
    /// listing the snapshots reads none of them. [`View::status`](super::View::status) has the real ones.
    pub status: Status,
    /// Where the listing goes on after this entry.
    pub next: Cursor,
}

/// A time that the system cannot hold, as a crafted store may have, becomes the start of 1970.
pub(super) fn system_time(time: Time) -> SystemTime {
    let seconds = Duration::from_secs(time.seconds.unsigned_abs());
    let whole = if time.seconds < 0 {
        SystemTime::UNIX_EPOCH.checked_sub(seconds)
    } else {
        SystemTime::UNIX_EPOCH.checked_add(seconds)
    };
    let exact = whole.and_then(|whole| whole.checked_add(Duration::from_nanos(time.nanos.into())));
    exact.unwrap_or(SystemTime::UNIX_EPOCH)
}
