//! The objects that some snapshots need, found by walking them, and whether a state of the store has them all.

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::Entry;
use crate::format::store::State;
use crate::format::{ObjectId, ObjectKind};
use crate::snapshot::{ObjectVisitor, Reach, Seen, Trees};
use crate::store::Index;

#[derive(Default)]
pub(super) struct Needs {
    /// In the order of the snapshots that first need them.
    pub objects: Vec<(ObjectId, ObjectKind)>,
    /// The records, trees and lists among them that could not be read. What lies beneath those is unknown.
    pub unreadable: Vec<ObjectId>,
    seen: Seen,
}

impl Needs {
    pub fn of(trees: &Trees, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<Self> {
        let mut needs = Self::default();
        needs.add(trees, snapshots)?;
        Ok(needs)
    }

    /// Walks what `snapshots` need beyond what it has already.
    pub fn add(&mut self, trees: &Trees, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        for snapshot in snapshots {
            self.walk(trees, |reach, visit| reach.snapshot(snapshot, visit))?;
        }
        Ok(())
    }

    /// The same for one entry of a snapshot.
    pub fn add_entry(&mut self, trees: &Trees, path: &RelPath, entry: &Entry) -> Result<()> {
        self.walk(trees, |reach, visit| reach.entry(path, entry, visit))
    }

    fn walk(
        &mut self,
        trees: &Trees,
        start: impl FnOnce(&mut Reach<'_>, &mut ObjectVisitor<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut reach = Reach::past_damage(trees, std::mem::take(&mut self.seen));
        start(&mut reach, &mut |id, kind| {
            self.objects.push((id, kind));
            Ok(())
        })?;
        self.unreadable.append(&mut reach.unreadable);
        self.seen = reach.seen;
        Ok(())
    }

    /// Empties `objects`, as if they had never been met.
    pub fn take_back(&mut self) {
        for object in self.objects.drain(..) {
            self.seen.remove(&object);
        }
    }

    /// The objects that are not present in `index`, in order.
    pub fn absent_from(&self, index: &Index) -> Result<Vec<(ObjectId, ObjectKind)>> {
        absent_from(&self.objects, index)
    }

    /// Whether the snapshots could be walked to the end, and all their objects are present in `index`.
    pub fn are_met_by(&self, index: &Index) -> Result<bool> {
        Ok(self.unreadable.is_empty() && self.absent_from(index)?.is_empty())
    }
}

/// Every listed snapshot. Within a history the newest comes first.
pub(super) fn newest_first(state: &State) -> Vec<ObjectId> {
    let mut ids: Vec<ObjectId> = state.all_snapshots().map(|(_, listing)| listing.id).collect();
    ids.reverse();
    ids
}

/// Those of `objects` that are not present in `index`, in order.
pub(super) fn absent_from(objects: &[(ObjectId, ObjectKind)], index: &Index) -> Result<Vec<(ObjectId, ObjectKind)>> {
    let if_absent = |&(id, kind): &(ObjectId, ObjectKind)| match index.has(&id) {
        Ok(true) => None,
        Ok(false) => Some(Ok((id, kind))),
        Err(error) => Some(Err(error)),
    };
    objects.par_iter().filter_map(if_absent).collect()
}
