//! A segment as it is searched: pages of fixed-size rows, mapped from the cache, and then the list of packs.
//!
//! Each page has its own checksum, checked when it is first used. So a corrupt cache is noticed,
//! and opening a table costs the same at any size. Only the cache holds this layout, so it is not frozen.

use std::cmp;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::format::store::frame::{TAG, checksum};
use crate::format::store::{Base, Row};
use crate::format::{FileName, ObjectId, ObjectKind, codec};
use crate::os::File;
use crate::store::cache::PendingCacheFile;

/// The size of a page of memory, so that using one row touches one page.
const PAGE: usize = 4096;

// A row holds its id, its base's id or zeros, five little-endian numbers, its kind and its depth.
const ID_BYTES: usize = 32;
const BASE_AT: usize = ID_BYTES;
const NUMBERS_AT: usize = BASE_AT + ID_BYTES;
const KIND_AT: usize = NUMBERS_AT + 5 * size_of::<u32>();
const DEPTH_AT: usize = KIND_AT + 1;
const ROW: usize = DEPTH_AT + 1;

const ROWS_PER_PAGE: usize = (PAGE - TAG) / ROW;

/// How many pages searches read from the file, at most, before they use the map. Touching a mapped page maps its
/// neighbours too, which takes time and memory that only a great many searches pay back.
const MAX_FILE_READS: usize = 4096;

/// Ids are hashes, so interpolation finds one in a few steps. After this many, a search halves its range instead,
/// which bounds the work if the ids were chosen to be spread unevenly.
const INTERPOLATED_STEPS: u32 = 8;

/// How much a builder gathers for one write to the cache.
const WRITE_STEP: usize = 16 * PAGE;

/// A page of the cached table is not what was written.
pub(super) struct Corrupt;

/// The page that one search or scan has last read from the file.
#[derive(Default)]
pub(super) struct LastPage {
    number: usize,
    /// Empty until a page has been read.
    bytes: Vec<u8>,
}

/// What rows are read for, which decides whether their pages come from the file or from the map.
#[derive(Clone, Copy)]
enum ReadPattern {
    /// A scan always reads the file, or it would end with the whole table in memory.
    Scan,
    Search,
}

type TableBytes = Box<dyn AsRef<[u8]> + Send + Sync>;

pub(super) struct Table {
    bytes: TableBytes,
    /// The key of the checksums.
    key: [u8; 32],
    rows: usize,
    packs: Vec<FileName>,
    /// For each page of `bytes`, whether its checksum has been checked.
    checked: Vec<AtomicBool>,
    /// The file that `bytes` are mapped from, if it is still open.
    file: Option<File>,
    /// How many more pages searches may read from `file`.
    file_reads_left: AtomicUsize,
}

impl Table {
    /// Opens the cached table of the segment `name`. `None` if the file is not that table.
    pub fn map(file: File, name: &FileName, rows: u64) -> Option<Self> {
        let map = file.map().ok()?;
        let _ = map.advise(memmap2::Advice::Random);
        let table = Self::over(Box::new(map), name.salt, usize::try_from(rows).ok()?)?;
        Some(Self { file: Some(file), ..table })
    }

    fn over(bytes: TableBytes, key: [u8; 32], rows: usize) -> Option<Self> {
        let pages = rows.div_ceil(ROWS_PER_PAGE);
        let after_pages = (*bytes).as_ref().get(pages.checked_mul(PAGE)?..)?;
        let (trailer, sum) = after_pages.split_last_chunk::<TAG>()?;
        if trailer_checksum(&key, rows, trailer) != *sum {
            return None;
        }
        let packs = codec::decode(trailer, "").ok()?;
        let checked = (0..pages).map(|_| AtomicBool::new(false)).collect();
        let file_reads_left = AtomicUsize::new((pages / 2).min(MAX_FILE_READS));
        Some(Self { bytes, key, rows, packs, checked, file: None, file_reads_left })
    }

    pub fn row_count(&self) -> usize {
        self.rows
    }

    pub fn packs(&self) -> &[FileName] {
        &self.packs
    }

    /// One row of a scan through the table.
    pub fn row(&self, position: usize, last: &mut LastPage) -> Result<Row, Corrupt> {
        decode_row(self.raw_row(position, last, ReadPattern::Scan)?)
    }

    /// Appends every row with this id to `found`.
    pub fn find(&self, id: &ObjectId, found: &mut Vec<Row>) -> Result<(), Corrupt> {
        let mut last = LastPage::default();
        for position in self.first_at_or_after(id.prefix(), &mut last)?..self.rows {
            let raw = self.raw_row(position, &mut last, ReadPattern::Search)?;
            match raw[..ID_BYTES].cmp(&id.0) {
                cmp::Ordering::Less => {}
                cmp::Ordering::Equal => found.push(decode_row(raw)?),
                cmp::Ordering::Greater => break,
            }
        }
        Ok(())
    }

    /// The position of the first row whose id's prefix is not below `wanted`.
    fn first_at_or_after(&self, wanted: u64, last: &mut LastPage) -> Result<usize, Corrupt> {
        let mut positions = 0..self.rows;
        let mut prefixes = 0..u64::MAX;
        let mut steps = 0;
        while !positions.is_empty() {
            steps += 1;
            let distance = if steps <= INTERPOLATED_STEPS {
                let width = prefixes.end.saturating_sub(prefixes.start) as f64 + 1.0;
                let share = wanted.saturating_sub(prefixes.start) as f64 / width;
                (positions.len() as f64 * share) as usize
            } else {
                positions.len() / 2
            };
            let middle = positions.start + distance.min(positions.len() - 1);
            let prefix = u64::from_be_bytes(field(self.raw_row(middle, last, ReadPattern::Search)?, 0));
            if prefix < wanted {
                positions.start = middle + 1;
                prefixes.start = prefix;
            } else {
                positions.end = middle;
                prefixes.end = prefix;
            }
        }
        Ok(positions.start)
    }

    fn raw_row<'a>(
        &'a self,
        position: usize,
        last: &'a mut LastPage,
        purpose: ReadPattern,
    ) -> Result<&'a [u8], Corrupt> {
        let page = self.page(position / ROWS_PER_PAGE, last, purpose)?;
        let start = position % ROWS_PER_PAGE * ROW;
        Ok(&page[start..][..ROW])
    }

    fn page<'a>(&'a self, number: usize, last: &'a mut LastPage, purpose: ReadPattern) -> Result<&'a [u8], Corrupt> {
        if last.number == number && !last.bytes.is_empty() {
            return Ok(&last.bytes);
        }
        if let Some(file) = &self.file
            && self.claim_file_read(purpose)
        {
            *last = LastPage { number, bytes: self.read_page(file, number)? };
            return Ok(&last.bytes);
        }
        self.mapped_page(number)
    }

    /// Returns whether another page may be read from the file, and counts that read if it is a search's.
    fn claim_file_read(&self, purpose: ReadPattern) -> bool {
        match purpose {
            ReadPattern::Scan => true,
            ReadPattern::Search => self
                .file_reads_left
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
                .is_ok(),
        }
    }

    fn read_page(&self, file: &File, number: usize) -> Result<Vec<u8>, Corrupt> {
        let offset = (number * PAGE) as u64;
        let mut page = Vec::new();
        file.read_into(offset..offset + PAGE as u64, &mut page).map_err(|_| Corrupt)?;
        self.check_page(number, &page)?;
        Ok(page)
    }

    fn mapped_page(&self, number: usize) -> Result<&[u8], Corrupt> {
        let page = &(*self.bytes).as_ref()[number * PAGE..][..PAGE];
        if !self.checked[number].load(Ordering::Relaxed) {
            self.check_page(number, page)?;
            self.checked[number].store(true, Ordering::Relaxed);
        }
        Ok(page)
    }

    fn check_page(&self, number: usize, page: &[u8]) -> Result<(), Corrupt> {
        if page.len() != PAGE || checksum(&self.key, number as u64, &page[..PAGE - TAG]) != page[PAGE - TAG..] {
            return Err(Corrupt);
        }
        Ok(())
    }
}

/// The checksum of the list of packs. It covers the number of rows, inverted so that it is no page's number.
fn trailer_checksum(key: &[u8; 32], rows: usize, trailer: &[u8]) -> [u8; TAG] {
    checksum(key, !(rows as u64), trailer)
}

fn encode_row(row: &Row, to: &mut Vec<u8>) {
    to.extend(row.id.0);
    to.extend(row.base.map_or([0; ID_BYTES], |base| base.id.0));
    for number in [row.pack, row.offset, row.length, row.start, row.size] {
        to.extend(number.to_le_bytes());
    }
    to.extend([row.kind as u8, row.depth()]);
}

fn decode_row(raw: &[u8]) -> Result<Row, Corrupt> {
    let number = |nth: usize| u32::from_le_bytes(field(raw, NUMBERS_AT + nth * size_of::<u32>()));
    let base = match raw[DEPTH_AT] {
        0 => None,
        depth => Some(Base { id: ObjectId(field(raw, BASE_AT)), depth }),
    };
    Ok(Row {
        id: ObjectId(field(raw, 0)),
        pack: number(0),
        offset: number(1),
        length: number(2),
        start: number(3),
        size: number(4),
        kind: *ObjectKind::ALL.get(usize::from(raw[KIND_AT])).ok_or(Corrupt)?,
        base,
    })
}

fn field<const N: usize>(raw: &[u8], at: usize) -> [u8; N] {
    *raw[at..].first_chunk().expect("a row has room for each of its fields")
}

/// Takes sorted rows, and writes a table to the cache or to memory.
#[derive(Default)]
pub(super) struct TableBuilder {
    /// `None` if the table stays in memory.
    pending: Option<PendingCacheFile>,
    key: [u8; 32],
    /// What has not been written to the pending file yet. It starts at the start of a page.
    buffer: Vec<u8>,
    written: u64,
    write_failed: bool,
    rows: usize,
}

impl TableBuilder {
    pub fn in_memory() -> Self {
        Self::default()
    }

    /// The checksums are keyed with the segment's salt, so that another segment's table does not pass for this one.
    pub fn in_cache(pending: PendingCacheFile, name: &FileName) -> Self {
        Self { pending: Some(pending), key: name.salt, ..Self::default() }
    }

    pub fn push(&mut self, row: &Row) {
        encode_row(row, &mut self.buffer);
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
        if self.buffer.len() >= WRITE_STEP {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Some(pending) = &self.pending else { return };
        if pending.file().write_at(&self.buffer, self.written).is_err() {
            self.write_failed = true;
        }
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
    }

    /// `None` if the cache would not take the table. In memory it cannot fail.
    pub fn finish(mut self, packs: &[FileName]) -> Option<Table> {
        if !self.rows.is_multiple_of(ROWS_PER_PAGE) {
            self.end_page();
        }
        let trailer = codec::encode(&packs);
        self.buffer.extend(&trailer);
        self.buffer.extend(trailer_checksum(&self.key, self.rows, &trailer));
        self.flush();
        let bytes: TableBytes = match self.pending {
            None => Box::new(self.buffer),
            Some(_) if self.write_failed => return None,
            Some(pending) => Box::new(pending.keep().ok()?.map().ok()?),
        };
        Table::over(bytes, self.key, self.rows)
    }
}
