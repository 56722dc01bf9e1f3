//! The segments that a store has open. Each is searched through a table in the cache.
//!
//! A table that proves corrupt is fetched once more, so a bad cache never makes an object look absent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tracing::debug;

use super::file;
use super::table::{Corrupt, LastPage, Table, TableBuilder};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::store::{Row, SegmentInfo, State};
use crate::format::{FileName, Folder, ObjectId};
use crate::store::storage::Storage;

/// A segment that is ready to be searched.
pub(in crate::store) struct Segment {
    /// The file that it was read from; `None` if it exists only in memory.
    origin: Option<(FileName, SegmentInfo)>,
    table: Table,
    /// Takes the place of `table` once that has proved corrupt.
    refetched: OnceLock<Result<Table>>,
}

impl Segment {
    /// A segment that exists only in memory. The rows' packs are positions in `packs`.
    pub fn in_memory(mut rows: Vec<Row>, packs: &[FileName]) -> Result<Self> {
        rows.sort_unstable();
        let mut builder = TableBuilder::in_memory();
        for row in &rows {
            builder.push(row);
        }
        let table = builder.finish(packs).ok_or_else(unusable_cache)?;
        Ok(Self { origin: None, table, refetched: OnceLock::new() })
    }

    pub fn packs(&self) -> &[FileName] {
        self.table.packs()
    }

    pub fn row_count(&self) -> usize {
        self.table.row_count()
    }
}

/// Translates rows from one segment's list of packs to another list.
pub(super) struct PackMap(Vec<Option<u32>>);

impl PackMap {
    /// `position_of` gives a pack's position in the other list, if it is in that.
    pub fn new(segment: &Segment, position_of: impl Fn(&FileName) -> Option<usize>) -> Self {
        Self(segment.packs().iter().map(|pack| position_of(pack).map(|position| position as u32)).collect())
    }

    /// Returns whether the row's pack is in the other list. If it is not, the row is left as it was.
    pub fn translate(&self, row: &mut Row) -> bool {
        let Some(&Some(position)) = self.0.get(row.pack as usize) else { return false };
        row.pack = position;
        true
    }
}

pub(in crate::store) struct Segments {
    storage: Arc<Storage>,
    open: Mutex<HashMap<FileName, Arc<Segment>>>,
}

impl Segments {
    pub fn new(storage: Arc<Storage>) -> Self {
        Self { storage, open: Mutex::default() }
    }

    /// Opens a segment from the cache, fetching it first if need be.
    pub fn open(&self, name: &FileName, info: &SegmentInfo) -> Result<Arc<Segment>> {
        if let Some(segment) = lock(&self.open).get(name) {
            return Ok(segment.clone());
        }
        let cached = self.storage.cache.open(&Folder::Index.path(name));
        let table = match cached.and_then(|file| Table::map(file, name, info.rows)) {
            Some(table) => table,
            None => self.fetch(name, info)?,
        };
        let segment = Arc::new(Segment { origin: Some((*name, *info)), table, refetched: OnceLock::new() });
        lock(&self.open).insert(*name, segment.clone());
        Ok(segment)
    }

    /// Reads a segment from the store into the cache or, if the cache will not take it, into memory.
    fn fetch(&self, name: &FileName, info: &SegmentInfo) -> Result<Table> {
        debug!(segment = ?name, rows = info.rows, "fetching a segment of the index");
        if let Ok(pending) = self.storage.cache.begin_file(&Folder::Index.path(name))
            && let Some(table) = self.fetch_into(TableBuilder::in_cache(pending, name), name, info)?
        {
            return Ok(table);
        }
        debug!(segment = ?name, "the cache cannot be written, so the segment is kept in memory");
        self.fetch_into(TableBuilder::in_memory(), name, info)?.ok_or_else(unusable_cache)
    }

    fn fetch_into(&self, mut builder: TableBuilder, name: &FileName, info: &SegmentInfo) -> Result<Option<Table>> {
        let packs = file::read(&self.storage, name, info, |row| builder.push(row))?;
        Ok(builder.finish(&packs))
    }

    /// Reads a whole segment from the store itself, and fails if it is missing or damaged.
    pub fn check(&self, name: &FileName, info: &SegmentInfo) -> Result<()> {
        file::read(&self.storage, name, info, |_| {})?;
        Ok(())
    }

    /// Writes rows that are sorted by id as a durable segment.
    pub fn write(
        &self,
        name: &FileName,
        packs: &[FileName],
        rows: impl Iterator<Item = Result<Row>>,
    ) -> Result<SegmentInfo> {
        file::write(&self.storage, name, packs, rows)
    }

    /// Replaces the content of `found` by the segment's rows for `id`.
    pub(super) fn find(&self, segment: &Segment, id: &ObjectId, found: &mut Vec<Row>) -> Result<()> {
        self.with_table(segment, |table| {
            found.clear();
            table.find(id, found)
        })
    }

    /// A segment's rows in order, translated by `map`, and without those whose pack it drops.
    pub(super) fn rows<'a>(&'a self, segment: &'a Segment, map: &'a PackMap) -> impl Iterator<Item = Result<Row>> + 'a {
        let mut last_page = LastPage::default();
        let mut positions = 0..segment.row_count();
        std::iter::from_fn(move || {
            for position in positions.by_ref() {
                let mut row = match self.with_table(segment, |table| table.row(position, &mut last_page)) {
                    Ok(row) => row,
                    Err(error) => return Some(Err(error)),
                };
                if map.translate(&mut row) {
                    return Some(Ok(row));
                }
            }
            None
        })
    }

    /// Runs `read` on the segment's table and, if that proves corrupt, again on one that is fetched afresh.
    fn with_table<T>(&self, segment: &Segment, mut read: impl FnMut(&Table) -> Result<T, Corrupt>) -> Result<T> {
        if segment.refetched.get().is_none()
            && let Ok(found) = read(&segment.table)
        {
            return Ok(found);
        }
        match segment.refetched.get_or_init(|| self.refetch(segment)) {
            Ok(table) => read(table).map_err(|Corrupt| unusable_cache()),
            Err(error) => Err(error.clone()),
        }
    }

    fn refetch(&self, segment: &Segment) -> Result<Table> {
        let (name, info) = segment.origin.as_ref().ok_or_else(unusable_cache)?;
        debug!(segment = ?name, "the cached copy of a segment is corrupt");
        self.storage.cache.remove(&Folder::Index.path(name));
        lock(&self.open).remove(name);
        self.fetch(name, info)
    }

    /// Closes the segments that are not live in `state`. An index that uses one keeps it for as long as it lasts.
    pub fn close_all_but_live(&self, state: &State) {
        lock(&self.open).retain(|name, _| state.segments.contains_key(name));
    }

    /// Closes the segments that are not live in `state`, and drops their cached copies.
    pub fn prune_cache(&self, state: &State) {
        self.close_all_but_live(state);
        let is_live = |path: &str| Folder::Index.parse(path).is_some_and(|name| state.segments.contains_key(&name));
        self.storage.cache.prune(Folder::Index.name(), is_live);
    }
}

fn unusable_cache() -> Error {
    Error::new(ErrorKind::Io, "the local copy of the index keeps going wrong")
        .with_hint("delete snapkeep's cache directory")
}
