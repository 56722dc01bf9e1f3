//! Reading ustar, GNU and PAX archives from front to back. What cannot be read exactly is refused by name.
//!
//! The `tar` crate decodes the plain header's names. Its own reader splits PAX values at line feeds, and
//! takes a long name of any size into memory.

use std::io::{self, Read};

use tar::Header;

use super::block::{BLOCK, END_MARK_SIZE, padding};
use super::decompress::{BUFFER_SIZE, decompressed};
use super::fields::{self, type_flag};
use super::member::{MemberHeaders, MemberKind, TarMember, quoted, refusal};
use super::pax::{self, Records};
use super::sparse::{Layout, MapError};
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::text::escape;

/// The most that the extended headers of one member may take, since they are held in memory.
const MAX_EXTENDED_SIZE: u64 = 16 << 20;

/// The most that all global headers may take. It is small because they are copied for every member.
const MAX_GLOBAL_SIZE: u64 = 64 << 10;

pub(super) struct Archive<'a> {
    input: Box<dyn Read + Send + 'a>,
    /// What holds for all later members.
    global: ExtendedHeaders,
    /// What is left of the last member.
    data_left: u64,
    padding_left: u64,
    last_name: Option<Vec<u8>>,
    lacks_end_mark: bool,
}

/// What some extended headers say, and how much of the archive they took.
#[derive(Default)]
struct ExtendedHeaders {
    records: Records,
    size: u64,
}

impl<'a> Archive<'a> {
    /// Takes an archive that is plain, or compressed with gzip or zstd.
    pub fn open(input: impl Read + Send + 'a) -> io::Result<Self> {
        Ok(Self {
            input: decompressed(input)?,
            global: ExtendedHeaders::default(),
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
        let error = match &self.last_name {
            Some(name) => {
                Error::new(ErrorKind::Invalid, format!("the archive {problem}, in or after {}", quoted(name)))
            }
            None => Error::new(ErrorKind::Invalid, format!("the archive {problem}, at its start")).with_hint(
                "import reads tar, plain or compressed with gzip or zstd; pipe any other kind through its tool",
            ),
        };
        error.with_cause(cause)
    }

    /// `None` at the end, after which nothing but zeros may follow. See also [`Self::unmarked_end`].
    pub fn next(&mut self) -> Result<Option<TarMember>> {
        let Some(headers) = self.next_headers().map_err(|cause| self.failure(&cause))? else { return Ok(None) };
        let name = headers.name();
        self.last_name = Some(name.clone());
        if let Some(problem) = headers.unsupported() {
            return Err(refusal(&name, problem));
        }
        let malformed = || refusal(&name, "has a malformed header");
        let stored_size = headers.stored_size().ok_or_else(malformed)?;
        let kind = if headers.is_regular_file(&name) {
            MemberKind::File(self.read_layout(&name, &headers, stored_size)?)
        } else {
            headers.kind_without_data(stored_size).ok_or_else(malformed)?
        };
        self.data_left = if let MemberKind::File(layout) = &kind { layout.stored() } else { 0 };
        self.padding_left = padding(self.data_left);
        let meta = headers.meta().ok_or_else(malformed)?;
        Ok(Some(TarMember { name, meta, user: headers.user(), group: headers.group(), kind }))
    }

    fn read_layout(&mut self, name: &[u8], headers: &MemberHeaders, stored_size: u64) -> Result<Layout> {
        match Layout::read(&headers.plain, &headers.records, stored_size, &mut self.input) {
            Ok(layout) => Ok(layout),
            Err(MapError::Read(cause)) => Err(self.failure(&cause)),
            Err(MapError::Invalid(why)) => Err(refusal(name, &format!("has a sparse map that cannot be used: {why}"))),
        }
    }

    /// The last member's name, if the archive ended after it without the two blocks of zeros that mark an end.
    pub fn unmarked_end(&self) -> Option<&[u8]> {
        if self.lacks_end_mark { self.last_name.as_deref() } else { None }
    }

    /// Skips what is left of the last member, and reads the headers of the next.
    fn next_headers(&mut self) -> io::Result<Option<MemberHeaders>> {
        io::copy(self, &mut io::sink())?;
        self.input.read_exact(&mut [0; BLOCK as usize][..self.padding_left as usize])?;
        let mut own = ExtendedHeaders::default();
        loop {
            let block = self.read_at_most(BLOCK)?;
            // The archive may not end between a member's extended headers and its plain one.
            if own.size == 0 && block.iter().all(|byte| *byte == 0) {
                self.read_end(block.len() as u64)?;
                return Ok(None);
            }
            if block.len() < BLOCK as usize {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let header = fields::checked(&block).ok_or_else(not_a_header)?;
            match header.entry_type().as_byte() {
                type_flag::PAX_RECORDS => own.read_records(&header, MAX_EXTENDED_SIZE, &mut self.input)?,
                type_flag::PAX_GLOBAL_RECORDS => self.global.read_records(&header, MAX_GLOBAL_SIZE, &mut self.input)?,
                type_flag::GNU_LONG_NAME => own.read_long_name(&header, "path", &mut self.input)?,
                type_flag::GNU_LONG_LINK_TARGET => own.read_long_name(&header, "linkpath", &mut self.input)?,
                // A label says nothing that we keep. It is counted so that an endless run of labels ends.
                type_flag::GNU_VOLUME_LABEL => self.global.count(0, MAX_GLOBAL_SIZE)?,
                _ => {
                    let mut records = self.global.records.clone();
                    records.extend(own.records);
                    return Ok(Some(MemberHeaders { plain: header, records }));
                }
            }
        }
    }

    /// Fewer bytes only where the input ends in good order. A compressed stream that is cut short is an error.
    fn read_at_most(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length as usize);
        self.input.by_ref().take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads what follows the first `zeros` bytes of the end. That also makes a decompressor check its checksum.
    fn read_end(&mut self, mut zeros: u64) -> io::Result<()> {
        loop {
            let rest = self.read_at_most(BUFFER_SIZE as u64)?;
            if rest.is_empty() {
                break;
            }
            if rest.iter().any(|byte| *byte != 0) {
                return Err(io::Error::other("more data follows its end"));
            }
            zeros += rest.len() as u64;
        }
        self.lacks_end_mark = zeros < END_MARK_SIZE;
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

impl ExtendedHeaders {
    /// Counts one more header, which has `length` bytes of data.
    fn count(&mut self, length: u64, limit: u64) -> io::Result<()> {
        self.size = self.size.saturating_add(length).saturating_add(BLOCK);
        if self.size > limit {
            return Err(io::Error::other("its extended headers pass the limit of 16 MiB, or 64 KiB for global ones"));
        }
        Ok(())
    }

    fn read_data(&mut self, header: &Header, limit: u64, input: &mut dyn Read) -> io::Result<Vec<u8>> {
        let length = fields::read(header, fields::SIZE).ok_or_else(not_a_header)?;
        self.count(length, limit)?;
        let mut bytes = vec![0; (length + padding(length)) as usize];
        input.read_exact(&mut bytes)?;
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    fn read_records(&mut self, header: &Header, limit: u64, input: &mut dyn Read) -> io::Result<()> {
        let bytes = self.read_data(header, limit, input)?;
        pax::parse(&bytes, &mut self.records).ok_or_else(|| io::Error::other("a PAX header is malformed"))
    }

    /// A long name in GNU's format ends at a NUL. It is kept as the PAX record `key`, which means the same.
    fn read_long_name(&mut self, header: &Header, key: &str, input: &mut dyn Read) -> io::Result<()> {
        let mut name = self.read_data(header, MAX_EXTENDED_SIZE, input)?;
        if let Some(end) = name.iter().position(|byte| *byte == 0) {
            name.truncate(end);
        }
        self.records.insert(key.into(), name);
        Ok(())
    }
}

fn not_a_header() -> io::Error {
    io::Error::other("a header is not that of a tar entry")
}
