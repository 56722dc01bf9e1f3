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
use super::versions::{Unread, Variant, VersionWalk};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Form, Node};
use crate::format::store::Listing;
use crate::snapshot::{Next, Trees};
pub(crate) use hits::{Cell, FileHits, Hit, Place};
use hits::{FileVersion, Findings};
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

/// Hands each file that has a hit to `take`, in path order. Returns what could not be searched.
pub(crate) fn grep(
    trees: &Arc<Trees>,
    listings: &[Listing],
    matcher: &Matcher,
    globs: &[PathGlob],
    take: &mut dyn FnMut(FileHits) -> Result<()>,
) -> Result<Vec<Unread>> {
    let mut batch = Batch::new(trees, matcher, take);
    let mut walk = VersionWalk::new(trees);
    walk.visit_all(listings, &mut |path, variants| {
        if globs.is_empty() || globs.iter().any(|glob| glob.covers(path)) {
            batch.add(path, variants)?;
        }
        let is_promising = globs.is_empty() || globs.iter().any(|glob| glob.may_match_beneath(path));
        Ok(if is_promising { Next::Descend } else { Next::Skip })
    })?;
    batch.search()?;
    walk.unread.append(&mut batch.unread);
    Ok(walk.unread)
}

struct Batch<'a> {
    trees: &'a Arc<Trees>,
    matcher: &'a Matcher,
    take: &'a mut dyn FnMut(FileHits) -> Result<()>,
    paths: Vec<RelPath>,
    texts: Vec<FileVersion>,
    databases: Vec<FileVersion>,
    bytes: u64,
    most_bytes: u64,
    unread: Vec<Unread>,
}

impl<'a> Batch<'a> {
    fn new(trees: &'a Arc<Trees>, matcher: &'a Matcher, take: &'a mut dyn FnMut(FileHits) -> Result<()>) -> Self {
        Self {
            trees,
            matcher,
            take,
            paths: Vec::new(),
            texts: Vec::new(),
            databases: Vec::new(),
            bytes: 0,
            most_bytes: FIRST_BATCH_BYTES,
            unread: Vec::new(),
        }
    }

    fn add(&mut self, path: &RelPath, variants: &[Variant]) -> Result<()> {
        let file = self.paths.len();
        let mut largest = 0;
        for Variant { entry, versions } in variants {
            let Node::File(content, form) = &entry.node else { continue };
            let list = if *form == Form::Database { &mut self.databases } else { &mut self.texts };
            list.push(FileVersion { file, content: content.clone(), versions: versions.clone() });
            largest = largest.max(content.size());
        }
        self.paths.push(path.clone());
        self.bytes = self.bytes.saturating_add(largest).saturating_add(BYTES_PER_VERSION * variants.len() as u64);
        if self.bytes >= self.most_bytes { self.search() } else { Ok(()) }
    }

    fn search(&mut self) -> Result<()> {
        let mut findings = Findings::new(std::mem::take(&mut self.paths));
        let mut databases = std::mem::take(&mut self.databases);
        databases.extend(text::search(self.trees, self.matcher, std::mem::take(&mut self.texts), &mut findings)?);
        database::search(self.trees, self.matcher, &databases, &mut findings)?;

        self.unread.append(&mut findings.unread);
        let mut hit_count = 0;
        for file in findings.into_files() {
            hit_count += file.hits.len() as u64;
            (self.take)(file)?;
        }
        let affordable = self.bytes.saturating_mul(HITS_IN_A_BATCH) / hit_count.max(1);
        self.most_bytes = affordable.min(self.most_bytes * BATCH_GROWTH).clamp(FIRST_BATCH_BYTES, MAX_BATCH_BYTES);
        self.bytes = 0;
        Ok(())
    }
}
