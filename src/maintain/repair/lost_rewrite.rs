//! Doing again a rewrite whose log entry is lost. It shows in an orphan that is a listed snapshot with more excludes.

use std::collections::{BTreeMap, HashMap};

use super::salvage::Orphan;
use crate::base::error::Result;
use crate::base::text::escape;
use crate::format::store::{Change, Listing, Rewrite, State};
use crate::format::{HistoryId, ObjectId};
use crate::maintain::rewrite::record_of_rewrite;
use crate::snapshot::{Trees, rules_of};
use crate::store::unless_damaged;

/// What is left of the lost rewrites of each history.
#[derive(Default)]
pub(super) struct LostRewrites(BTreeMap<HistoryId, LostRewrite>);

#[derive(Default)]
struct LostRewrite {
    patterns: Vec<String>,
    /// The new listing of each snapshot, by its old id.
    rewritten: HashMap<ObjectId, Listing>,
}

impl LostRewrites {
    pub fn among(orphans: &[Orphan], trees: &Trees, state: &State) -> Result<Self> {
        let mut lost = Self::default();
        for Orphan { source, listing, .. } in orphans {
            for listed in state.snapshots(source).iter().filter(|listed| listed.created == listing.created) {
                let Some(patterns) =
                    unless_damaged(added_excludes(trees, listed, listing))?.filter(|added| !added.is_empty())
                else {
                    continue;
                };
                let rewrite = lost.0.entry(source.clone()).or_default();
                rewrite.patterns.retain(|pattern| !patterns.contains(pattern));
                rewrite.patterns.extend(patterns);
                // Of two rewrites of one snapshot, the later has left less.
                let later = rewrite.rewritten.entry(listed.id).or_insert(listing.clone());
                if listing.files < later.files {
                    *later = listing.clone();
                }
            }
        }
        Ok(lost)
    }

    /// Whether the orphan is a version of a listed snapshot, and so none to be listed beside it.
    pub fn covers(&self, orphan: &Orphan) -> bool {
        let rewritten = self.0.get(&orphan.source).into_iter().flat_map(|rewrite| rewrite.rewritten.values());
        rewritten.map(|listing| listing.created).any(|created| created == orphan.listing.created)
    }

    /// Each as its source and its patterns.
    pub fn described(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(source, rewrite)| format!("{source} without {}", escape(rewrite.patterns.join(", "))))
    }

    pub fn changes(&self, state: &State) -> Vec<Change> {
        let mut changes = Vec::new();
        for (source, LostRewrite { patterns, rewritten }) in &self.0 {
            if let Some(history) = state.histories.get(source)
                && let Some(time) = rewritten.values().map(|listing| listing.created).max()
            {
                let rewritten = rewritten.iter().map(|(id, listing)| (*id, listing)).collect();
                changes.extend(record_of_rewrite(
                    source,
                    history,
                    Rewrite { time, patterns: patterns.clone() },
                    &rewritten,
                ));
            }
        }
        changes
    }
}

/// The patterns that `new` has beyond those of `old`; none unless the two are one snapshot.
fn added_excludes(trees: &Trees, old: &Listing, new: &Listing) -> Result<Vec<String>> {
    let (old, new) = (trees.record(&old.id)?, trees.record(&new.id)?);
    if old.nonce != new.nonce {
        return Ok(Vec::new());
    }
    let known = rules_of(&old)?.excludes.patterns;
    let mut patterns = rules_of(&new)?.excludes.patterns;
    patterns.retain(|pattern| !known.contains(pattern));
    Ok(patterns)
}
