//! How many bytes of a store some snapshots account for.

use std::collections::{HashMap, HashSet};

use super::needs::Needs;
use crate::base::error::Result;
use crate::format::ObjectId;
use crate::format::store::segment::BYTES_PER_OBJECT;
use crate::snapshot::Trees;

/// Weighs snapshots one after the other, counting what they share once. An object weighs its share of its block.
pub(crate) struct Scale<'a> {
    trees: &'a Trees,
    /// The plain size of each block, by its pack and its offset.
    blocks: HashMap<(u32, u32), u64>,
    needs: Needs,
    counted: HashSet<ObjectId>,
    total: u64,
}

impl<'a> Scale<'a> {
    pub fn new(trees: &'a Trees) -> Result<Self> {
        let mut blocks = HashMap::new();
        for row in trees.reader().index().rows() {
            let row = row?;
            *blocks.entry((row.pack, row.offset)).or_default() += u64::from(row.size);
        }
        Ok(Self { trees, blocks, needs: Needs::default(), counted: HashSet::new(), total: 0 })
    }

    /// Takes all snapshots off it.
    pub fn clear(&mut self) {
        self.needs = Needs::default();
        self.counted.clear();
        self.total = 0;
    }

    /// Adds these snapshots, and returns what all so far weigh, with the bases of their deltas.
    pub fn add(&mut self, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<u64> {
        self.needs.add(self.trees, snapshots)?;
        let index = self.trees.reader().index();
        let mut waiting: Vec<ObjectId> = self.needs.objects.drain(..).map(|(id, _)| id).collect();
        while let Some(id) = waiting.pop() {
            if self.counted.insert(id)
                && let Some(row) = index.copies(&id)?.first()
            {
                let block = self.blocks.get(&(row.pack, row.offset)).copied().unwrap_or(0).max(1);
                self.total += u64::from(row.length) * u64::from(row.size) / block + BYTES_PER_OBJECT;
                waiting.extend(row.base.map(|base| base.id));
            }
        }
        Ok(self.total)
    }
}
