//! The packets of SFTP version 3 that a store needs, with OpenSSH's extensions for syncing and linking.
//! They are spelt out here because a commit must sync a directory, which the client libraries refuse to try.
//!
//! Nothing that a server sends is trusted: a short or odd packet is an error.

use bytes::{Buf, BufMut, Bytes};

use crate::backend::watch::Failure;
use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape;

pub(super) const FSYNC: &str = "fsync@openssh.com";
pub(super) const HARD_LINK: &str = "hardlink@openssh.com";

/// The packet that asks for version 3, and the type of its answer.
pub(super) const HELLO: [u8; 9] = [0, 0, 0, 5, 1, 0, 0, 0, 3];
const VERSION: u8 = 2;

// Which attributes follow.
const HAS_SIZE: u32 = 1;
const HAS_OWNER: u32 = 2;
const HAS_MODE: u32 = 4;
const HAS_TIMES: u32 = 8;
const HAS_EXTENDED: u32 = 1 << 31;

// How a file is opened.
const READ: u32 = 1;
const WRITE_NEW: u32 = 0x02 | 0x08 | 0x20;

// Status codes. Any cause without one of its own, such as a taken name or a full disk, is "failure".
pub(super) const OK: u32 = 0;
pub(super) const END: u32 = 1;
pub(super) const NO_SUCH_FILE: u32 = 2;
pub(super) const DENIED: u32 = 3;
pub(super) const FAILURE: u32 = 4;
pub(super) const BAD_MESSAGE: u32 = 5;
pub(super) const UNSUPPORTED: u32 = 8;

pub(super) enum Request<'a> {
    Open(&'a str),
    /// Makes an owner-only file that must not exist.
    Create(&'a str),
    Close(&'a [u8]),
    Read(&'a [u8], u64, u32),
    Write(&'a [u8], u64, &'a [u8]),
    OpenDir(&'a str),
    ReadDir(&'a [u8]),
    Remove(&'a str),
    /// Makes an owner-only directory.
    MakeDir(&'a str),
    Stat(&'a str),
    Sync(&'a [u8]),
    Link(&'a str, &'a str),
}

impl Request<'_> {
    pub fn encode(&self, id: u32) -> Vec<u8> {
        let start = |kind| Packet(vec![0, 0, 0, 0, kind]).number(id);
        let Packet(mut packet) = match *self {
            Self::Open(path) => start(3).string(path).number(READ).number(0),
            Self::Create(path) => start(3).string(path).number(WRITE_NEW).number(HAS_MODE).number(0o600),
            Self::Close(handle) => start(4).string(handle),
            Self::Read(handle, offset, length) => start(5).string(handle).offset(offset).number(length),
            Self::Write(handle, offset, data) => start(6).string(handle).offset(offset).string(data),
            Self::OpenDir(path) => start(11).string(path),
            Self::ReadDir(handle) => start(12).string(handle),
            Self::Remove(path) => start(13).string(path),
            Self::MakeDir(path) => start(14).string(path).number(HAS_MODE).number(0o700),
            Self::Stat(path) => start(17).string(path),
            Self::Sync(handle) => start(200).string(FSYNC).string(handle),
            Self::Link(old, new) => start(200).string(HARD_LINK).string(old).string(new),
        };
        let length = packet.len() as u32 - 4;
        packet[..4].copy_from_slice(&length.to_be_bytes());
        packet
    }
}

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
pub(super) struct Attributes {
    pub size: Option<u64>,
    mode: u32,
    pub mtime: Option<u32>,
}

impl Attributes {
    pub fn is_dir(&self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }

    pub fn is_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }
}

pub(super) enum Reply {
    Status(u32, Bytes),
    Handle(Bytes),
    Data(Bytes),
    Names(Vec<(Bytes, Attributes)>),
    Attributes(Attributes),
}

impl Reply {
    /// The id of the request that `packet` answers, and the answer.
    pub fn decode(packet: Bytes) -> Option<(u32, Self)> {
        let mut fields = Fields(packet);
        let (kind, id) = (fields.0.try_get_u8().ok()?, fields.number()?);
        let reply = match kind {
            101 => Self::Status(fields.number()?, fields.string().unwrap_or_default()),
            102 => Self::Handle(fields.string()?),
            103 => Self::Data(fields.string()?),
            104 => Self::Names((0..fields.number()?).map(|_| fields.name()).collect::<Option<_>>()?),
            105 => Self::Attributes(fields.attributes()?),
            _ => return None,
        };
        Some((id, reply))
    }

    pub fn is(&self, status: u32) -> bool {
        matches!(self, Self::Status(code, _) if *code == status)
    }

    pub fn done(self) -> Result<(), Failure> {
        if self.is(OK) { Ok(()) } else { Err(self.failure()) }
    }

    /// What it means that this came in place of the expected answer.
    pub fn failure(self) -> Failure {
        let error = |message: &str| Error::new(ErrorKind::Io, message);
        Failure::Lasting(match self {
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
    let mut fields = Fields(packet);
    (fields.0.try_get_u8().ok()? == VERSION && fields.number()? == 3)
        .then(|| std::iter::from_fn(|| Some((fields.string()?, fields.string()?).0)).collect())
}

struct Fields(Bytes);

impl Fields {
    fn number(&mut self) -> Option<u32> {
        self.0.try_get_u32().ok()
    }

    fn string(&mut self) -> Option<Bytes> {
        let length = self.number()? as usize;
        (length <= self.0.len()).then(|| self.0.split_to(length))
    }

    fn name(&mut self) -> Option<(Bytes, Attributes)> {
        let (name, _as_ls_shows_it) = (self.string()?, self.string()?);
        Some((name, self.attributes()?))
    }

    fn attributes(&mut self) -> Option<Attributes> {
        let flags = self.number()?;
        let mut attributes = Attributes::default();
        if flags & HAS_SIZE != 0 {
            attributes.size = Some(self.0.try_get_u64().ok()?);
        }
        if flags & HAS_OWNER != 0 {
            let (_user, _group) = (self.number()?, self.number()?);
        }
        if flags & HAS_MODE != 0 {
            attributes.mode = self.number()?;
        }
        if flags & HAS_TIMES != 0 {
            let (_accessed, modified) = (self.number()?, self.number()?);
            attributes.mtime = Some(modified);
        }
        if flags & HAS_EXTENDED != 0 {
            for _ in 0..self.number()? {
                let (_name, _value) = (self.string()?, self.string()?);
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
        let names = Packet(vec![104]).number(7).number(1).string("config").string("-rw-------");
        let Packet(packet) = names.number(HAS_SIZE | HAS_MODE).offset(90).number(0o100_600);
        let packet = Bytes::from(packet);
        let Some((7, Reply::Names(names))) = Reply::decode(packet.clone()) else { panic!("not a listing") };
        assert!(names[0].0 == "config" && names[0].1.size == Some(90) && names[0].1.is_file());
        assert!((0..packet.len()).all(|length| Reply::decode(packet.slice(..length)).is_none()));
    }
}
