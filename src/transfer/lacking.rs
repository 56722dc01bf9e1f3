//! The objects that a destination lacks, each with one that it can be stored as a delta on.
//!
//! Every tree is entered once, whether or not the destination has it: its presence says nothing of its children.

use std::collections::{HashMap, HashSet};

use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::snapshot::{Content, DeltaBases, Entry, Extent, Next, Reach, Record, Trees, compare};
use crate::store::{Index, Wanted, unless_damaged};

/// For an object, what was at the same place in the previous snapshot.
type Forerunners = HashMap<ObjectId, ObjectId>;

pub(super) struct Lacking<'a> {
    trees: &'a Trees,
    destination: &'a Index,
    reach: Reach<'a>,
    /// The root of the last snapshot that the destination has or is going to have.
    previous: Option<Entry>,
    listed: HashSet<ObjectId>,
    pub objects: Vec<Wanted>,
    /// The plain size of `objects`.
    pub bytes: u64,
}

impl<'a> Lacking<'a> {
    pub fn new(trees: &'a Trees, destination: &'a Index, previous: Option<Entry>) -> Self {
        let (reach, listed) = (Reach::new(trees), HashSet::new());
        Self { trees, destination, reach, previous, listed, objects: Vec::new(), bytes: 0 }
    }

    /// Adds what the snapshot with this record needs beyond those before it.
    pub fn add(&mut self, id: ObjectId) -> Result<()> {
        let Self { trees, destination, reach, previous, listed, objects, bytes } = self;
        let root = Record::load(trees, &id)?.root;
        let earlier = previous.replace(root.clone());
        let forerunners = earlier.map(|earlier| forerunners(trees, &earlier, &root)).transpose()?.unwrap_or_default();
        let source = trees.reader().index();
        reach.snapshot(id, &mut |id, kind| {
            let arrives = |id: &ObjectId| Ok::<_, Error>(listed.contains(id) || destination.has(id)?);
            if arrives(&id)? {
                return Ok(());
            }
            let chain = source.chain(&id)?.unwrap_or_default();
            // The source's own choice of base is the best, and that base's ancestors are the last resort.
            let mut bases = chain.iter().rev().skip(1).map(|row| row.id);
            let mut predecessor = None;
            for candidate in bases.next().into_iter().chain(forerunners.get(&id).copied()).chain(bases) {
                if arrives(&candidate)? {
                    predecessor = Some(candidate);
                    break;
                }
            }
            *bytes += chain.last().map_or(0, |row| u64::from(row.size));
            listed.insert(id);
            objects.push(Wanted { id, kind, predecessor });
            Ok(())
        })
    }
}

/// They are only hints, so damage to the earlier snapshot merely leaves some out.
fn forerunners(trees: &Trees, old: &Entry, new: &Entry) -> Result<Forerunners> {
    let mut found = Forerunners::new();
    let compared = compare(trees, &RelPath::root(), Some(old), Some(new), &mut |_, old, new| {
        let Some((old, new)) = old.zip(new) else { return Ok(Next::Skip) };
        if let Some((old, new)) = old.content().zip(new.content()).filter(|(old, new)| old != new) {
            pair_extents(trees, old, new, &mut found)?;
        }
        let Some((old, new)) = old.tree().zip(new.tree()).filter(|(old, new)| old != new) else {
            return Ok(Next::Skip);
        };
        found.insert(new, old);
        let (old, new) = (trees.children(Some(old))?, trees.children(Some(new))?);
        for shard in new.shards() {
            let before = old.shards().partition_point(|earlier| earlier.first <= shard.first).saturating_sub(1);
            found.extend(old.shards().get(before).map(|earlier| (shard.leaf, earlier.leaf)));
        }
        Ok(Next::Descend)
    });
    unless_damaged(compared).map(|_| found)
}

fn pair_extents(trees: &Trees, old: &Content, new: &Content, found: &mut Forerunners) -> Result<()> {
    let chunks = DeltaBases::of(trees, Some(old), |extent| matches!(extent, Extent::Chunk(..)));
    let lists = DeltaBases::of(trees, Some(old), |extent| matches!(extent, Extent::List(..)));
    trees.extents(new, &mut |offset, extent| {
        let earlier = if matches!(extent, Extent::List(..)) { &lists } else { &chunks };
        found.extend(extent.id().zip(earlier.at(offset, extent.size())).filter(|(new, old)| new != old));
        Ok(())
    })
}
