//! Finding the objects that a destination lacks, each with a base that it can be stored as a delta on.
//!
//! Every tree is entered once, even if the destination has it, because having a tree does not prove that
//! the destination has its children.

use std::collections::{HashMap, HashSet};

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Content, Entry, Extent};
use crate::format::{ObjectId, ObjectKind};
use crate::snapshot::{DeltaBases, Next, Reach, Trees, compare};
use crate::store::{Index, Wanted, unless_damaged};

/// For an object, the one that was at the same place in the previous snapshot, and so probably resembles it.
type BaseHints = HashMap<ObjectId, ObjectId>;

/// Walks the snapshots of a history in order, and gathers what must be copied.
pub(super) struct MissingObjects<'a> {
    trees: &'a Trees,
    reach: Reach<'a>,
    /// The root of the last snapshot that the destination has or is going to have.
    previous_root: Option<Entry>,
    list: CopyList<'a>,
}

/// The objects to copy, in an order in which a base comes before its deltas.
struct CopyList<'a> {
    destination: &'a Index,
    objects: Vec<Wanted>,
    ids: HashSet<ObjectId>,
    plain_size: u64,
}

impl<'a> MissingObjects<'a> {
    pub fn new(trees: &'a Trees, destination: &'a Index, previous_root: Option<Entry>) -> Self {
        let list = CopyList { destination, objects: Vec::new(), ids: HashSet::new(), plain_size: 0 };
        Self { trees, reach: Reach::new(trees), previous_root, list }
    }

    pub fn objects(&self) -> &[Wanted] {
        &self.list.objects
    }

    /// The size of the objects without compression or deltas.
    pub fn plain_size(&self) -> u64 {
        self.list.plain_size
    }

    /// Adds what the snapshot with this record needs beyond those before it.
    pub fn add_snapshot(&mut self, record: ObjectId) -> Result<()> {
        let root = self.trees.record(&record)?.root;
        let hints = match self.previous_root.replace(root.clone()) {
            Some(previous_root) => base_hints(self.trees, &previous_root, &root)?,
            None => BaseHints::new(),
        };
        let source = self.trees.reader().index();
        self.reach.snapshot(record, &mut |id, kind| self.list.add(id, kind, &source, &hints))
    }
}

impl CopyList<'_> {
    /// Whether the destination has the object, or will have it once the list so far is copied.
    fn will_have(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.ids.contains(id) || self.destination.has(id)?)
    }

    fn add(&mut self, id: ObjectId, kind: ObjectKind, source: &Index, hints: &BaseHints) -> Result<()> {
        if self.will_have(&id)? {
            return Ok(());
        }
        // The chain runs from an object that is stored whole, through its deltas, to this one.
        let chain = source.chain(&id)?.unwrap_or_default();
        // The source's own choice of base is the best, then the hint, and that base's ancestors are the last resort.
        let mut ancestors = chain.iter().rev().skip(1).map(|row| row.id);
        let own_base = ancestors.next();
        let hint = hints.get(&id).copied();
        let base = self.first_available([own_base, hint].into_iter().flatten().chain(ancestors))?;
        if let Some(row) = chain.last() {
            self.plain_size += u64::from(row.size);
        }
        self.ids.insert(id);
        self.objects.push(Wanted { id, kind, base });
        Ok(())
    }

    fn first_available(&self, candidates: impl Iterator<Item = ObjectId>) -> Result<Option<ObjectId>> {
        for candidate in candidates {
            if self.will_have(&candidate)? {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }
}

/// They are only hints, so damage to the previous snapshot merely leaves some out.
fn base_hints(trees: &Trees, old_root: &Entry, new_root: &Entry) -> Result<BaseHints> {
    let mut hints = BaseHints::new();
    let compared = compare(trees, &RelPath::root(), Some(old_root), Some(new_root), &mut |_, old, new| {
        let (Some(old), Some(new)) = (old, new) else { return Ok(Next::Skip) };
        pair_entries(trees, old, new, &mut hints)
    });
    unless_damaged(compared)?;
    Ok(hints)
}

/// Pairs the objects of two entries that have one path, and says whether there is more to pair beneath them.
fn pair_entries(trees: &Trees, old: &Entry, new: &Entry, hints: &mut BaseHints) -> Result<Next> {
    if let (Some(old), Some(new)) = (old.content(), new.content())
        && old != new
    {
        pair_extents(trees, old, new, hints)?;
    }
    if let (Some(old), Some(new)) = (old.tree(), new.tree())
        && old != new
    {
        pair_trees(trees, old, new, hints)?;
        return Ok(Next::Descend);
    }
    Ok(Next::Skip)
}

/// A large directory is split into shards. Each new shard is paired with the old one that held its first name.
fn pair_trees(trees: &Trees, old: ObjectId, new: ObjectId, hints: &mut BaseHints) -> Result<()> {
    hints.insert(new, old);
    let old = trees.children(Some(old))?;
    let new = trees.children(Some(new))?;
    for shard in new.shards() {
        let index = old.shards().partition_point(|old_shard| old_shard.first <= shard.first).saturating_sub(1);
        if let Some(old_shard) = old.shards().get(index) {
            hints.insert(shard.leaf, old_shard.leaf);
        }
    }
    Ok(())
}

/// Pairs each chunk, and each list of chunks, with the old one of its kind at the same offset.
fn pair_extents(trees: &Trees, old: &Content, new: &Content, hints: &mut BaseHints) -> Result<()> {
    let chunks = DeltaBases::of(trees, Some(old), |extent| matches!(extent, Extent::Chunk(..)));
    let lists = DeltaBases::of(trees, Some(old), |extent| matches!(extent, Extent::List(..)));
    trees.extents(new, &mut |offset, extent| {
        let bases = if matches!(extent, Extent::List(..)) { &lists } else { &chunks };
        if let (Some(id), Some(base)) = (extent.id(), bases.at(offset, extent.size()))
            && id != base
        {
            hints.insert(id, base);
        }
        Ok(())
    })
}
