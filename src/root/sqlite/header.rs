//! Recognising SQLite's files by their size and first bytes.

use std::io;

use crate::os::File;

pub(crate) const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";
pub(super) const ROLLBACK_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

/// A fourth byte follows, which gives the byte order of the checksums.
pub(super) const WAL_MAGIC: [u8; 3] = [0x37, 0x7f, 0x06];

/// The length of a database's header. Those of its journals are shorter.
pub(crate) const DATABASE_HEADER_SIZE: usize = 100;

/// Every page size is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

pub(crate) fn is_whole_pages(size: u64) -> bool {
    size > 0 && size.is_multiple_of(SMALLEST_PAGE)
}

/// Whether a file starts with SQLite's magic string, a possible page size and the three bytes that never vary.
pub(crate) fn is_database_header(start: &[u8]) -> bool {
    let Some([high, low, _, _, _, 64, 32, 32, ..]) = start.strip_prefix(SQLITE_MAGIC) else { return false };
    let page_size = decode_page_size(u16::from_be_bytes([*high, *low]));
    page_size.is_power_of_two() && page_size >= SMALLEST_PAGE
}

/// The largest page size does not fit in 16 bits, so SQLite writes it as 1.
pub(crate) fn decode_page_size(field: u16) -> u64 {
    if field == 1 { 1 << 16 } else { field.into() }
}

pub(super) fn header_of(file: &File) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    file.read_into(0..DATABASE_HEADER_SIZE as u64, &mut header)?;
    Ok(header)
}
