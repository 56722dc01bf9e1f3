//! Searching the files of all snapshots of a history.
//!
//! Each distinct chunk is read once, in the order of the packs. That finds the hits in the lines and rows that lie
//! wholly inside it, and leaves a few bytes of those that cross its edges. Only where such a line or row has a
//! [clue](matcher::Matcher::has_clue) are its chunks read again, and stitched together.

mod database;
mod hits;
mod matcher;
mod stitch;
mod text;
mod units;

use std::sync::Arc;

use super::path_glob::PathGlob;
use super::version_set::VersionSet;
use super::versions::{Unread, Variant, VersionWalk};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::count;
use crate::format::snapshot::{Form, Node};
use crate::format::store::Listing;
use crate::snapshot::{Next, Trees};
pub(crate) use hits::{Cell, FileHits, Hit, Place};
use hits::{FileVersion, Findings, MAX_HITS, Tally};
pub(crate) use matcher::{Matcher, MatcherOptions};

/// Files are searched in batches, whose hits are in memory together. The first is small, so that hits come soon.
const FIRST_BATCH_BYTES: u64 = 32 << 20;

/// A batch is up to this many times larger than the one before, since larger ones decode fewer blocks twice.
const BATCH_GROWTH: u64 = 16;
const MAX_BATCH_BYTES: u64 = 4 << 30;

/// Batches are sized to have about this many hits, at the rate of the one before.
const HITS_IN_A_BATCH: u64 = 200_000;

/// What each version of a file counts for in a batch, beside the file's size. It bounds their number.
const BYTES_PER_VERSION: u64 = 16 << 10;

pub(crate) struct Outcome {
    /// What could not be searched.
    pub unread: Vec<Unread>,
    /// Whether the globs let any path in.
    pub is_any_covered: bool,
}

/// Hands each file that has a hit to `take`, in path order.
pub(crate) fn grep(
    trees: &Arc<Trees>,
    listings: &[Listing],
    matcher: &Matcher,
    globs: &[PathGlob],
    take: &mut dyn FnMut(FileHits) -> Result<()>,
) -> Result<Outcome> {
    let mut searcher = Searcher { trees, matcher, take, unread: Vec::new() };
    let mut batch: Vec<(RelPath, Vec<Variant>)> = Vec::new();
    let mut bytes = 0_u64;
    let mut most_bytes = FIRST_BATCH_BYTES;
    let mut is_any_covered = false;
    let mut walk = VersionWalk::new(trees);
    walk.visit_all(listings, &mut |path, variants| {
        if globs.is_empty() || globs.iter().any(|glob| glob.covers(path)) {
            is_any_covered = true;
            batch.push((path.clone(), variants.to_vec()));
            let largest = variants.iter().map(|variant| variant.entry.size()).max().unwrap_or(0);
            bytes = bytes.saturating_add(largest).saturating_add(BYTES_PER_VERSION * variants.len() as u64);
        }
        if bytes >= most_bytes {
            let hit_count = searcher.search(&std::mem::take(&mut batch))?;
            let affordable = std::mem::take(&mut bytes).saturating_mul(HITS_IN_A_BATCH) / hit_count.max(1);
            most_bytes = affordable.min(most_bytes * BATCH_GROWTH).clamp(FIRST_BATCH_BYTES, MAX_BATCH_BYTES);
        }
        let is_promising = globs.is_empty() || globs.iter().any(|glob| glob.may_match_beneath(path));
        Ok(if is_promising { Next::Descend } else { Next::Skip })
    })?;
    searcher.search(&batch)?;
    walk.unread.append(&mut searcher.unread);
    Ok(Outcome { unread: walk.unread, is_any_covered })
}

struct Searcher<'a> {
    trees: &'a Arc<Trees>,
    matcher: &'a Matcher,
    take: &'a mut dyn FnMut(FileHits) -> Result<()>,
    unread: Vec<Unread>,
}

impl Searcher<'_> {
    /// Returns how many hits the batch has. If they are too many to hold, each half is searched by itself.
    fn search(&mut self, batch: &[(RelPath, Vec<Variant>)]) -> Result<u64> {
        let Some(mut findings) = self.findings_in(batch)? else {
            let [(path, variants)] = batch else {
                let (first, second) = batch.split_at(batch.len() / 2);
                return Ok(self.search(first)? + self.search(second)?);
            };
            let versions = VersionSet::union(variants.iter().map(|variant| &variant.versions));
            let message = format!("it has more than {}; narrow the pattern", count(MAX_HITS, "hit"));
            self.unread.push(Unread { path: path.clone(), versions, error: Error::new(ErrorKind::Limit, message) });
            return Ok(MAX_HITS as u64);
        };
        self.unread.append(&mut findings.unread);
        let mut hit_count = 0;
        for file in findings.into_files() {
            hit_count += file.hits.len() as u64;
            (self.take)(file)?;
        }
        Ok(hit_count)
    }

    /// `None` if there are too many hits.
    fn findings_in(&self, batch: &[(RelPath, Vec<Variant>)]) -> Result<Option<Findings>> {
        let mut texts = Vec::new();
        let mut databases = Vec::new();
        for (file, (_, variants)) in batch.iter().enumerate() {
            for Variant { entry, versions } in variants {
                let Node::File(content, form) = &entry.node else { continue };
                let list = if *form == Form::Database { &mut databases } else { &mut texts };
                list.push(FileVersion { file, content: content.clone(), versions: versions.clone() });
            }
        }
        let mut findings = Findings::new(batch.iter().map(|(path, _)| path.clone()).collect());
        let tally = Tally::default();
        databases.extend(text::search(self.trees, self.matcher, &tally, texts, &mut findings)?);
        database::search(self.trees, self.matcher, &tally, &databases, &mut findings)?;
        Ok(if tally.is_over() { None } else { Some(findings) })
    }
}
