//! Where objects lie in one state of the store, and whether they are present.
//!
//! An object is present if it lies in a live, undamaged pack and, if it is a delta of depth d,
//! its base is present at a depth below d. The log decides what is live: a segment only locates.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::Store;
use super::pack::{MAX_DELTA_DEPTH, Row};
use super::segment::Segment;
use super::state::{PackInfo, State};
use super::table::LastPage;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::{FileName, ObjectId};

/// Bounds the search for a chain in a store that was crafted to have countless dead ends.
const MAX_LOOKUPS: u32 = 4096;

/// The rows that give an object: a whole one, then each delta in turn. The last is the object itself.
pub(crate) type Chain = Vec<Row>;

pub(crate) struct Index {
    store: Store,
    state: Arc<State>,
    /// The live packs, in the order of their names. Rows that leave here count in this list.
    packs: Vec<(FileName, PackInfo)>,
    /// Largest first, each with the place in `packs` of the packs that it names.
    segments: Vec<(Arc<Segment>, Vec<Option<u32>>)>,
}

/// Turns a missing or damaged file into `None`. A failing disk or network stays an error.
pub(crate) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_damage(&error) => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotFound)
}

impl Index {
    /// Opens the index of `state`, which need not be a committed one.
    /// A live pack that no readable segment covers is found through its own directory.
    pub fn open(store: &Store, state: Arc<State>) -> Result<Self> {
        let open = |(name, info)| unless_damaged(store.segment(name, info));
        let opened: Vec<_> = store.overlapped(|| state.segments.par_iter().map(open).collect::<Result<_>>())?;
        let mut segments: Vec<Arc<Segment>> = opened.into_iter().flatten().collect();

        let covered: HashSet<&FileName> = segments.iter().flat_map(|segment| segment.packs()).collect();
        let uncovered: Vec<FileName> = state.packs.keys().filter(|name| !covered.contains(name)).copied().collect();
        if !uncovered.is_empty() {
            let read = |(at, name)| unless_damaged(store.pack_rows(name, state.packs[name].size, at as u32));
            let rows: Vec<_> =
                store.overlapped(|| uncovered.par_iter().enumerate().map(read).collect::<Result<_>>())?;
            segments.push(Arc::new(Segment::of(rows.into_iter().flatten().flatten().collect(), &uncovered)?));
        }

        segments.sort_by_key(|segment| std::cmp::Reverse(segment.len()));
        let packs: Vec<_> = state.packs.iter().map(|(name, info)| (*name, *info)).collect();
        let place = |name: &FileName| packs.binary_search_by_key(name, |pack| pack.0).ok().map(|at| at as u32);
        let placed = |segment: Arc<Segment>| (segment.clone(), segment.packs().iter().map(place).collect());
        Ok(Self { store: store.clone(), segments: segments.into_iter().map(placed).collect(), packs, state })
    }

    pub fn state(&self) -> &Arc<State> {
        &self.state
    }

    /// The live packs. A row's `pack` counts in this list.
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

    fn copies_in(&self, at: usize, id: &ObjectId, rows: &mut Vec<Row>) -> Result<()> {
        let (segment, places) = &self.segments[at];
        segment.search(&self.store, |table| {
            rows.clear();
            table.find(id, rows)
        })?;
        rows.retain_mut(|row| place(places, row));
        Ok(())
    }

    /// Every copy of an object in a live pack, damaged or not, best first.
    pub fn copies(&self, id: &ObjectId) -> Result<Vec<Row>> {
        let (mut all, mut rows) = (Vec::new(), Vec::new());
        for at in 0..self.segments.len() {
            self.copies_in(at, id, &mut rows)?;
            all.append(&mut rows);
        }
        all.sort_unstable_by_key(|row| (self.pack(row).1.damaged, row.depth(), *row));
        all.dedup();
        Ok(all)
    }

    pub fn has(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.chain(id)?.is_some())
    }

    /// The rows by which an object is present, if it is.
    pub fn chain(&self, id: &ObjectId) -> Result<Option<Chain>> {
        self.chain_below(id, MAX_DELTA_DEPTH + 1, &mut MAX_LOOKUPS.clone())
    }

    fn chain_below(&self, id: &ObjectId, depth: u8, lookups: &mut u32) -> Result<Option<Chain>> {
        let Some(left) = lookups.checked_sub(1) else { return Ok(None) };
        *lookups = left;
        let mut rows = Vec::new();
        for at in 0..self.segments.len() {
            self.copies_in(at, id, &mut rows)?;
            for row in rows.iter().filter(|row| row.depth() < depth && !self.pack(row).1.damaged) {
                let Some(base) = row.base else { return Ok(Some(vec![*row])) };
                if let Some(mut chain) = self.chain_below(&base.id, base.depth, lookups)? {
                    chain.push(*row);
                    return Ok(Some(chain));
                }
            }
        }
        Ok(None)
    }

    /// Every row of every live pack, in no order. A row may come more than once.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> + '_ {
        self.segments.iter().flat_map(|(segment, places)| placed_rows(&self.store, segment, places))
    }
}

/// Moves a row from its segment's list of packs to another. Returns whether its pack is in that one.
fn place(places: &[Option<u32>], row: &mut Row) -> bool {
    places.get(row.pack as usize).copied().flatten().map(|at| row.pack = at).is_some()
}

/// A segment's rows in order, without those whose pack has no place.
pub(super) fn placed_rows<'a>(
    store: &'a Store,
    segment: &'a Segment,
    places: &'a [Option<u32>],
) -> impl Iterator<Item = Result<Row>> + 'a {
    let mut last = LastPage::default();
    (0..segment.len()).filter_map(move |at| match segment.search(store, |table| table.row(at, &mut last)) {
        Ok(mut row) => place(places, &mut row).then_some(Ok(row)),
        Err(error) => Some(Err(error)),
    })
}
