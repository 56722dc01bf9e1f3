//! Snapshots from before a rewrite that it did not cover, because they were lost or in another store at the time.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::patterns::Patterns;
use super::plan::RewritePlan;
use crate::base::error::Result;
use crate::format::store::{History, Listing, State, Version};
use crate::format::{HistoryId, ObjectId, ObjectKind, Time};
use crate::snapshot::{Trees, listing_of, rules_of};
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
    holds(trees, source, listing, &taken_out)
}

fn holds(trees: &Trees, source: &HistoryId, listing: &Listing, patterns: &[String]) -> Result<bool> {
    let patterns = Patterns::new(patterns)?;
    let plan = unless_damaged(RewritePlan::of(trees, source, &patterns, std::slice::from_ref(listing)))?;
    Ok(plan.is_none_or(|plan| !plan.affected.is_empty()))
}

/// The unlisted records that a rewrite has replaced, as far as the store still has their successors. This goes by no
/// date, so it also finds one that is dated after the rewrite.
pub(in crate::maintain) fn replaced_records(trees: &Trees, state: &State) -> Result<HashSet<ObjectId>> {
    let mut replaced = HashSet::new();
    let rewrites = state.histories.values().flat_map(History::rewrites);
    let taken_out: HashSet<String> = rewrites.flat_map(|rewrite| rewrite.patterns).collect();
    if taken_out.is_empty() {
        return Ok(replaced);
    }
    // A rewrite keeps a snapshot's date, so only the records of one date have to be compared.
    let mut by_date: BTreeMap<Time, Vec<ObjectId>> = BTreeMap::new();
    let mut listed = HashSet::new();
    for (_, listing) in state.all_snapshots() {
        by_date.entry(listing.created).or_default().push(listing.id);
        listed.insert(listing.id);
    }
    let mut ids = BTreeSet::new();
    for row in trees.reader().index().rows() {
        let row = row?;
        if row.kind == ObjectKind::Record && !listed.contains(&row.id) {
            ids.insert(row.id);
        }
    }
    let mut unlisted = Vec::new();
    for id in ids {
        if let Some(record) = unless_damaged(trees.record(&id))? {
            by_date.entry(record.created).or_default().push(id);
            unlisted.push((listing_of(&record, id, Version::Salvaged, 0), record.source));
        }
    }
    for (old, source) in unlisted {
        for new in by_date[&old.created].iter().filter(|id| **id != old.id) {
            let mut added = unless_damaged(added_excludes(trees, &old.id, new))?.unwrap_or_default();
            // Any other pattern is from a rewrite that never counted.
            added.retain(|pattern| taken_out.contains(pattern));
            if !added.is_empty() && holds(trees, &source, &old, &added)? {
                replaced.insert(old.id);
            }
        }
    }
    Ok(replaced)
}

/// The patterns that the record `new` has beyond those of `old`; none unless the two are one snapshot.
pub(in crate::maintain) fn added_excludes(trees: &Trees, old: &ObjectId, new: &ObjectId) -> Result<Vec<String>> {
    let (old, new) = (trees.record(old)?, trees.record(new)?);
    if old.nonce != new.nonce {
        return Ok(Vec::new());
    }
    let known = rules_of(&old)?.excludes.patterns;
    let mut patterns = rules_of(&new)?.excludes.patterns;
    patterns.retain(|pattern| !known.contains(pattern));
    Ok(patterns)
}
