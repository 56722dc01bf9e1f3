//! An index segment in the store: the names of some packs, then their rows, sorted, in sealed frames.

use std::sync::{Arc, OnceLock};

use super::Store;
use super::compress::{self, Compression};
use super::pack::Row;
use super::state::SegmentInfo;
use super::table::{Corrupt, Table, TableBuilder};
use crate::backend::Creation;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::{FileName, Folder};

const ROWS_PER_FRAME: usize = 4096;

/// How much of a segment one request asks for.
const READ_STEP: u64 = 4 << 20;

/// A searchable segment, which fetches itself again should the cached copy prove corrupt.
pub(super) struct Segment {
    pub origin: Option<(FileName, SegmentInfo)>,
    table: Table,
    refetched: OnceLock<Result<Table>>,
}

impl Segment {
    /// A segment that exists only in memory.
    pub fn of(mut rows: Vec<Row>, packs: &[FileName]) -> Result<Self> {
        rows.sort_unstable();
        let mut builder = TableBuilder::new(None, [0; 32]);
        rows.iter().for_each(|row| builder.push(row));
        Ok(Self { origin: None, table: builder.finish(packs).ok_or_else(unusable)?, refetched: OnceLock::new() })
    }

    pub fn packs(&self) -> &[FileName] {
        &self.table.packs
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn search<T>(&self, store: &Store, mut search: impl FnMut(&Table) -> Result<T, Corrupt>) -> Result<T> {
        if self.refetched.get().is_none()
            && let Ok(found) = search(&self.table)
        {
            return Ok(found);
        }
        let refetch = || {
            let (name, info) = self.origin.as_ref().ok_or_else(unusable)?;
            store.0.cache.remove(&Folder::Index.path(name));
            lock(&store.0.segments).remove(name);
            store.fetch_table(name, info)
        };
        search(self.refetched.get_or_init(refetch).as_ref().map_err(Error::clone)?).map_err(|Corrupt| unusable())
    }
}

fn unusable() -> Error {
    Error::new(crate::ErrorKind::Io, "the local copy of the index keeps going wrong")
        .with_hint("delete snapkeep's cache directory")
}

impl Store {
    /// Opens a segment from the cache, fetching it first if need be.
    pub(super) fn segment(&self, name: &FileName, info: &SegmentInfo) -> Result<Arc<Segment>> {
        if let Some(open) = lock(&self.0.segments).get(name) {
            return Ok(open.clone());
        }
        let cached = self.0.cache.open(&Folder::Index.path(name)).and_then(|file| Table::map(file, name, info.rows));
        let table = cached.map_or_else(|| self.fetch_table(name, info), Ok)?;
        let segment = Arc::new(Segment { origin: Some((*name, *info)), table, refetched: OnceLock::new() });
        lock(&self.0.segments).insert(*name, segment.clone());
        Ok(segment)
    }

    fn fetch_table(&self, name: &FileName, info: &SegmentInfo) -> Result<Table> {
        for draft in [self.0.cache.draft(&Folder::Index.path(name)).ok(), None] {
            let mut builder = TableBuilder::new(draft, name.salt);
            let packs = self.read_segment(name, info, |row| builder.push(row))?;
            if let Some(table) = builder.finish(&packs) {
                return Ok(table);
            }
        }
        Err(unusable())
    }

    /// Reads and checks a segment in the store itself, giving each row to `each`. Returns its packs.
    pub fn read_segment(
        &self,
        name: &FileName,
        info: &SegmentInfo,
        mut each: impl FnMut(&Row),
    ) -> Result<Vec<FileName>> {
        let path = Folder::Index.path(name);
        let damaged = || Error::damaged(format!("{path} is damaged"));
        let seal = self.seal_for(Folder::Index, name);
        let (mut buffer, mut used, mut offset) = (Vec::new(), 0, 0u64);
        let mut take = |length: usize| -> Result<(u64, Vec<u8>)> {
            if buffer.len() - used < length {
                let end = offset.saturating_add(READ_STEP.max(length as u64)).min(info.size);
                (buffer, used) = (self.backend().read(&path, offset..end)?, 0);
            }
            let bytes = buffer.get(used..used + length).ok_or_else(damaged)?.to_vec();
            (used, offset) = (used + length, offset + length as u64);
            Ok((offset, bytes))
        };
        let mut next_frame = || -> Result<(u64, Vec<u8>)> {
            let (start, length) = take(4)?;
            let length = u32::from_le_bytes(length.try_into().map_err(|_| damaged())?) as usize;
            let (end, frame) = if length <= MAX_OBJECT { take(length)? } else { return Err(damaged()) };
            Ok((end, seal.open(start, frame).and_then(|inside| compress::unpack(inside, &[])).ok_or_else(damaged)?))
        };
        let (mut end, header) = next_frame()?;
        let packs: Vec<FileName> = codec::decode(&header, &path)?;
        let (mut count, mut last) = (0, None);
        while end < info.size {
            let rows;
            (end, rows) = next_frame()?;
            for row in codec::decode::<Vec<Row>>(&rows, &path)? {
                if !row.is_sane() || row.pack as usize >= packs.len() || last > Some(row.id) {
                    return Err(damaged());
                }
                (count, last) = (count + 1, Some(row.id));
                each(&row);
            }
        }
        if count == info.rows { Ok(packs) } else { Err(damaged()) }
    }

    /// Writes rows that are sorted by id as a durable segment, and caches it.
    pub(super) fn write_segment(
        &self,
        name: &FileName,
        packs: &[FileName],
        rows: impl Iterator<Item = Result<Row>>,
    ) -> Result<SegmentInfo> {
        let path = Folder::Index.path(name);
        let seal = self.seal_for(Folder::Index, name);
        let mut upload = self.backend().upload(&path)?;
        let mut table = self.0.cache.draft(&path).ok().map(|draft| TableBuilder::new(Some(draft), name.salt));
        let mut info = SegmentInfo { size: 0, rows: 0 };
        let mut write_frame = |plain: Vec<u8>| {
            let mut frame = Compression::Fast.packed(plain);
            seal.seal(info.size + 4, &mut frame);
            info.size += 4 + frame.len() as u64;
            upload.write(&[&(frame.len() as u32).to_le_bytes()[..], &frame].concat())
        };
        write_frame(codec::encode(&packs))?;
        let mut rows = rows.peekable();
        while rows.peek().is_some() {
            let batch: Vec<Row> = rows.by_ref().take(ROWS_PER_FRAME).collect::<Result<_>>()?;
            table.iter_mut().for_each(|table| batch.iter().for_each(|row| table.push(row)));
            info.rows += batch.len() as u64;
            write_frame(codec::encode(&batch))?;
        }
        // The name is random, so only an earlier try of this upload can have taken it.
        let _: Creation = upload.finish()?;
        table.and_then(|table| table.finish(packs));
        Ok(info)
    }
}
