//! Which object of a file's previous version a new one is likely to resemble, and so makes a good base for a delta.

use super::trees::Trees;
use crate::format::ObjectId;
use crate::format::snapshot::{Content, Extent};

/// The chunks or lists of a file's previous version, each with its offset, in order.
pub(crate) struct DeltaBases(pub Vec<(u64, Extent)>);

impl DeltaBases {
    pub fn of(trees: &Trees, previous: Option<&Content>, wanted: fn(&Extent) -> bool) -> Self {
        let mut extents = Vec::new();
        if let Some(previous) = previous {
            // A base only saves room, so a list that cannot be read is no reason to fail.
            let _ = trees.extents(previous, &mut |offset, extent| {
                if wanted(&extent) {
                    extents.push((offset, extent));
                }
                Ok(())
            });
        }
        Self(extents)
    }

    /// The object that overlaps this stretch the most. Of equal ones, it is the last.
    pub fn at(&self, offset: u64, size: u64) -> Option<ObjectId> {
        let end = offset.saturating_add(size);
        let first = self.0.partition_point(|(start, _)| *start <= offset).saturating_sub(1);
        let mut best = None;
        let mut best_overlap = 0;
        for (start, extent) in &self.0[first..] {
            if *start >= end {
                break;
            }
            let overlap = start.saturating_add(extent.size()).min(end).saturating_sub(offset.max(*start));
            if overlap > 0 && overlap >= best_overlap {
                best = extent.id();
                best_overlap = overlap;
            }
        }
        best
    }
}
