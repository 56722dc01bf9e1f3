//! Reading the pages and records of SQLite's file format. Any bytes may come, and none makes it panic.

use std::borrow::Cow;
use std::ops::Range;

use crate::root::{decode_page_size, is_database_header};

/// An overflow page starts with the number of the next one.
pub(super) const LINK_SIZE: usize = 4;

/// SQLite refuses a database whose pages have fewer usable bytes.
const MIN_USABLE: usize = 480;

const INDEX_INTERIOR: u8 = 2;
const TABLE_INTERIOR: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Encoding {
    Utf8,
    Utf16Little,
    Utf16Big,
}

/// What the header says of all pages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Layout {
    pub page_size: usize,
    /// The bytes of a page that are not reserved for extensions.
    pub usable: usize,
    pub encoding: Encoding,
}

impl Layout {
    pub fn of(header: &[u8]) -> Option<Self> {
        if !is_database_header(header) {
            return None;
        }
        let page_size = decode_page_size(two_bytes(header, 16)? as u16) as usize;
        let usable = page_size - usize::from(*header.get(20)?);
        let encoding = match four_bytes(header, 56)? {
            2 => Encoding::Utf16Little,
            3 => Encoding::Utf16Big,
            _ => Encoding::Utf8,
        };
        if usable < MIN_USABLE { None } else { Some(Self { page_size, usable, encoding }) }
    }

    pub fn to_utf8<'a>(self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let unit_of = match self.encoding {
            Encoding::Utf8 => return Cow::Borrowed(text),
            Encoding::Utf16Little => u16::from_le_bytes,
            Encoding::Utf16Big => u16::from_be_bytes,
        };
        let units: Vec<u16> = text.as_chunks().0.iter().map(|pair| unit_of(*pair)).collect();
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    }

    /// How many bytes of a payload stay on its page, by the formula of the file format.
    fn local_size(self, payload: usize, is_table: bool) -> usize {
        let most = if is_table { self.usable - 35 } else { (self.usable - 12) * 64 / 255 - 23 };
        if payload <= most {
            return payload;
        }
        let least = (self.usable - 12) * 32 / 255 - 23;
        let filling_the_last_page = least + (payload - least) % (self.usable - LINK_SIZE);
        if filling_the_last_page <= most { filling_the_last_page } else { least }
    }
}

/// A row's record, as far as its page has it.
pub(super) struct Payload {
    pub rowid: Option<i64>,
    pub size: usize,
    /// Where its first bytes are in the page.
    pub local: Range<usize>,
    /// The page with its next bytes.
    pub overflow: Option<u32>,
}

/// A page of a b-tree.
pub(super) struct TreePage {
    pub children: Vec<u32>,
    pub payloads: Vec<Payload>,
}

impl TreePage {
    /// `start` is where the page's own header is. `None` if it is no well-formed page of a b-tree.
    pub fn parse(page: &[u8], start: usize, layout: Layout) -> Option<Self> {
        let page = page.get(..layout.usable)?;
        let kind = *page.get(start)?;
        let is_interior = match kind {
            INDEX_INTERIOR | TABLE_INTERIOR => true,
            INDEX_LEAF | TABLE_LEAF => false,
            _ => return None,
        };
        let pointers = start + if is_interior { 12 } else { 8 };
        let cells = two_bytes(page, start + 3)?;
        let mut children = Vec::new();
        let mut payloads = Vec::with_capacity(cells);
        for cell in 0..cells {
            let mut at = two_bytes(page, pointers + 2 * cell)?;
            if is_interior {
                children.push(four_bytes(page, at)?);
                at += LINK_SIZE;
            }
            if kind == TABLE_INTERIOR {
                continue;
            }
            let size = varint(page, &mut at)?.min(u32::MAX.into()) as usize;
            let rowid = if kind == TABLE_LEAF { Some(varint(page, &mut at)? as i64) } else { None };
            let local = at..at + layout.local_size(size, kind == TABLE_LEAF);
            page.get(local.clone())?;
            let overflow = if local.len() < size { Some(four_bytes(page, local.end)?) } else { None };
            payloads.push(Payload { rowid, size, local, overflow });
        }
        if is_interior {
            children.push(four_bytes(page, start + 8)?);
        }
        Some(Self { children, payloads })
    }
}

/// The number of the next overflow page, if this can be one. No page of a b-tree starts with so small a byte, and no
/// overflow page with a larger one, in a database of fewer than 33 million pages.
pub(super) fn overflow_link(page: &[u8]) -> Option<u32> {
    four_bytes(page, 0).filter(|_| page[0] < INDEX_INTERIOR)
}

pub(super) enum Value<'a> {
    Integer(&'a [u8]),
    Text(&'a [u8]),
    Blob(&'a [u8]),
    Other,
}

/// The values of a record; `None` if it is malformed.
pub(super) fn values(record: &[u8]) -> Option<Vec<Value<'_>>> {
    let mut at = 0;
    let header_size = usize::try_from(varint(record, &mut at)?).ok()?;
    let (header, mut body) = record.split_at_checked(header_size)?;
    let mut values = Vec::new();
    while at < header.len() {
        let serial_type = usize::try_from(varint(header, &mut at)?).ok()?;
        let size = match serial_type {
            0..=4 => serial_type,
            5 => 6,
            6 | 7 => 8,
            8..=11 => 0,
            _ => (serial_type - 12) / 2,
        };
        let (bytes, rest) = body.split_at_checked(size)?;
        body = rest;
        values.push(match serial_type {
            1..=6 => Value::Integer(bytes),
            12.. if serial_type % 2 == 0 => Value::Blob(bytes),
            12.. => Value::Text(bytes),
            _ => Value::Other,
        });
    }
    Some(values)
}

fn two_bytes(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

pub(super) fn four_bytes(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Seven bits from each of up to eight bytes, and all of a ninth.
fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0_u64;
    for _ in 0..8 {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    let byte = *bytes.get(*at)?;
    *at += 1;
    Some(value << 8 | u64::from(byte))
}
