//! How many bytes of a store some snapshots account for.

use std::collections::{HashMap, hash_map};

use super::needs::Needs;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::ObjectId;
use crate::format::snapshot::Entry;
use crate::format::store::segment::BYTES_PER_OBJECT;
use crate::snapshot::Trees;

/// The stored bytes that forgetting a snapshot would free.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exclusive {
    pub alone: u64,
    pub with_older: u64,
}

struct Weighed {
    weight: u64,
    base: Option<ObjectId>,
    is_counted: bool,
}

/// Weighs snapshots one after the other, counting what they share once. An object weighs its share of its block.
pub(crate) struct Scale<'a> {
    trees: &'a Trees,
    /// The plain size of each block, by its pack and its offset.
    blocks: HashMap<(u32, u32), u64>,
    needs: Needs,
    /// Each object that has ever been on it. Looking one up in the index is what takes the time.
    known: HashMap<ObjectId, Weighed>,
    /// How many objects on it the store lacks.
    absent: usize,
    total: u64,
}

impl<'a> Scale<'a> {
    pub fn new(trees: &'a Trees) -> Result<Self> {
        let mut blocks = HashMap::new();
        for row in trees.reader().index().rows() {
            let row = row?;
            *blocks.entry((row.pack, row.offset)).or_default() += u64::from(row.size);
        }
        Ok(Self { trees, blocks, needs: Needs::default(), known: HashMap::new(), absent: 0, total: 0 })
    }

    /// Takes all snapshots off it.
    pub fn clear(&mut self) {
        self.needs = Needs::default();
        for object in self.known.values_mut() {
            object.is_counted = false;
        }
        self.absent = 0;
        self.total = 0;
    }

    /// Adds these snapshots, and returns what all so far weigh, with the bases of their deltas.
    pub fn add(&mut self, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<u64> {
        self.needs.add(self.trees, snapshots)?;
        self.count_new_objects()?;
        self.needs.objects.clear();
        Ok(self.total)
    }

    /// The same for one snapshot, which is taken off again if that is more than `most`.
    pub fn add_within(&mut self, snapshot: ObjectId, most: u64) -> Result<Option<u64>> {
        let before = self.total;
        self.needs.add(self.trees, [snapshot])?;
        let counted = self.count_new_objects()?;
        if self.total <= most {
            self.needs.objects.clear();
            return Ok(Some(self.total));
        }
        self.needs.take_back();
        for (id, _) in counted {
            if let Some(object) = self.known.get_mut(&id) {
                object.is_counted = false;
            }
        }
        self.total = before;
        Ok(None)
    }

    /// Adds one entry of a snapshot, and returns by how much that raises the weight.
    pub fn add_entry(&mut self, path: &RelPath, entry: &Entry) -> Result<u64> {
        let before = self.total;
        self.needs.add_entry(self.trees, path, entry)?;
        self.count_new_objects()?;
        self.needs.objects.clear();
        Ok(self.total - before)
    }

    /// How often it has met an object that is missing or cannot be read.
    pub fn unreadable(&self) -> usize {
        self.needs.unreadable.len() + self.absent
    }

    /// For each snapshot of `history`, which is oldest first: what only it needs, and what only it and older ones do.
    /// What one of `others` needs counts for neither.
    pub fn exclusive(&mut self, history: &[ObjectId], others: Vec<ObjectId>) -> Result<Vec<Exclusive>> {
        self.clear();
        let mut first_needed_by = HashMap::new();
        for (position, snapshot) in history.iter().enumerate() {
            for (object, _) in self.add_listing_objects(*snapshot)? {
                first_needed_by.insert(object, position);
            }
        }

        // From the newest back, each snapshot adds what it is the last to need.
        self.clear();
        self.add(others)?;
        let mut weights = vec![Exclusive::default(); history.len()];
        for (position, snapshot) in history.iter().enumerate().rev() {
            for (object, weight) in self.add_listing_objects(*snapshot)? {
                weights[position].with_older += weight;
                if first_needed_by.get(&object) == Some(&position) {
                    weights[position].alone += weight;
                }
            }
        }
        for position in 1..weights.len() {
            weights[position].with_older += weights[position - 1].with_older;
        }
        Ok(weights)
    }

    /// Adds a snapshot, and returns the objects that are new on the scale, with their weights.
    fn add_listing_objects(&mut self, snapshot: ObjectId) -> Result<Vec<(ObjectId, u64)>> {
        self.needs.add(self.trees, [snapshot])?;
        let counted = self.count_new_objects()?;
        self.needs.objects.clear();
        Ok(counted)
    }

    /// Returns those that it has counted, with their weights.
    fn count_new_objects(&mut self) -> Result<Vec<(ObjectId, u64)>> {
        let index = self.trees.reader().index();
        let mut waiting: Vec<ObjectId> = self.needs.objects.iter().map(|(id, _)| *id).collect();
        let mut counted = Vec::new();
        while let Some(id) = waiting.pop() {
            let object = match self.known.entry(id) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(unknown) => {
                    let Some(row) = index.first_copy(&id)? else {
                        self.absent += 1;
                        continue;
                    };
                    let block = self.blocks.get(&(row.pack, row.offset)).copied().unwrap_or(0).max(1);
                    let weight = u64::from(row.length) * u64::from(row.size) / block + BYTES_PER_OBJECT;
                    unknown.insert(Weighed { weight, base: row.base.map(|base| base.id), is_counted: false })
                }
            };
            if !object.is_counted {
                object.is_counted = true;
                self.total += object.weight;
                waiting.extend(object.base);
                counted.push((id, object.weight));
            }
        }
        Ok(counted)
    }
}
