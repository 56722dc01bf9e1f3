//! Reading ustar, GNU and PAX archives from front to back. What cannot be read exactly is refused by name.
//!
//! The `tar` crate decodes the plain header's fields. Its own reader splits PAX values at line feeds, and
//! takes a long name of any size into memory.

use std::io::{self, BufRead, BufReader, Read};

use tar::Header;

use super::pax::{self, Records};
use super::{BLOCK, padding};
use crate::disk::{Time, Xattr};
use crate::error::{Error, ErrorKind, Result, describe};
use crate::snapshot::{Meta, Node};
use crate::text::escape;

/// The most that the extended headers of one entry may take, and that all global ones may.
const MAX_EXTENSIONS: u64 = 16 << 20;
const MAX_GLOBAL: u64 = 64 << 10;

pub(super) struct Member {
    /// As the archive spells it.
    pub name: Vec<u8>,
    pub meta: Meta,
    /// The names of its user and its group, which may be empty.
    pub owner: [String; 2],
    pub kind: Kind,
}

pub(super) enum Kind {
    /// This many bytes can be read from the archive.
    File(u64),
    Dir,
    /// Another name for an earlier member.
    Link(Vec<u8>),
    Special(Node),
}

pub(super) struct Archive<'a> {
    input: Box<dyn Read + Send + 'a>,
    global: Records,
    global_size: u64,
    /// What is left of the last member: its data, and then its padding.
    left: (u64, u64),
    last_name: Option<Vec<u8>>,
}

pub(super) fn refusal(name: &[u8], problem: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("\"{:.200}\" in the archive {problem}", escape(name)))
}

impl<'a> Archive<'a> {
    /// Takes an archive that is plain, or compressed with gzip or zstd.
    pub fn open(mut input: impl Read + Send + 'a) -> io::Result<Self> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        let input = BufReader::with_capacity(256 << 10, io::Cursor::new(magic.clone()).chain(input));
        let input: Box<dyn BufRead + Send> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input))),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(BufReader::new(zstd::Decoder::with_buffer(input)?))
            }
            _ => Box::new(input),
        };
        Ok(Self { input, global: Records::new(), global_size: 0, left: (0, 0), last_name: None })
    }

    /// Says where the archive went wrong.
    pub fn failure(&self, cause: &io::Error) -> Error {
        let problem = match cause.kind() {
            io::ErrorKind::UnexpectedEof if self.last_name.is_none() => "is no tar or is cut short".to_owned(),
            io::ErrorKind::UnexpectedEof => "is cut short".to_owned(),
            _ => format!("cannot be read ({})", escape(describe(cause))),
        };
        match &self.last_name {
            Some(name) => {
                Error::new(ErrorKind::Invalid, format!("the archive {problem}, in or after \"{:.200}\"", escape(name)))
            }
            None => Error::new(ErrorKind::Invalid, format!("the archive {problem}, at its start")).with_hint(
                "import reads tar, plain or compressed with gzip or zstd; pipe any other kind through its tool",
            ),
        }
    }

    /// `None` at the end, which has to be marked and to be followed by nothing but zeros.
    pub fn next(&mut self) -> Result<Option<Member>> {
        let Some((header, records)) = self.headers().map_err(|cause| self.failure(&cause))? else { return Ok(None) };
        let field = |key: &str| records.get(key.as_bytes()).filter(|value| !value.is_empty()).cloned();
        let name = field("GNU.sparse.name").or(field("path")).unwrap_or_else(|| header.path_bytes().into_owned());
        self.last_name = Some(name.clone());
        if let Some(problem) = unsupported(&header, &records) {
            return Err(refusal(&name, problem));
        }
        let member = member(name.clone(), &header, &records).ok_or_else(|| refusal(&name, "has a malformed header"))?;
        self.left = if let Kind::File(size) = member.kind { (size, padding(size)) } else { (0, 0) };
        Ok(Some(member))
    }

    /// The next plain header, with what the extended ones before it say.
    fn headers(&mut self) -> io::Result<Option<(Header, Records)>> {
        io::copy(self, &mut io::sink())?;
        self.exactly(self.left.1)?;
        let (mut records, mut size) = (Records::new(), 0u64);
        loop {
            let block = self.exactly(BLOCK)?;
            if size == 0 && block.iter().all(|byte| *byte == 0) {
                return self.check_end().map(|()| None);
            }
            let header = checked(&block).ok_or_else(|| io::Error::other("a header is not that of a tar entry"))?;
            let kind = header.entry_type().as_byte();
            if !matches!(kind, b'x' | b'g' | b'L' | b'K' | b'V') {
                let mut all = self.global.clone();
                all.extend(records);
                return Ok(Some((header, all)));
            }
            let length = if kind == b'V' { 0 } else { header.entry_size()? };
            let total = if matches!(kind, b'g' | b'V') { &mut self.global_size } else { &mut size };
            *total = total.saturating_add(length).saturating_add(BLOCK);
            if size > MAX_EXTENSIONS || self.global_size > MAX_GLOBAL {
                return Err(io::Error::other(
                    "its extended headers pass the limit of 16 MiB, or 64 KiB for global ones",
                ));
            }
            let mut bytes = self.exactly(length + padding(length))?;
            bytes.truncate(length as usize);
            let name = || bytes.split(|byte| *byte == 0).next().unwrap_or_default().to_vec();
            match kind {
                b'L' => drop(records.insert(b"path".to_vec(), name())),
                b'K' => drop(records.insert(b"linkpath".to_vec(), name())),
                _ => pax::parse(&bytes, if kind == b'x' { &mut records } else { &mut self.global })
                    .ok_or_else(|| io::Error::other("a PAX header is malformed"))?,
            }
        }
    }

    fn exactly(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.input.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Reading to the very end also makes a decompressor check its checksum.
    fn check_end(&mut self) -> io::Result<()> {
        let mut rest = self.exactly(BLOCK)?;
        while !rest.is_empty() {
            if rest.iter().any(|byte| *byte != 0) {
                return Err(io::Error::other("more data follows its end"));
            }
            rest.clear();
            self.input.by_ref().take(64 << 10).read_to_end(&mut rest)?;
        }
        Ok(())
    }
}

/// Gives the data of the last member.
impl Read for Archive<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (buffer.len() as u64).min(self.left.0) as usize;
        self.input.read_exact(&mut buffer[..wanted])?;
        self.left.0 -= wanted as u64;
        Ok(wanted)
    }
}

fn checked(block: &[u8]) -> Option<Header> {
    let (header, mut summed) = (Header::from_byte_slice(block), Header::from_byte_slice(block).clone());
    summed.set_cksum();
    (header.cksum().ok()? == summed.cksum().ok()?).then(|| header.clone())
}

fn unsupported(header: &Header, records: &Records) -> Option<&'static str> {
    let has = |start: &str| records.keys().any(|key| key.starts_with(start.as_bytes()));
    // GNU tar writes the mode's three entries as an ACL too.
    let is_extended =
        |key: &str| records.get(key.as_bytes()).is_some_and(|acl| acl.windows(5).any(|word| word == b"mask:"));
    let has_acl = is_extended("SCHILY.acl.access") || has("SCHILY.acl.ace");
    let has_default = records.get(&b"SCHILY.acl.default"[..]).is_some_and(|acl| !acl.is_empty());
    match header.entry_type().as_byte() {
        kind if kind == b'S' || has("GNU.sparse.") => Some("is a sparse entry; make the archive without --sparse"),
        _ if (has_acl && !has("SCHILY.xattr.system.posix_acl_access"))
            || (has_default && !has("SCHILY.xattr.system.posix_acl_default")) =>
        {
            Some("has an ACL only as text; unpack the archive and import the directory")
        }
        b'0'..=b'7' => None,
        _ => Some("is of a kind that cannot be imported, such as part of an incremental or multi-volume archive"),
    }
}

fn member(name: Vec<u8>, header: &Header, records: &Records) -> Option<Member> {
    let field = |key: &str| records.get(key.as_bytes()).map(Vec::as_slice).filter(|value| !value.is_empty());
    let number = |key, plain: io::Result<u64>| field(key).map_or(plain.ok(), pax::number);
    let target = || field("linkpath").map(<[u8]>::to_vec).or(header.link_name_bytes().map(Into::into));
    let device = || Some(rustix::fs::makedev(header.device_major().ok()??, header.device_minor().ok()??));
    let size = number("size", header.entry_size())?;
    let kind = match header.entry_type().as_byte() {
        b'0' | b'7' if !name.ends_with(b"/") => Kind::File(size),
        // Whether data follows any other kind is not agreed on.
        _ if size > 0 && !header.entry_type().is_dir() => return None,
        b'1' => Kind::Link(target()?),
        b'2' => Kind::Special(Node::Symlink(target().filter(|target| !target.contains(&0))?)),
        b'3' => Kind::Special(Node::CharDevice(device()?)),
        b'4' => Kind::Special(Node::BlockDevice(device()?)),
        b'6' => Kind::Special(Node::Fifo),
        _ => Kind::Dir,
    };
    // GNU tar writes a time before 1970 in two's complement.
    let plain_time = || Some(Time { seconds: header.mtime().ok()? as i64, nanos: 0 });
    let xattr = |(key, value): (&Vec<u8>, &Vec<u8>)| Some(Xattr { name: pax::xattr_name(key)?, value: value.clone() });
    let mut meta = Meta {
        mode: (header.mode().ok()? & 0o7777) as u16,
        uid: number("uid", header.uid())?.try_into().ok()?,
        gid: number("gid", header.gid())?.try_into().ok()?,
        mtime: field("mtime").map_or_else(plain_time, pax::time)?,
        xattrs: records.iter().filter_map(xattr).collect(),
    };
    meta.xattrs.sort();
    meta.xattrs.dedup_by(|later, earlier| later.name == earlier.name);
    let owner = [field("uname").or(header.username_bytes()), field("gname").or(header.groupname_bytes())]
        .map(|name| String::from_utf8_lossy(name.unwrap_or_default()).into_owned());
    Some(Member { name, meta, owner, kind })
}
