//! The snapshot that a new one follows. It spares reading unchanged files, and gives deltas their bases.

use super::Trees;
use super::catalog::latest;
use crate::base::error::Result;
use crate::format::HistoryId;
use crate::format::snapshot::Entry;
use crate::store::unless_damaged;

/// The root entry of a history's latest snapshot, if it has one that can be read.
pub(crate) fn previous_root(trees: &Trees, history: &HistoryId) -> Result<Option<Entry>> {
    let state = trees.store().state();
    let Some(listing) = latest(state.snapshots(history)) else { return Ok(None) };
    Ok(unless_damaged(trees.record(&listing.id))?.map(|record| record.root))
}
