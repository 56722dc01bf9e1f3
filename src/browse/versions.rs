//! Walking all snapshots of a history at once. Each path is visited once, with all that it has ever been, and each
//! distinct tree of a directory is read once. Damage is noted and passed over, so it hides nothing else.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::history::in_order;
use super::version_set::VersionSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::format::ObjectId;
use crate::format::snapshot::{Entry, Shard, Tree};
use crate::format::store::{Listing, Version};
use crate::snapshot::{Next, Trees};

/// So many trees are decoded side by side, and are in memory together.
const TREES_AT_ONCE: usize = 32;

/// The snapshots of one history: the safety snapshots, and then the saved ones, oldest first. So the last that has
/// something is a saved one, if any is.
pub(crate) struct Versions {
    pub listings: Vec<Listing>,
    first_saved: usize,
    /// The positions of those that are not the next by number after the one before, such as a backdated import.
    breaks: Vec<usize>,
}

impl Versions {
    pub fn new(snapshots: &[Listing]) -> Self {
        let mut listings: Vec<Listing> = snapshots.iter().filter(|one| one.version.is_safety()).cloned().collect();
        let first_saved = listings.len();
        listings.extend(in_order(snapshots).into_iter().cloned());

        let mut by_number: Vec<Version> = listings.iter().map(|listing| listing.version).collect();
        by_number.sort();
        let rank = |position: usize| by_number.partition_point(|version| *version < listings[position].version);
        let mut breaks = Vec::new();
        for (position, listing) in listings.iter().enumerate().skip(1) {
            let is_salvaged = listing.version == Version::Salvaged;
            if position == first_saved || is_salvaged || rank(position) != rank(position - 1) + 1 {
                breaks.push(position);
            }
        }
        Self { listings, first_saved, breaks }
    }

    pub fn saved(&self) -> &[Listing] {
        &self.listings[self.first_saved..]
    }

    /// Whether the newest saved snapshot is one of these.
    pub fn has_latest(&self, set: &VersionSet) -> bool {
        !self.saved().is_empty() && set.contains(self.listings.len() - 1)
    }

    /// The first and the last of each run in the set. A run has every listed version between their numbers.
    pub fn runs(&self, set: &VersionSet) -> Vec<(&Listing, &Listing)> {
        let mut runs = Vec::new();
        for range in set.ranges() {
            let mut start = range.start;
            while start < range.end {
                let next_break = self.breaks.get(self.breaks.partition_point(|position| *position <= start));
                let end = next_break.map_or(range.end, |position| range.end.min(*position));
                runs.push((&self.listings[start], &self.listings[end - 1]));
                start = end;
            }
        }
        runs
    }
}

/// What a path was in some of the snapshots. The attributes are those in the last of them.
#[derive(Clone)]
pub(crate) struct Variant {
    pub entry: Entry,
    pub versions: VersionSet,
}

/// A path that could not be looked into in some of the snapshots.
pub(crate) struct Unread {
    pub path: RelPath,
    pub versions: VersionSet,
    pub error: Error,
}

impl Unread {
    /// Only damage is passed over. Any other error, such as a server's, is returned.
    pub fn new(path: &RelPath, versions: &VersionSet, error: Error) -> Result<Self> {
        if error.kind() != ErrorKind::Damaged {
            return Err(error);
        }
        Ok(Self { path: path.clone(), versions: versions.clone(), error })
    }
}

pub(crate) type VariantVisitor<'a> = dyn FnMut(&RelPath, &[Variant]) -> Result<Next> + 'a;

/// A part of a split directory, with the versions that have it.
struct ShardUse {
    shards: Arc<[Shard]>,
    at: usize,
    versions: VersionSet,
}

pub(crate) struct VersionWalk<'a> {
    trees: &'a Trees,
    pub unread: Vec<Unread>,
}

impl<'a> VersionWalk<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        Self { trees, unread: Vec::new() }
    }

    /// Visits every path beneath the root that any of the snapshots has, in path order.
    pub fn visit_all(&mut self, listings: &[Listing], visit: &mut VariantVisitor<'_>) -> Result<()> {
        let roots = self.roots(listings)?;
        self.visit_beneath(&RelPath::root(), &roots, visit)
    }

    /// All that one path has been.
    pub fn variants_of(&mut self, listings: &[Listing], path: &RelPath) -> Result<Vec<Variant>> {
        let mut variants = self.roots(listings)?;
        let mut dir = RelPath::root();
        for name in path.names() {
            variants = self.children(&dir, &variants)?.remove(&name).unwrap_or_default();
            dir = dir.join(&name);
        }
        Ok(variants)
    }

    fn roots(&mut self, listings: &[Listing]) -> Result<Vec<Variant>> {
        let trees = self.trees;
        let root_of = |listing: &Listing| {
            trees.system().check_interrupt()?;
            Ok(trees.record(&listing.id)?.root)
        };
        let entries: Vec<Result<Entry>> = listings.par_iter().map(root_of).collect();
        let mut roots = Vec::new();
        for (position, entry) in entries.into_iter().enumerate() {
            let versions = VersionSet::only(position);
            match entry {
                Ok(entry) => add_variant(&mut roots, entry, &versions),
                Err(error) => self.unread.push(Unread::new(&RelPath::root(), &versions, error)?),
            }
        }
        Ok(roots)
    }

    fn visit_beneath(&mut self, dir: &RelPath, variants: &[Variant], visit: &mut VariantVisitor<'_>) -> Result<()> {
        for (name, variants) in self.children(dir, variants)? {
            let path = dir.join(&name);
            if visit(&path, &variants)? == Next::Descend && variants.iter().any(|variant| variant.entry.is_dir()) {
                self.visit_beneath(&path, &variants, visit)?;
            }
        }
        Ok(())
    }

    /// Every name that a directory has ever had. Those of its `variants` that are no directories have none.
    pub fn children(&mut self, dir: &RelPath, variants: &[Variant]) -> Result<BTreeMap<Name, Vec<Variant>>> {
        check_depth(dir)?;
        let trees = self.trees;
        let mut children: BTreeMap<Name, Vec<Variant>> = BTreeMap::new();
        let mut add_entries = |entries: Vec<(Name, Entry)>, versions: &VersionSet| {
            for (name, entry) in entries {
                add_variant(children.entry(name).or_default(), entry, versions);
            }
        };

        let mut shard_uses: HashMap<ObjectId, ShardUse> = HashMap::new();
        for some in distinct_trees(variants).chunks(TREES_AT_ONCE) {
            trees.system().check_interrupt()?;
            let decoded: Vec<Result<Tree>> = some.par_iter().map(|(id, _)| trees.tree(id)).collect();
            for (tree, (_, versions)) in decoded.into_iter().zip(some) {
                match tree {
                    Ok(Tree::Leaf(entries)) => add_entries(entries, versions),
                    Ok(Tree::Split(shards)) => note_shards(&mut shard_uses, shards.into(), versions),
                    Err(error) => self.unread.push(Unread::new(dir, versions, error)?),
                }
            }
        }

        let mut shard_uses: Vec<ShardUse> = shard_uses.into_values().collect();
        shard_uses.sort_by_key(|used| (used.versions.first(), used.at));
        for some in shard_uses.chunks(TREES_AT_ONCE) {
            trees.system().check_interrupt()?;
            let decoded: Vec<_> = some.par_iter().map(|used| trees.leaf(&used.shards, used.at)).collect();
            for (entries, used) in decoded.into_iter().zip(some) {
                match entries {
                    Ok(entries) => add_entries(entries, &used.versions),
                    Err(error) => self.unread.push(Unread::new(dir, &used.versions, error)?),
                }
            }
        }
        Ok(children)
    }
}

/// In the order in which they first appear.
fn distinct_trees(variants: &[Variant]) -> Vec<(ObjectId, VersionSet)> {
    let mut distinct: HashMap<ObjectId, VersionSet> = HashMap::new();
    for variant in variants {
        if let Some(id) = variant.entry.tree() {
            distinct.entry(id).or_default().add(&variant.versions);
        }
    }
    let mut distinct: Vec<_> = distinct.into_iter().collect();
    distinct.sort_by_key(|(_, versions)| versions.first());
    distinct
}

fn note_shards(uses: &mut HashMap<ObjectId, ShardUse>, shards: Arc<[Shard]>, versions: &VersionSet) {
    for (at, shard) in shards.iter().enumerate() {
        let unused = || ShardUse { shards: shards.clone(), at, versions: VersionSet::default() };
        uses.entry(shard.leaf).or_insert_with(unused).versions.add(versions);
    }
}

/// Only the last variant is compared, so what comes back after something else may be listed twice.
fn add_variant(variants: &mut Vec<Variant>, entry: Entry, versions: &VersionSet) {
    match variants.last_mut() {
        Some(last) if last.entry.node == entry.node => {
            if versions.last() > last.versions.last() {
                last.entry = entry;
            }
            last.versions.add(versions);
        }
        _ => variants.push(Variant { entry, versions: versions.clone() }),
    }
}
