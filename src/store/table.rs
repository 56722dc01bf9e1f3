//! A segment as it is searched: pages of fixed-size rows, mapped from the cache.
//!
//! Each page has its own checksum, checked when it is first used. So a corrupt cache is noticed,
//! and opening a table costs the same at any size.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::cache::Draft;
use super::pack::{Base, Row};
use super::seal::{TAG, checksum};
use crate::format::{FileName, ObjectId, ObjectKind, codec};
use crate::os::File;

const PAGE: usize = 4096;
const ROW: usize = 86;
const ROWS_PER_PAGE: usize = (PAGE - TAG) / ROW;

/// A page of the cached table is not what was written.
pub(super) struct Corrupt;

/// The page that one search or scan has last read without the map.
#[derive(Default)]
pub(super) struct LastPage {
    number: usize,
    bytes: Vec<u8>,
}

pub(super) struct Table {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    key: [u8; 32],
    rows: usize,
    checked: Vec<AtomicBool>,
    /// Touching a mapped page maps its neighbours too, which only many searches pay back. So the first are plain reads.
    file: Option<File>,
    plain_reads: AtomicUsize,
    pub packs: Vec<FileName>,
}

impl Table {
    pub fn map(file: File, name: &FileName, rows: u64) -> Option<Self> {
        let map = file.map().ok()?;
        let _ = map.advise(memmap2::Advice::Random);
        Some(Self { file: Some(file), ..Self::over(Box::new(map), name.salt, usize::try_from(rows).ok()?)? })
    }

    fn over(bytes: Box<dyn AsRef<[u8]> + Send + Sync>, key: [u8; 32], rows: usize) -> Option<Self> {
        let pages = rows.div_ceil(ROWS_PER_PAGE);
        let (trailer, sum) = (*bytes).as_ref().get(pages.checked_mul(PAGE)?..)?.split_last_chunk::<TAG>()?;
        let packs = codec::decode(trailer, "").ok().filter(|_| checksum(&key, !(rows as u64), trailer) == *sum)?;
        let checked = (0..pages).map(|_| AtomicBool::new(false)).collect();
        Some(Self { bytes, key, rows, checked, file: None, plain_reads: (pages / 2).min(4096).into(), packs })
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    fn is_sound(&self, number: usize, page: &[u8]) -> bool {
        page.len() == PAGE && checksum(&self.key, number as u64, &page[..PAGE - TAG]) == page[PAGE - TAG..]
    }

    /// `may_read` is asked whether another page may be read without the map.
    fn raw<'a>(
        &'a self,
        position: usize,
        last: &'a mut LastPage,
        may_read: impl Fn() -> bool,
    ) -> Result<&'a [u8], Corrupt> {
        let (number, start) = (position / ROWS_PER_PAGE, position % ROWS_PER_PAGE * ROW);
        if last.number != number || last.bytes.is_empty() {
            let Some(file) = self.file.as_ref().filter(|_| may_read()) else {
                return Ok(&self.mapped_page(number)?[start..][..ROW]);
            };
            let (offset, mut bytes) = ((number * PAGE) as u64, Vec::new());
            if file.read_into(offset..offset + PAGE as u64, &mut bytes).is_err() || !self.is_sound(number, &bytes) {
                return Err(Corrupt);
            }
            *last = LastPage { number, bytes };
        }
        Ok(&last.bytes[start..][..ROW])
    }

    fn mapped_page(&self, number: usize) -> Result<&[u8], Corrupt> {
        let page = &(*self.bytes).as_ref()[number * PAGE..][..PAGE];
        if !self.checked[number].load(Ordering::Relaxed) {
            if !self.is_sound(number, page) {
                return Err(Corrupt);
            }
            self.checked[number].store(true, Ordering::Relaxed);
        }
        Ok(page)
    }

    /// For a scan, which would otherwise end with the whole table in memory.
    pub fn row(&self, position: usize, last: &mut LastPage) -> Result<Row, Corrupt> {
        Self::decode(self.raw(position, last, || true)?)
    }

    fn decode(raw: &[u8]) -> Result<Row, Corrupt> {
        let number = |at: usize| u32::from_le_bytes(array(&raw[64 + 4 * at..]));
        Ok(Row {
            id: ObjectId(array(raw)),
            pack: number(0),
            offset: number(1),
            length: number(2),
            start: number(3),
            size: number(4),
            kind: *ObjectKind::ALL.get(usize::from(raw[84])).ok_or(Corrupt)?,
            base: (raw[85] > 0).then(|| Base { id: ObjectId(array(&raw[32..])), depth: raw[85] }),
        })
    }

    /// Appends every row with this id to `found`.
    pub fn find(&self, id: &ObjectId, found: &mut Vec<Row>) -> Result<(), Corrupt> {
        let (wanted, last) = (id.prefix(), &mut LastPage::default());
        let spend =
            || self.plain_reads.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok();
        let (mut low, mut high) = (0, self.rows);
        let (mut low_key, mut high_key) = (0, u64::MAX);
        // Ids are hashes, so interpolation lands close. Halving bounds the work if they were chosen not to.
        let mut guesses = 0;
        while low < high {
            guesses += 1;
            let share = wanted.saturating_sub(low_key) as f64 / (high_key.saturating_sub(low_key) as f64 + 1.0);
            let step = if guesses <= 8 { ((high - low) as f64 * share) as usize } else { (high - low) / 2 };
            let middle = low + step.min(high - low - 1);
            let key = u64::from_be_bytes(array(self.raw(middle, last, spend)?));
            if key < wanted {
                (low, low_key) = (middle + 1, key);
            } else {
                (high, high_key) = (middle, key);
            }
        }
        for position in low..self.rows {
            let raw = self.raw(position, last, spend)?;
            match raw[..32].cmp(&id.0) {
                std::cmp::Ordering::Less => {}
                std::cmp::Ordering::Equal => found.push(Self::decode(raw)?),
                std::cmp::Ordering::Greater => break,
            }
        }
        Ok(())
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a row has room for each of its fields")
}

/// Takes sorted rows, and writes a table to the cache or, without a draft, to memory.
pub(super) struct TableBuilder {
    draft: Option<Draft>,
    key: [u8; 32],
    buffer: Vec<u8>,
    flushed: u64,
    rows: usize,
    failed: bool,
}

impl TableBuilder {
    pub fn new(draft: Option<Draft>, key: [u8; 32]) -> Self {
        Self { draft, key, buffer: Vec::new(), flushed: 0, rows: 0, failed: false }
    }

    pub fn push(&mut self, row: &Row) {
        self.buffer.extend(row.id.0);
        self.buffer.extend(row.base.map_or([0; 32], |base| base.id.0));
        for number in [row.pack, row.offset, row.length, row.start, row.size] {
            self.buffer.extend(number.to_le_bytes());
        }
        self.buffer.extend([row.kind as u8, row.depth()]);
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_PER_PAGE) {
            self.end_page();
        }
    }

    fn end_page(&mut self) {
        let start = self.buffer.len() - self.buffer.len() % PAGE;
        self.buffer.resize(start + PAGE - TAG, 0);
        let number = (self.rows - 1) / ROWS_PER_PAGE;
        self.buffer.extend(checksum(&self.key, number as u64, &self.buffer[start..]));
        if self.buffer.len() >= 16 * PAGE {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if let Some(draft) = &self.draft {
            self.failed |= draft.file().write_at(&self.buffer, self.flushed).is_err();
            self.flushed += self.buffer.len() as u64;
            self.buffer.clear();
        }
    }

    /// `None` if the cache would not take the table. In memory it cannot fail.
    pub fn finish(mut self, packs: &[FileName]) -> Option<Table> {
        if !self.rows.is_multiple_of(ROWS_PER_PAGE) {
            self.end_page();
        }
        let trailer = codec::encode(&packs);
        self.buffer.extend(&trailer);
        self.buffer.extend(checksum(&self.key, !(self.rows as u64), &trailer));
        self.flush();
        match self.draft {
            None => Table::over(Box::new(self.buffer), self.key, self.rows),
            Some(_) if self.failed => None,
            Some(draft) => Table::over(Box::new(draft.keep().ok()?.map().ok()?), self.key, self.rows),
        }
    }
}
