//! Snapshots from before a rewrite that it did not cover, because they were lost or in another store at the time.

use super::patterns::Patterns;
use super::plan::RewritePlan;
use crate::base::error::Result;
use crate::format::HistoryId;
use crate::format::store::{History, Listing, State};
use crate::snapshot::{Trees, rules_of};
use crate::store::unless_damaged;

/// The patterns of the rewrites that came after a snapshot was made.
pub(in crate::maintain) fn taken_out_since(state: &State, source: &HistoryId, listing: &Listing) -> Vec<String> {
    let rewrites = state.histories.get(source).map(History::rewrites).unwrap_or_default();
    rewrites
        .into_iter()
        .filter(|rewrite| listing.created <= rewrite.time)
        .flat_map(|rewrite| rewrite.patterns)
        .collect()
}

/// Whether a snapshot holds a path that a later rewrite has taken out of its history, or is too damaged to tell.
pub(crate) fn holds_taken_out(trees: &Trees, state: &State, source: &HistoryId, listing: &Listing) -> Result<bool> {
    let taken_out = taken_out_since(state, source, listing);
    if taken_out.is_empty() || rules_of(&trees.record(&listing.id)?)?.excludes.patterns.ends_with(&taken_out) {
        return Ok(false);
    }
    let patterns = Patterns::new(&taken_out)?;
    let plan = unless_damaged(RewritePlan::of(trees, source, &patterns, std::slice::from_ref(listing)))?;
    Ok(plan.is_none_or(|plan| !plan.affected.is_empty()))
}
