//! What the kernel says about a file.

use rustix::fs::{self, Mode, RawMode};
use serde::{Deserialize, Serialize};

use crate::format::Time;

/// The unit in which the room that a file takes is counted, on every filesystem.
pub(super) const STAT_BLOCK: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FileType {
    File,
    Dir,
    Symlink,
    Fifo,
    CharDevice,
    BlockDevice,
    Socket,
}

impl FileType {
    pub(super) fn of_mode(mode: RawMode) -> Self {
        match fs::FileType::from_raw_mode(mode) {
            fs::FileType::RegularFile => Self::File,
            fs::FileType::Directory => Self::Dir,
            fs::FileType::Symlink => Self::Symlink,
            fs::FileType::Fifo => Self::Fifo,
            fs::FileType::CharacterDevice => Self::CharDevice,
            fs::FileType::BlockDevice => Self::BlockDevice,
            fs::FileType::Socket | fs::FileType::Unknown => Self::Socket,
        }
    }
}

/// Permission, set-id and sticky bits as the system's calls take them.
pub(super) fn raw_mode(bits: impl Into<u32>) -> Mode {
    Mode::from_raw_mode(bits.into() as RawMode)
}

/// How far a status may come from the kernel's cache, where the system gives a choice.
#[derive(Clone, Copy)]
pub(crate) enum Freshness {
    Usual,
    /// A network filesystem is asked anew.
    Asked,
    /// No server is asked, so the call cannot hang on one that is dead.
    Cached,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stat {
    pub file_type: FileType,
    /// Permission, set-id and sticky bits.
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    /// For a device, its number.
    pub size: u64,
    pub mtime: Time,
    pub ctime: Time,
    pub device: u64,
    pub inode: u64,
    /// The file has more than one name.
    pub linked: bool,
    /// It takes less room than its size, so it may have holes.
    pub sparse: bool,
    /// Another filesystem, or a bind mount, is attached here.
    pub mount: bool,
}

/// What tells one file from all others on this machine, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// The times that no snapshot stores.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OtherTimes {
    pub accessed: Time,
    /// Not every filesystem knows it.
    pub born: Option<Time>,
}

impl Stat {
    /// Stands in for a file whose status cannot be read.
    pub const UNKNOWN: Self = Self {
        file_type: FileType::File,
        mode: 0,
        uid: 0,
        gid: 0,
        size: 0,
        mtime: Time { seconds: 0, nanos: 0 },
        ctime: Time { seconds: 0, nanos: 0 },
        device: 0,
        inode: 0,
        linked: false,
        sparse: false,
        mount: false,
    };

    pub fn is_dir(&self) -> bool {
        self.file_type == FileType::Dir
    }

    pub fn is_file(&self) -> bool {
        self.file_type == FileType::File
    }

    /// Equal for all names of one file, and for no other file that exists now.
    pub fn identity(&self) -> FileId {
        FileId { device: self.device, inode: self.inode }
    }

    pub fn is_the_same_file(&self, other: &Self) -> bool {
        self.identity() == other.identity() && self.file_type == other.file_type
    }

    /// Whether nothing has touched the file between the two looks at it.
    pub fn unchanged(&self, later: &Self) -> bool {
        (self.inode, self.size, self.mtime, self.ctime) == (later.inode, later.size, later.mtime, later.ctime)
    }
}
