//! Doing again a rewrite whose log entry is lost. It shows in an orphan that is a listed snapshot with more excludes.

use std::collections::{BTreeMap, HashMap};

use super::salvage::Orphan;
use crate::base::error::Result;
use crate::base::text::escape;
use crate::format::store::{Change, Listing, Rewrite, State};
use crate::format::{HistoryId, ObjectId, Time};
use crate::maintain::rewrite::{added_excludes, record_of_rewrite};
use crate::snapshot::Trees;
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
                    unless_damaged(added_excludes(trees, &listed.id, &listing.id))?.filter(|added| !added.is_empty())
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

    pub fn changes(&self, state: &State, now: Time) -> Vec<Change> {
        let mut changes = Vec::new();
        for (source, LostRewrite { patterns, rewritten }) in &self.0 {
            let Some(history) = state.histories.get(source) else { continue };
            // A snapshot that is dated ahead does not tell when the rewrite was made.
            let time =
                rewritten.values().map(|listing| listing.created).filter(|time| *time <= now).max().unwrap_or(now);
            let is_earlier = |listing: &Listing| listing.created <= time || rewritten.contains_key(&listing.id);
            let by_old_id = rewritten.iter().map(|(id, listing)| (*id, listing)).collect();
            let rewrite = Rewrite { time, patterns: patterns.clone() };
            changes.extend(record_of_rewrite(source, history, rewrite, &by_old_id, is_earlier));
        }
        changes
    }
}
