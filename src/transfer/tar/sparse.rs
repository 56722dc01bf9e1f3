//! The maps of sparse members, in GNU tar's four formats. The archive holds only a file's stretches of data,
//! one after another, and the map says where each belongs.
//!
//! A map is untrusted: one that becomes a [`Layout`] is in order, lies within its file, and accounts for every
//! byte that the member stores.

use std::io::{self, Read};
use std::ops::Range;

use tar::Header;

use super::block::{BLOCK, padding};
use super::fields;
use super::pax::{self, Records};

/// Bounds the memory that one map can ask for.
const MAX_STRETCHES: usize = 1 << 20;

/// No filesystem holds a larger file.
const MAX_SIZE: u64 = i64::MAX as u64;

/// The digits of the largest number, and a line feed.
const MAX_LINE: usize = 21;

/// In the old format, an entry of the map is an offset and a length, of this many bytes each.
const OLD_FIELD: usize = 12;
/// The entries in the header, and in each block that continues it. The byte after them says whether more follow.
const OLD_HEADER_ENTRIES: Range<usize> = 386..482;
const OLD_BLOCK_ENTRIES: Range<usize> = 0..504;
const OLD_REAL_SIZE: Range<usize> = 483..495;

/// Where a file has data. The rest of it is holes.
pub(super) struct Layout {
    pub size: u64,
    /// In order. None is empty, and no two touch.
    pub stretches: Vec<Range<u64>>,
}

pub(super) enum MapError {
    Read(io::Error),
    /// What is wrong with the map.
    Invalid(&'static str),
}

const MALFORMED: MapError = MapError::Invalid("it is malformed");

impl Layout {
    /// A file without holes.
    pub fn dense(size: u64) -> Self {
        let mut stretches = Vec::new();
        if size > 0 {
            stretches.push(0..size);
        }
        Self { size, stretches }
    }

    /// The layout of a member that stores `stored` bytes. A map that follows the header is read from `input`,
    /// which is left at the member's data.
    pub fn read(header: &Header, records: &Records, stored: u64, input: &mut dyn Read) -> Result<Self, MapError> {
        if header.entry_type().is_gnu_sparse() {
            return old_map(header, input)?.finish(stored);
        }
        if !records.keys().any(|key| key.starts_with(b"GNU.sparse.")) {
            return Ok(Self::dense(stored));
        }
        let size = pax::get(records, "GNU.sparse.realsize").or(pax::get(records, "GNU.sparse.size"));
        let mut map = SparseMap::new(size.and_then(pax::number))?;
        match (version_number(records, "GNU.sparse.major"), version_number(records, "GNU.sparse.minor")) {
            (Some(0), _) => {
                map.read_records(records)?;
                map.finish(stored)
            }
            (Some(1), Some(0)) => {
                let mut data = input.take(stored);
                map.read_lines(&mut data)?;
                map.finish(data.limit())
            }
            _ => Err(MapError::Invalid("its format is none of 0.0, 0.1 and 1.0")),
        }
    }

    /// How many bytes of the file the archive holds.
    pub fn stored(&self) -> u64 {
        self.stretches.iter().map(|stretch| stretch.end - stretch.start).sum()
    }

    /// The stretches that end after `offset`.
    pub fn after(&self, offset: u64) -> &[Range<u64>] {
        &self.stretches[self.stretches.partition_point(|stretch| stretch.end <= offset)..]
    }
}

/// A missing number is 0, and a malformed one is `None`.
fn version_number(records: &Records, key: &str) -> Option<u64> {
    match pax::get(records, key) {
        Some(text) => pax::number(text),
        None => Some(0),
    }
}

/// A map while it is read.
struct SparseMap {
    layout: Layout,
    entries: usize,
    /// Where the last entry ended.
    end: u64,
}

impl SparseMap {
    fn new(size: Option<u64>) -> Result<Self, MapError> {
        let Some(size @ ..=MAX_SIZE) = size else {
            return Err(MapError::Invalid("the file's size is missing or out of range"));
        };
        Ok(Self { layout: Layout { size, stretches: Vec::new() }, entries: 0, end: 0 })
    }

    /// Adds an entry of the map. `None` stands for a number that could not be read.
    fn push(&mut self, offset: Option<u64>, length: Option<u64>) -> Result<(), MapError> {
        let offset = offset.ok_or(MALFORMED)?;
        let length = length.ok_or(MALFORMED)?;
        self.entries += 1;
        if self.entries > MAX_STRETCHES {
            return Err(MapError::Invalid("it passes the limit of 1,048,576 stretches of data"));
        }
        let end = offset.checked_add(length).filter(|end| *end <= self.layout.size);
        let end = end.ok_or(MapError::Invalid("it has data beyond the end of the file"))?;
        // Archivers end a map with an empty entry, and some pad it with more.
        if length == 0 {
            return Ok(());
        }
        if offset < self.end {
            return Err(MapError::Invalid("its stretches overlap or are out of order"));
        }
        match self.layout.stretches.last_mut() {
            Some(last) if last.end == offset => last.end = end,
            _ => self.layout.stretches.push(offset..end),
        }
        self.end = end;
        Ok(())
    }

    fn finish(self, stored: u64) -> Result<Layout, MapError> {
        if self.layout.stored() != stored {
            return Err(MapError::Invalid("it does not add up to the data that the archive holds"));
        }
        Ok(self.layout)
    }

    /// Formats 0.0 and 0.1, which have the map in the PAX header.
    fn read_records(&mut self, records: &Records) -> Result<(), MapError> {
        if let Some(list) = pax::get(records, pax::SPARSE_MAP) {
            let mut numbers = list.split(|byte| *byte == b',');
            while let Some(offset) = numbers.next() {
                let length = numbers.next().ok_or(MALFORMED)?;
                self.push(pax::number(offset), pax::number(length))?;
            }
        }
        match pax::get(records, "GNU.sparse.numblocks") {
            Some(count) if pax::number(count) != Some(self.entries as u64) => Err(MALFORMED),
            _ => Ok(()),
        }
    }

    /// Format 1.0, in which the data starts with a count, offsets and lengths, each on a line, padded to a block.
    fn read_lines(&mut self, data: &mut io::Take<&mut dyn Read>) -> Result<(), MapError> {
        let stored = data.limit();
        let count = read_number_line(data)?.ok_or(MALFORMED)?;
        for _ in 0..count {
            let offset = read_number_line(data)?;
            let length = read_number_line(data)?;
            self.push(offset, length)?;
        }
        for _ in 0..padding(stored - data.limit()) {
            read_byte(data)?;
        }
        Ok(())
    }
}

fn read_byte(data: &mut io::Take<&mut dyn Read>) -> Result<u8, MapError> {
    if data.limit() == 0 {
        return Err(MapError::Invalid("it is longer than its member"));
    }
    let mut byte = [0];
    data.read_exact(&mut byte).map_err(MapError::Read)?;
    Ok(byte[0])
}

/// `None` if the line holds no number.
fn read_number_line(data: &mut io::Take<&mut dyn Read>) -> Result<Option<u64>, MapError> {
    let mut text = Vec::new();
    while text.len() < MAX_LINE {
        match read_byte(data)? {
            b'\n' => return Ok(pax::number(&text)),
            other => text.push(other),
        }
    }
    Ok(None)
}

/// The old GNU format, whose map starts in the header and goes on in blocks that the member's size does not count.
fn old_map(header: &Header, input: &mut dyn Read) -> Result<SparseMap, MapError> {
    let mut map = SparseMap::new(fields::read(header, OLD_REAL_SIZE))?;
    let mut block: [u8; BLOCK as usize] = *header.as_bytes();
    let mut entries = OLD_HEADER_ENTRIES;
    loop {
        for entry in block[entries.clone()].chunks(2 * OLD_FIELD) {
            if entry.iter().all(|byte| *byte == 0) {
                break;
            }
            let (offset, length) = entry.split_at(OLD_FIELD);
            map.push(fields::number(offset), fields::number(length))?;
        }
        if block[entries.end] == 0 {
            return Ok(map);
        }
        input.read_exact(&mut block).map_err(MapError::Read)?;
        entries = OLD_BLOCK_ENTRIES;
    }
}
