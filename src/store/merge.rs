//! Merging segments by size tier, so that their number grows with the logarithm of the store's size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;

use super::Store;
use super::index::placed_rows;
use super::pack::Row;
use super::segment::Segment;
use super::state::SegmentInfo;
use crate::base::error::Result;
use crate::format::FileName;

/// This many segments of one tier become one of the next.
const FAN_IN: u64 = 8;

/// The segments to merge with a new one of `new_rows` rows, so that no tier is left full.
pub(super) fn choose(segments: &BTreeMap<FileName, SegmentInfo>, new_rows: u64) -> Vec<FileName> {
    let tier = |rows: u64| rows.max(1).ilog(FAN_IN);
    let (mut chosen, mut rows) = (Vec::new(), new_rows);
    for level in 0..=tier(u64::MAX) {
        let members: Vec<_> = segments.iter().filter(|(_, info)| tier(info.rows) == level).collect();
        if members.len() as u64 + u64::from(tier(rows) == level) >= FAN_IN {
            rows = members.iter().fold(rows, |rows, (_, info)| rows.saturating_add(info.rows));
            chosen.extend(members.iter().map(|(name, _)| **name));
        }
    }
    chosen
}

impl Store {
    /// Writes one segment with the rows that `inputs` have for the packs that are `live`.
    pub(super) fn write_merged(
        &self,
        name: &FileName,
        inputs: &[Arc<Segment>],
        live: impl Fn(&FileName) -> bool,
    ) -> Result<SegmentInfo> {
        let named: BTreeSet<FileName> = inputs.iter().flat_map(|input| input.packs()).copied().collect();
        let packs: Vec<FileName> = named.into_iter().filter(live).collect();
        let place = |pack| packs.binary_search(pack).ok().map(|at| at as u32);
        let places: Vec<Vec<_>> = inputs.iter().map(|input| input.packs().iter().map(place).collect()).collect();
        let mut streams: Vec<_> =
            inputs.iter().zip(&places).map(|(input, places)| placed_rows(self, input, places)).collect();

        let mut heads = BinaryHeap::new();
        for (at, stream) in streams.iter_mut().enumerate() {
            heads.extend(stream.next().transpose()?.map(|row| Reverse((row, at))));
        }
        let mut last = None;
        let mut next = || -> Result<Option<Row>> {
            while let Some(Reverse((row, at))) = heads.pop() {
                heads.extend(streams[at].next().transpose()?.map(|row| Reverse((row, at))));
                // Two writers may each have merged the same segment.
                if last.replace(row) != Some(row) {
                    return Ok(Some(row));
                }
            }
            Ok(None)
        };
        self.write_segment(name, &packs, std::iter::from_fn(|| next().transpose()))
    }
}
