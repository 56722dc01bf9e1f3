//! Where objects lie in one state of the store, and whether they are present.
//!
//! An object is present if it lies in a live, undamaged pack and, if it is a delta of depth d,
//! its base is present at a depth below d. The log decides what is live: a segment only locates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;
use tracing::debug;

use super::segment::{PackMap, Segment};
use crate::base::error::Result;
use crate::format::store::{Base, MAX_DELTA_DEPTH, PackInfo, Row, SegmentInfo, State};
use crate::format::{FileName, ObjectId};
use crate::store::damage::unless_damaged;
use crate::store::handle::Store;
use crate::store::pack::find_directory;

/// Bounds the search for a chain in a store that was crafted to have countless dead ends.
const MAX_LOOKUPS: u32 = 4096;

/// The rows that give an object: a whole one, then each delta in turn. The last is the object itself.
pub(crate) type Chain = Vec<Row>;

pub(crate) struct Index {
    store: Store,
    state: Arc<State>,
    /// The live packs, in the order of their names. The `pack` of a row that is handed out is a position in this list.
    packs: Vec<(FileName, PackInfo)>,
    /// Each with the translation of its rows to `packs`. The largest comes first, as it most likely has an object.
    segments: Vec<(Arc<Segment>, PackMap)>,
}

impl Index {
    /// Opens the index of `state`, which need not be a committed one.
    /// A live pack that no readable segment covers is found through its own directory.
    pub fn open(store: &Store, state: Arc<State>) -> Result<Self> {
        let mut readable = open_segments(store, &state.segments)?;
        if readable.len() < state.segments.len() {
            // Another writer may have merged the missing ones. Any segment will do, as the log decides what is live.
            let mut later = store.refresh()?.segments.clone();
            later.retain(|name, _| !state.segments.contains_key(name));
            readable.extend(open_segments(store, &later)?);
        }

        let packs: Vec<_> = state.packs.iter().map(|(name, info)| (*name, *info)).collect();
        let covered: HashSet<&FileName> = readable.iter().flat_map(|segment| segment.packs()).collect();
        let uncovered: Vec<_> = packs.iter().filter(|(name, _)| !covered.contains(name)).copied().collect();
        if !uncovered.is_empty() {
            debug!(packs = uncovered.len(), "reading the directories of packs that no segment covers");
            let rows = read_directories(store, &uncovered)?.into_iter().flatten().flatten().collect();
            let names: Vec<FileName> = uncovered.iter().map(|(name, _)| *name).collect();
            readable.push(Arc::new(Segment::in_memory(rows, &names)?));
        }

        readable.sort_by_key(|segment| Reverse(segment.row_count()));
        let mut segments = Vec::with_capacity(readable.len());
        for segment in readable {
            let map = PackMap::new(&segment, |pack| packs.binary_search_by_key(pack, |(name, _)| *name).ok());
            segments.push((segment, map));
        }
        Ok(Self { store: store.clone(), state, packs, segments })
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub fn state(&self) -> &Arc<State> {
        &self.state
    }

    /// The live packs. A row's `pack` is a position in this list.
    pub fn packs(&self) -> &[(FileName, PackInfo)] {
        &self.packs
    }

    /// The segments in use, one of which may have been made from packs' own directories.
    pub(super) fn segments(&self) -> Vec<Arc<Segment>> {
        self.segments.iter().map(|(segment, _)| segment.clone()).collect()
    }

    /// The pack that a row from this index lies in.
    pub fn pack(&self, row: &Row) -> &(FileName, PackInfo) {
        &self.packs[row.pack as usize]
    }

    /// The name of the pack that a row from this index lies in.
    pub fn pack_name(&self, row: &Row) -> &FileName {
        &self.pack(row).0
    }

    fn is_in_damaged_pack(&self, row: &Row) -> bool {
        let (_, info) = self.pack(row);
        info.damaged
    }

    /// Replaces the content of `rows` by the copies of an object that one segment knows in live packs.
    fn copies_in(&self, segment: &Segment, map: &PackMap, id: &ObjectId, rows: &mut Vec<Row>) -> Result<()> {
        self.store.segments().find(segment, id, rows)?;
        rows.retain_mut(|row| map.translate(row));
        Ok(())
    }

    /// Every copy of an object in a live pack. Those in damaged packs come last, and shallow ones before deep ones.
    pub fn copies(&self, id: &ObjectId) -> Result<Vec<Row>> {
        let mut all = Vec::new();
        let mut rows = Vec::new();
        for (segment, map) in &self.segments {
            self.copies_in(segment, map, id, &mut rows)?;
            all.append(&mut rows);
        }
        all.sort_unstable_by_key(|row| (self.is_in_damaged_pack(row), row.depth(), *row));
        all.dedup();
        Ok(all)
    }

    /// Whether an object is present.
    pub fn has(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.chain(id)?.is_some())
    }

    /// The rows by which an object is present, if it is.
    pub fn chain(&self, id: &ObjectId) -> Result<Option<Chain>> {
        let mut lookups_left = MAX_LOOKUPS;
        self.chain_below(id, MAX_DELTA_DEPTH + 1, &mut lookups_left)
    }

    /// The first copy of an object that is in no damaged pack. Its base may be absent.
    pub fn first_copy(&self, id: &ObjectId) -> Result<Option<Row>> {
        let mut rows = Vec::new();
        for (segment, map) in &self.segments {
            self.copies_in(segment, map, id, &mut rows)?;
            if let Some(row) = rows.iter().find(|row| !self.is_in_damaged_pack(row)) {
                return Ok(Some(*row));
            }
        }
        Ok(None)
    }

    /// The rows by which a delta's base is present, if it is.
    pub(super) fn chain_of_base(&self, base: Base) -> Result<Option<Chain>> {
        let mut lookups_left = MAX_LOOKUPS;
        self.chain_below(&base.id, base.depth, &mut lookups_left)
    }

    /// Only copies of a depth below `depth` count. So the search ends even if two objects are deltas on each other.
    fn chain_below(&self, id: &ObjectId, depth: u8, lookups_left: &mut u32) -> Result<Option<Chain>> {
        if *lookups_left == 0 {
            return Ok(None);
        }
        *lookups_left -= 1;
        let mut rows = Vec::new();
        for (segment, map) in &self.segments {
            self.copies_in(segment, map, id, &mut rows)?;
            for row in &rows {
                if row.depth() >= depth || self.is_in_damaged_pack(row) {
                    continue;
                }
                let Some(base) = row.base else { return Ok(Some(vec![*row])) };
                if let Some(mut chain) = self.chain_below(&base.id, base.depth, lookups_left)? {
                    chain.push(*row);
                    return Ok(Some(chain));
                }
            }
        }
        Ok(None)
    }

    /// Every row of every live pack, in no order. A row may come more than once.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> + '_ {
        self.segments.iter().flat_map(|(segment, map)| self.store.segments().rows(segment, map))
    }
}

/// Those of the segments that can be read.
fn open_segments(store: &Store, segments: &BTreeMap<FileName, SegmentInfo>) -> Result<Vec<Arc<Segment>>> {
    let open = |(name, info)| unless_damaged(store.segments().open(name, info));
    let opened: Vec<_> = store.overlapped(|| segments.par_iter().map(open).collect::<Result<_>>())?;
    Ok(opened.into_iter().flatten().collect())
}

/// The rows of each pack from its own directory, or `None` where that is missing or damaged.
/// A row's `pack` is a position in `packs`.
pub(super) fn read_directories(store: &Store, packs: &[(FileName, PackInfo)]) -> Result<Vec<Option<Vec<Row>>>> {
    let read = |(position, (name, info)): (usize, &(FileName, PackInfo))| {
        find_directory(store.storage(), name, info.size, position as u32)
    };
    store.overlapped(|| packs.par_iter().enumerate().map(read).collect())
}
