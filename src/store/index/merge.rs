//! Merging segments by size tier, so that their number grows with the logarithm of the store's size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;

use tracing::debug;

use super::segment::{PackMap, Segment, Segments};
use crate::base::error::Result;
use crate::format::FileName;
use crate::format::store::{Row, SegmentInfo};

/// This many segments of one tier become one of the next. More would slow lookups, and fewer rewrite rows more often.
const FAN_IN: u64 = 8;

fn tier_of(rows: u64) -> u32 {
    rows.max(1).ilog(FAN_IN)
}

/// The segments to merge with a new one of `new_rows` rows, so that no tier is left full.
pub(in crate::store) fn choose(segments: &BTreeMap<FileName, SegmentInfo>, new_rows: u64) -> Vec<FileName> {
    let mut chosen = Vec::new();
    let mut merged_rows = new_rows;
    for tier in 0..=tier_of(u64::MAX) {
        let members: Vec<_> = segments.iter().filter(|(_, info)| tier_of(info.rows) == tier).collect();
        let merged_is_in_tier = tier_of(merged_rows) == tier;
        if members.len() as u64 + u64::from(merged_is_in_tier) >= FAN_IN {
            for (name, info) in members {
                merged_rows = merged_rows.saturating_add(info.rows);
                chosen.push(*name);
            }
        }
    }
    chosen
}

/// Writes one segment with the rows that `inputs` have for the packs that `is_live` accepts.
pub(in crate::store) fn write(
    segments: &Segments,
    name: &FileName,
    inputs: &[Arc<Segment>],
    is_live: impl Fn(&FileName) -> bool,
) -> Result<SegmentInfo> {
    debug!(segment = ?name, inputs = inputs.len(), "merging segments of the index");
    let named: BTreeSet<FileName> = inputs.iter().flat_map(|input| input.packs()).copied().collect();
    let packs: Vec<FileName> = named.into_iter().filter(is_live).collect();
    let maps: Vec<PackMap> =
        inputs.iter().map(|input| PackMap::new(input, |pack| packs.binary_search(pack).ok())).collect();
    let streams = inputs.iter().zip(&maps).map(|(input, map)| segments.rows(input, map)).collect();
    let mut merged = MergedRows::new(streams)?;
    segments.write(name, &packs, std::iter::from_fn(|| merged.next_row().transpose()))
}

/// The rows of several sorted streams, in order and without repeats.
struct MergedRows<S> {
    streams: Vec<S>,
    /// The next row of each stream that has one, with that stream's position. The smallest is on top.
    heads: BinaryHeap<Reverse<(Row, usize)>>,
    last: Option<Row>,
}

impl<S: Iterator<Item = Result<Row>>> MergedRows<S> {
    fn new(streams: Vec<S>) -> Result<Self> {
        let mut merged = Self { streams, heads: BinaryHeap::new(), last: None };
        for stream in 0..merged.streams.len() {
            merged.advance(stream)?;
        }
        Ok(merged)
    }

    fn advance(&mut self, stream: usize) -> Result<()> {
        if let Some(row) = self.streams[stream].next() {
            self.heads.push(Reverse((row?, stream)));
        }
        Ok(())
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        while let Some(Reverse((row, stream))) = self.heads.pop() {
            self.advance(stream)?;
            // A row is in two segments if two writers have each merged the segment that it came from.
            if self.last != Some(row) {
                self.last = Some(row);
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}
