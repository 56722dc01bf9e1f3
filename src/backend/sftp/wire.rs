//! The packets of SFTP version 3 that a store needs, with OpenSSH's extensions for syncing and linking.
//! They are spelt out here because a commit must sync a directory, which the client libraries refuse to try.
//!
//! Nothing that the other side sends is trusted: a short or odd packet is an error.

use bytes::Bytes;

use super::packet::{Packet, PacketReader};
use crate::backend::attempt::{Attempt, AttemptError};
use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape;
use crate::os::{FileType, Stat};

pub(super) const FSYNC: &str = "fsync@openssh.com";
pub(super) const HARD_LINK: &str = "hardlink@openssh.com";

/// The message with which our own server denies a request.
pub(super) const APPEND_ONLY: &str = "this login can only add files to a store";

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
    pub const RENAME: u8 = 18;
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
const NEW_FILE: u32 = FOR_WRITING | CREATE | EXCLUSIVE;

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

#[derive(Debug, PartialEq)]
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
    Rename {
        existing: &'a str,
        new: &'a str,
    },
}

impl SftpRequest<'_> {
    pub fn encode(&self, id: u32) -> Vec<u8> {
        let start = |kind| Packet::of_kind(kind).number(id);
        let packet = match *self {
            Self::Open(path) => start(kind::OPEN).string(path).number(FOR_READING).number(NO_ATTRIBUTES),
            Self::Create(path) => start(kind::OPEN).string(path).number(NEW_FILE).number(HAS_MODE).number(0o600),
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
            Self::Rename { existing, new } => start(kind::RENAME).string(existing).string(new),
        };
        packet.finish()
    }
}

impl<'a> SftpRequest<'a> {
    /// A packet's id, and its request if that is well formed and one of ours.
    pub fn decode(packet: &'a [u8]) -> Option<(u32, Option<Self>)> {
        let mut fields = PacketReader(packet);
        let kind = fields.byte()?;
        Some((fields.number()?, Self::of_kind(kind, &mut fields)))
    }

    fn of_kind(kind: u8, fields: &mut PacketReader<'a>) -> Option<Self> {
        Some(match kind {
            kind::OPEN => match (fields.text()?, fields.number()?) {
                (path, FOR_READING) => Self::Open(path),
                (path, NEW_FILE) => Self::Create(path),
                _ => return None,
            },
            kind::CLOSE => Self::Close(fields.string()?),
            kind::READ => Self::Read { handle: fields.string()?, offset: fields.offset()?, length: fields.number()? },
            kind::WRITE => Self::Write { handle: fields.string()?, offset: fields.offset()?, data: fields.string()? },
            kind::OPENDIR => Self::OpenDir(fields.text()?),
            kind::READDIR => Self::ReadDir(fields.string()?),
            kind::REMOVE => Self::Remove(fields.text()?),
            kind::MKDIR => Self::MakeDir(fields.text()?),
            kind::STAT => Self::Stat(fields.text()?),
            kind::RENAME => Self::Rename { existing: fields.text()?, new: fields.text()? },
            kind::EXTENDED => match fields.text()? {
                FSYNC => Self::Sync(fields.string()?),
                HARD_LINK => Self::Link { existing: fields.text()?, new: fields.text()? },
                _ => return None,
            },
            _ => return None,
        })
    }
}

#[derive(Default)]
pub(super) struct FileAttributes {
    pub size: Option<u64>,
    mode: u32,
    pub mtime: Option<u32>,
}

impl FileAttributes {
    /// `None` for anything but a file or a directory.
    pub fn of(stat: &Stat) -> Option<Self> {
        let mode = match stat.file_type {
            FileType::File => REGULAR_FILE | 0o600,
            FileType::Dir => DIRECTORY | 0o700,
            _ => return None,
        };
        Some(Self { size: Some(stat.size), mode, mtime: stat.mtime.seconds.try_into().ok() })
    }

    fn write(&self, packet: Packet) -> Packet {
        let mtime = self.mtime.unwrap_or(u32::MAX);
        let packet = packet.number(HAS_SIZE | HAS_MODE | HAS_TIMES).offset(self.size.unwrap_or(0));
        packet.number(self.mode).number(mtime).number(mtime)
    }

    fn read(fields: &mut PacketReader<'_>) -> Option<Self> {
        let flags = fields.number()?;
        let mut attributes = Self::default();
        if flags & HAS_SIZE != 0 {
            attributes.size = Some(fields.offset()?);
        }
        if flags & HAS_OWNER != 0 {
            let _user = fields.number()?;
            let _group = fields.number()?;
        }
        if flags & HAS_MODE != 0 {
            attributes.mode = fields.number()?;
        }
        if flags & HAS_TIMES != 0 {
            let _accessed = fields.number()?;
            attributes.mtime = Some(fields.number()?);
        }
        if flags & HAS_EXTENDED != 0 {
            for _ in 0..fields.number()? {
                let _name = fields.string()?;
                let _value = fields.string()?;
            }
        }
        Some(attributes)
    }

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
        let mut fields = PacketReader(&packet);
        let kind = fields.byte()?;
        let id = fields.number()?;
        let reply = match kind {
            kind::STATUS => {
                Self::Status(fields.number()?, fields.string().map(|text| packet.slice_ref(text)).unwrap_or_default())
            }
            kind::HANDLE => Self::Handle(packet.slice_ref(fields.string()?)),
            kind::DATA => Self::Data(packet.slice_ref(fields.string()?)),
            kind::NAME => {
                let mut names = Vec::new();
                for _ in 0..fields.number()? {
                    let name = packet.slice_ref(fields.string()?);
                    let _as_ls_shows_it = fields.string()?;
                    names.push((name, FileAttributes::read(&mut fields)?));
                }
                Self::Names(names)
            }
            kind::ATTRS => Self::Attributes(FileAttributes::read(&mut fields)?),
            _ => return None,
        };
        Some((id, reply))
    }

    pub fn encode(&self, id: u32) -> Vec<u8> {
        let start = |kind| Packet::of_kind(kind).number(id);
        let packet = match self {
            Self::Status(code, message) => start(kind::STATUS).number(*code).string(message).string("en"),
            Self::Handle(handle) => start(kind::HANDLE).string(handle),
            Self::Data(data) => start(kind::DATA).string(data),
            Self::Attributes(attributes) => attributes.write(start(kind::ATTRS)),
            Self::Names(names) => {
                let mut packet = start(kind::NAME).number(names.len() as u32);
                for (name, attributes) in names {
                    packet = attributes.write(packet.string(name).string(""));
                }
                packet
            }
        };
        packet.finish()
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
            Self::Status(DENIED, message) if message == APPEND_ONLY => error(APPEND_ONLY).with_kind(ErrorKind::Refused),
            Self::Status(DENIED, _) => error("Permission denied")
                .with_kind(ErrorKind::Refused)
                .with_hint("check its owner and permissions on the server"),
            Self::Status(_, message) => error(&format!("the server answered \"{}\"", escape(message)))
                .with_hint("check that the server's disk is writable and has room"),
            _ => error("the server's answer does not fit the request"),
        })
    }
}

/// A server's first packet, if `packet` is a client's.
pub(super) fn answer_hello(packet: &[u8]) -> Option<Vec<u8>> {
    let mut hello = Packet::of_kind(kind::VERSION).number(PROTOCOL_VERSION.into());
    for extension in [FSYNC, HARD_LINK] {
        hello = hello.string(extension).string("1");
    }
    (packet.first() == Some(&kind::INIT)).then(|| hello.finish())
}

/// The names of the extensions in the server's first packet.
pub(super) fn decode_hello(packet: Bytes) -> Option<Vec<Bytes>> {
    let mut fields = PacketReader(&packet);
    if fields.byte()? != kind::VERSION || fields.number()? != u32::from(PROTOCOL_VERSION) {
        return None;
    }
    let mut extensions = Vec::new();
    while let Some(name) = fields.string()
        && let Some(_version) = fields.string()
    {
        extensions.push(packet.slice_ref(name));
    }
    Some(extensions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_cut_anywhere_is_refused() {
        let names = Packet::of_kind(kind::NAME).number(7).number(1).string("config").string("-rw-------");
        let packet = names.number(HAS_SIZE | HAS_MODE).offset(90).number(0o100_600);
        let packet = Bytes::from(packet.finish()).slice(4..);
        let Some((7, Reply::Names(names))) = Reply::decode(packet.clone()) else { panic!("not a listing") };
        assert!(names[0].0 == "config" && names[0].1.size == Some(90) && names[0].1.is_file());
        assert!((0..packet.len()).all(|length| Reply::decode(packet.slice(..length)).is_none()));
    }
}
