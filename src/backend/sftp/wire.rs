//! The packets of SFTP version 3 that a store needs, with OpenSSH's extensions for syncing and linking.
//! They are spelt out here because a commit must sync a directory, which the client libraries refuse to try.
//!
//! Nothing that a server sends is trusted: a short or odd packet is an error.

use bytes::{Buf, BufMut, Bytes};

use crate::backend::attempt::{Attempt, AttemptError};
use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape;

pub(super) const FSYNC: &str = "fsync@openssh.com";
pub(super) const HARD_LINK: &str = "hardlink@openssh.com";

const PROTOCOL_VERSION: u8 = 3;

/// The first packet of a session: its length, its type and the version that we ask for.
pub(super) const HELLO: [u8; 9] = [0, 0, 0, 5, kind::INIT, 0, 0, 0, PROTOCOL_VERSION];

/// The types of packet, named as in the protocol's draft without its `SSH_FXP_`.
mod kind {
    pub const INIT: u8 = 1;
    pub const VERSION: u8 = 2;
    pub const OPEN: u8 = 3;
    pub const CLOSE: u8 = 4;
    pub const READ: u8 = 5;
    pub const WRITE: u8 = 6;
    pub const OPENDIR: u8 = 11;
    pub const READDIR: u8 = 12;
    pub const REMOVE: u8 = 13;
    pub const MKDIR: u8 = 14;
    pub const STAT: u8 = 17;
    pub const STATUS: u8 = 101;
    pub const HANDLE: u8 = 102;
    pub const DATA: u8 = 103;
    pub const NAME: u8 = 104;
    pub const ATTRS: u8 = 105;
    pub const EXTENDED: u8 = 200;
}

// Which attributes follow.
const NO_ATTRIBUTES: u32 = 0;
const HAS_SIZE: u32 = 1;
const HAS_OWNER: u32 = 2;
const HAS_MODE: u32 = 4;
const HAS_TIMES: u32 = 8;
const HAS_EXTENDED: u32 = 1 << 31;

// How a file is opened.
const FOR_READING: u32 = 0x01;
const FOR_WRITING: u32 = 0x02;
const CREATE: u32 = 0x08;
const EXCLUSIVE: u32 = 0x20;

// The type of a file, in its mode.
const TYPE_MASK: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;
const REGULAR_FILE: u32 = 0o100_000;

// Status codes. Any cause without one of its own, such as a taken name or a full disk, is "failure".
pub(super) const OK: u32 = 0;
pub(super) const END_OF_FILE: u32 = 1;
pub(super) const NO_SUCH_FILE: u32 = 2;
pub(super) const DENIED: u32 = 3;
pub(super) const FAILURE: u32 = 4;
pub(super) const BAD_MESSAGE: u32 = 5;
pub(super) const UNSUPPORTED: u32 = 8;

pub(super) enum SftpRequest<'a> {
    Open(&'a str),
    /// Makes an owner-only file that must not exist.
    Create(&'a str),
    Close(&'a [u8]),
    Read {
        handle: &'a [u8],
        offset: u64,
        length: u32,
    },
    Write {
        handle: &'a [u8],
        offset: u64,
        data: &'a [u8],
    },
    OpenDir(&'a str),
    ReadDir(&'a [u8]),
    Remove(&'a str),
    /// Makes an owner-only directory.
    MakeDir(&'a str),
    Stat(&'a str),
    Sync(&'a [u8]),
    /// Makes a hard link, and fails if `new` exists.
    Link {
        existing: &'a str,
        new: &'a str,
    },
}

impl SftpRequest<'_> {
    pub fn encode(&self, id: u32) -> Vec<u8> {
        // The first four bytes are for the length of the rest, which is filled in below.
        let start = |kind| Packet(vec![0, 0, 0, 0, kind]).number(id);
        let Packet(mut packet) = match *self {
            Self::Open(path) => start(kind::OPEN).string(path).number(FOR_READING).number(NO_ATTRIBUTES),
            Self::Create(path) => {
                start(kind::OPEN).string(path).number(FOR_WRITING | CREATE | EXCLUSIVE).number(HAS_MODE).number(0o600)
            }
            Self::Close(handle) => start(kind::CLOSE).string(handle),
            Self::Read { handle, offset, length } => start(kind::READ).string(handle).offset(offset).number(length),
            Self::Write { handle, offset, data } => start(kind::WRITE).string(handle).offset(offset).string(data),
            Self::OpenDir(path) => start(kind::OPENDIR).string(path),
            Self::ReadDir(handle) => start(kind::READDIR).string(handle),
            Self::Remove(path) => start(kind::REMOVE).string(path),
            Self::MakeDir(path) => start(kind::MKDIR).string(path).number(HAS_MODE).number(0o700),
            Self::Stat(path) => start(kind::STAT).string(path),
            Self::Sync(handle) => start(kind::EXTENDED).string(FSYNC).string(handle),
            Self::Link { existing, new } => start(kind::EXTENDED).string(HARD_LINK).string(existing).string(new),
        };
        let length = packet.len() as u32 - 4;
        packet[..4].copy_from_slice(&length.to_be_bytes());
        packet
    }
}

/// A packet that is being written.
struct Packet(Vec<u8>);

impl Packet {
    fn number(mut self, number: u32) -> Self {
        self.0.put_u32(number);
        self
    }

    fn offset(mut self, offset: u64) -> Self {
        self.0.put_u64(offset);
        self
    }

    fn string(self, bytes: impl AsRef<[u8]>) -> Self {
        let mut packet = self.number(bytes.as_ref().len() as u32);
        packet.0.put_slice(bytes.as_ref());
        packet
    }
}

#[derive(Default)]
pub(super) struct FileAttributes {
    pub size: Option<u64>,
    mode: u32,
    pub mtime: Option<u32>,
}

impl FileAttributes {
    pub fn is_dir(&self) -> bool {
        self.mode & TYPE_MASK == DIRECTORY
    }

    pub fn is_file(&self) -> bool {
        self.mode & TYPE_MASK == REGULAR_FILE
    }
}

pub(super) enum Reply {
    /// A status code and the server's message.
    Status(u32, Bytes),
    Handle(Bytes),
    Data(Bytes),
    Names(Vec<(Bytes, FileAttributes)>),
    Attributes(FileAttributes),
}

impl Reply {
    /// The id of the request that `packet` answers, and the answer.
    pub fn decode(packet: Bytes) -> Option<(u32, Self)> {
        let mut fields = PacketReader(packet);
        let kind = fields.byte()?;
        let id = fields.number()?;
        let reply = match kind {
            kind::STATUS => Self::Status(fields.number()?, fields.string().unwrap_or_default()),
            kind::HANDLE => Self::Handle(fields.string()?),
            kind::DATA => Self::Data(fields.string()?),
            kind::NAME => Self::Names(fields.names()?),
            kind::ATTRS => Self::Attributes(fields.attributes()?),
            _ => return None,
        };
        Some((id, reply))
    }

    pub fn is(&self, status: u32) -> bool {
        matches!(self, Self::Status(code, _) if *code == status)
    }

    pub fn expect_ok(self) -> Attempt<()> {
        if self.is(OK) { Ok(()) } else { Err(self.into_error()) }
    }

    /// What it means that this came in place of the expected answer.
    pub fn into_error(self) -> AttemptError {
        let error = |message: &str| Error::new(ErrorKind::Io, message);
        AttemptError::Permanent(match self {
            Self::Status(NO_SUCH_FILE, _) => Error::new(ErrorKind::NotFound, "No such file or directory"),
            Self::Status(DENIED, _) => error("Permission denied")
                .with_kind(ErrorKind::Refused)
                .with_hint("check its owner and permissions on the server"),
            Self::Status(_, message) => error(&format!("the server answered \"{}\"", escape(message)))
                .with_hint("check that the server's disk is writable and has room"),
            _ => error("the server's answer does not fit the request"),
        })
    }
}

/// The names of the extensions in the server's first packet.
pub(super) fn decode_hello(packet: Bytes) -> Option<Vec<Bytes>> {
    let mut fields = PacketReader(packet);
    if fields.byte()? != kind::VERSION || fields.number()? != u32::from(PROTOCOL_VERSION) {
        return None;
    }
    let mut extensions = Vec::new();
    while let Some(name) = fields.string()
        && let Some(_version) = fields.string()
    {
        extensions.push(name);
    }
    Some(extensions)
}

/// Takes fields from the front of a packet. Each method gives `None` if the packet ends too soon.
struct PacketReader(Bytes);

impl PacketReader {
    fn byte(&mut self) -> Option<u8> {
        self.0.try_get_u8().ok()
    }

    fn number(&mut self) -> Option<u32> {
        self.0.try_get_u32().ok()
    }

    fn string(&mut self) -> Option<Bytes> {
        let length = self.number()? as usize;
        if length > self.0.len() {
            return None;
        }
        Some(self.0.split_to(length))
    }

    fn names(&mut self) -> Option<Vec<(Bytes, FileAttributes)>> {
        let mut names = Vec::new();
        for _ in 0..self.number()? {
            let name = self.string()?;
            let _as_ls_shows_it = self.string()?;
            names.push((name, self.attributes()?));
        }
        Some(names)
    }

    fn attributes(&mut self) -> Option<FileAttributes> {
        let flags = self.number()?;
        let mut attributes = FileAttributes::default();
        if flags & HAS_SIZE != 0 {
            attributes.size = Some(self.0.try_get_u64().ok()?);
        }
        if flags & HAS_OWNER != 0 {
            let _user = self.number()?;
            let _group = self.number()?;
        }
        if flags & HAS_MODE != 0 {
            attributes.mode = self.number()?;
        }
        if flags & HAS_TIMES != 0 {
            let _accessed = self.number()?;
            attributes.mtime = Some(self.number()?);
        }
        if flags & HAS_EXTENDED != 0 {
            for _ in 0..self.number()? {
                let _name = self.string()?;
                let _value = self.string()?;
            }
        }
        Some(attributes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_cut_anywhere_is_refused() {
        let names = Packet(vec![kind::NAME]).number(7).number(1).string("config").string("-rw-------");
        let Packet(packet) = names.number(HAS_SIZE | HAS_MODE).offset(90).number(0o100_600);
        let packet = Bytes::from(packet);
        let Some((7, Reply::Names(names))) = Reply::decode(packet.clone()) else { panic!("not a listing") };
        assert!(names[0].0 == "config" && names[0].1.size == Some(90) && names[0].1.is_file());
        assert!((0..packet.len()).all(|length| Reply::decode(packet.slice(..length)).is_none()));
    }
}
