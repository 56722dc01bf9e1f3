//! Which object of a file's earlier version a new one is likely to resemble.

use super::{Content, Extent, Trees};
use crate::format::ObjectId;

/// The chunks or lists of a file's earlier version, each with its offset.
pub(crate) struct DeltaBases(pub Vec<(u64, Extent)>);

impl DeltaBases {
    pub fn of(trees: &Trees, earlier: Option<&Content>, wanted: fn(&Extent) -> bool) -> Self {
        let mut extents = Vec::new();
        // They are only hints, so whatever cannot be read is done without.
        let _ = earlier.map(|earlier| {
            trees.extents(earlier, &mut |offset, extent| {
                extents.extend(wanted(&extent).then_some((offset, extent)));
                Ok(())
            })
        });
        Self(extents)
    }

    /// The one that overlaps this stretch the most.
    pub fn at(&self, offset: u64, size: u64) -> Option<ObjectId> {
        let end = offset.saturating_add(size);
        let from = self.0.partition_point(|(start, _)| *start <= offset).saturating_sub(1);
        let overlap = |(start, extent): &&(u64, Extent)| {
            start.saturating_add(extent.size()).min(end).saturating_sub(offset.max(*start))
        };
        let best = self.0[from..].iter().take_while(|(start, _)| *start < end).max_by_key(overlap);
        best.filter(|best| overlap(best) > 0)?.1.id()
    }
}
