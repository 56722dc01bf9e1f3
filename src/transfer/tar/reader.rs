//! Reading ustar, GNU and PAX archives from front to back. What cannot be read exactly is refused by name.
//!
//! The `tar` crate decodes the plain header's names. Its own reader splits PAX values at line feeds, and
//! takes a long name of any size into memory.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use tar::Header;

use super::decompress::Decompressor;
use super::pax::{self, Records};
use super::sparse::{Layout, MapError};
use super::{BLOCK, fields, padding};
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::text::escape;
use crate::format::{Time, Xattr};
use crate::snapshot::{Meta, Node};

/// The most that the extended headers of one entry may take, and that all global ones may.
const MAX_EXTENSIONS: u64 = 16 << 20;
const MAX_GLOBAL: u64 = 64 << 10;

/// How much is read from the input at a time.
const BUFFER: usize = 256 << 10;

pub(super) struct Member {
    /// As the archive spells it.
    pub name: Vec<u8>,
    pub meta: Meta,
    /// The names of its user and its group, which may be empty.
    pub owner: [String; 2],
    pub kind: Kind,
}

pub(super) enum Kind {
    /// Its stretches of data can be read from the archive.
    File(Layout),
    Dir,
    /// Another name for an earlier member.
    Link(Vec<u8>),
    Special(Node),
}

pub(super) struct Archive<'a> {
    input: Box<dyn Read + Send + 'a>,
    global: Records,
    global_size: u64,
    /// What is left of the last member.
    data_left: u64,
    padding_left: u64,
    last_name: Option<Vec<u8>>,
    lacks_end_mark: bool,
}

pub(super) fn refusal(name: &[u8], problem: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("\"{:.200}\" in the archive {problem}", escape(name)))
}

impl<'a> Archive<'a> {
    /// Takes an archive that is plain, or compressed with gzip or zstd.
    pub fn open(mut input: impl Read + Send + 'a) -> io::Result<Self> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic)?;
        let input = BufReader::with_capacity(BUFFER, io::Cursor::new(magic.clone()).chain(input));
        let input: Box<dyn BufRead + Send> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(Decompressor::gzip(input))),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(BufReader::new(Decompressor::zstd(input)?))
            }
            _ => Box::new(input),
        };
        Ok(Self {
            input,
            global: Records::new(),
            global_size: 0,
            data_left: 0,
            padding_left: 0,
            last_name: None,
            lacks_end_mark: false,
        })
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

    /// `None` at the end, after which nothing but zeros may follow. See also [`Self::unmarked_end`].
    pub fn next(&mut self) -> Result<Option<Member>> {
        let Some((header, records)) = self.headers().map_err(|cause| self.failure(&cause))? else { return Ok(None) };
        let name = pax::get(&records, "GNU.sparse.name").or(pax::get(&records, "path"));
        let name = name.map_or_else(|| header.path_bytes().into_owned(), <[u8]>::to_vec);
        self.last_name = Some(name.clone());
        if let Some(problem) = unsupported(&header, &records) {
            return Err(refusal(&name, problem));
        }
        let malformed = || refusal(&name, "has a malformed header");
        let stored = number(&header, fields::SIZE, &records, "size").ok_or_else(malformed)?;
        let kind = if matches!(header.entry_type().as_byte(), b'0' | b'7' | b'S') && !name.ends_with(b"/") {
            let layout = Layout::read(&header, &records, stored, &mut self.input).map_err(|error| match error {
                MapError::Read(cause) => self.failure(&cause),
                MapError::Invalid(why) => refusal(&name, &format!("has a sparse map that cannot be used: {why}")),
            })?;
            Kind::File(layout)
        } else {
            kind_without_data(&header, &records, stored).ok_or_else(malformed)?
        };
        self.data_left = if let Kind::File(layout) = &kind { layout.stored() } else { 0 };
        self.padding_left = padding(self.data_left);
        let meta = meta(&header, &records).ok_or_else(malformed)?;
        Ok(Some(Member { name, meta, owner: owner(&header, &records), kind }))
    }

    /// The last member's name, if the archive ended after it without the two blocks of zeros that mark an end.
    pub fn unmarked_end(&self) -> Option<&[u8]> {
        self.last_name.as_deref().filter(|_| self.lacks_end_mark)
    }

    /// The next plain header, with what the extended ones before it say.
    fn headers(&mut self) -> io::Result<Option<(Header, Records)>> {
        io::copy(self, &mut io::sink())?;
        self.exactly(self.padding_left)?;
        let mut records = Records::new();
        let mut size = 0u64;
        loop {
            let block = self.at_most(BLOCK)?;
            if size == 0 && block.iter().all(|byte| *byte == 0) {
                return self.read_end(block.len() as u64).map(|()| None);
            }
            if block.len() < BLOCK as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let not_a_header = || io::Error::other("a header is not that of a tar entry");
            let header = fields::checked(&block).ok_or_else(not_a_header)?;
            let kind = header.entry_type().as_byte();
            if !matches!(kind, b'x' | b'g' | b'L' | b'K' | b'V') {
                let mut all = self.global.clone();
                all.extend(records);
                return Ok(Some((header, all)));
            }
            let length = if kind == b'V' { 0 } else { fields::read(&header, fields::SIZE).ok_or_else(not_a_header)? };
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

    /// Fewer bytes only where the input ends in good order. A compressed stream that is cut short is an error.
    fn at_most(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length as usize);
        self.input.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Reads what follows the first `zeros` bytes of the end. That also makes a decompressor check its checksum.
    fn read_end(&mut self, mut zeros: u64) -> io::Result<()> {
        loop {
            let rest = self.at_most(BUFFER as u64)?;
            if rest.is_empty() {
                break;
            }
            if rest.iter().any(|byte| *byte != 0) {
                return Err(io::Error::other("more data follows its end"));
            }
            zeros += rest.len() as u64;
        }
        self.lacks_end_mark = zeros < 2 * BLOCK;
        if self.lacks_end_mark && self.last_name.is_none() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}

/// Gives the data of the last member.
impl Read for Archive<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (buffer.len() as u64).min(self.data_left) as usize;
        self.input.read_exact(&mut buffer[..wanted])?;
        self.data_left -= wanted as u64;
        Ok(wanted)
    }
}

fn unsupported(header: &Header, records: &Records) -> Option<&'static str> {
    let has = |start: &str| records.keys().any(|key| key.starts_with(start.as_bytes()));
    // GNU tar writes the mode's three entries as an ACL too.
    let is_extended =
        |key: &str| records.get(key.as_bytes()).is_some_and(|acl| acl.windows(5).any(|word| word == b"mask:"));
    let has_acl = is_extended("SCHILY.acl.access") || has("SCHILY.acl.ace");
    let has_default = records.get(&b"SCHILY.acl.default"[..]).is_some_and(|acl| !acl.is_empty());
    match header.entry_type().as_byte() {
        _ if (has_acl && !has("SCHILY.xattr.system.posix_acl_access"))
            || (has_default && !has("SCHILY.xattr.system.posix_acl_default")) =>
        {
            Some("has an ACL only as text; unpack the archive and import the directory")
        }
        b'0'..=b'7' | b'S' => None,
        _ => Some("is of a kind that cannot be imported, such as part of an incremental or multi-volume archive"),
    }
}

/// A field of the plain header, unless a record takes its place.
fn number(header: &Header, field: Range<usize>, records: &Records, key: &str) -> Option<u64> {
    pax::get(records, key).map_or_else(|| fields::read(header, field), pax::number)
}

/// The kind of a member that is no regular file.
fn kind_without_data(header: &Header, records: &Records, stored: u64) -> Option<Kind> {
    let target = || pax::get(records, "linkpath").map(<[u8]>::to_vec).or(header.link_name_bytes().map(Into::into));
    let device = || {
        let major = fields::read(header, fields::DEVICE_MAJOR)?;
        Some(rustix::fs::makedev(major, fields::read(header, fields::DEVICE_MINOR)?))
    };
    Some(match header.entry_type().as_byte() {
        b'5' => Kind::Dir,
        // Whether data follows any other kind is not agreed on.
        _ if stored > 0 => return None,
        b'1' => Kind::Link(target()?),
        b'2' => Kind::Special(Node::Symlink(target().filter(|target| !target.contains(&0))?)),
        b'3' => Kind::Special(Node::CharDevice(device()?)),
        b'4' => Kind::Special(Node::BlockDevice(device()?)),
        b'6' => Kind::Special(Node::Fifo),
        _ => Kind::Dir,
    })
}

fn meta(header: &Header, records: &Records) -> Option<Meta> {
    let plain_time = || Some(Time { seconds: fields::read(header, fields::MTIME)?, nanos: 0 });
    let xattr =
        |(key, value): (&Vec<u8>, &Vec<u8>)| Some(Xattr { name: pax::xattr_name(key, records)?, value: value.clone() });
    let mut xattrs: Vec<Xattr> = records.iter().filter_map(xattr).collect();
    xattrs.sort();
    xattrs.dedup_by(|later, earlier| later.name == earlier.name);
    Some(Meta {
        mode: (fields::read::<u32>(header, fields::MODE)? & 0o7777) as u16,
        uid: number(header, fields::UID, records, "uid")?.try_into().ok()?,
        gid: number(header, fields::GID, records, "gid")?.try_into().ok()?,
        mtime: pax::get(records, "mtime").map_or_else(plain_time, pax::time)?,
        xattrs,
    })
}

fn owner(header: &Header, records: &Records) -> [String; 2] {
    let user = pax::get(records, "uname").or(header.username_bytes());
    let group = pax::get(records, "gname").or(header.groupname_bytes());
    [user, group].map(|name| String::from_utf8_lossy(name.unwrap_or_default()).into_owned())
}
