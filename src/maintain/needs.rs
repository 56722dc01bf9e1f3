//! What the listed snapshots need, and the proof that a state of the store still has all of it.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use crate::base::error::{Error, Result};
use crate::format::{ObjectId, ObjectKind, SourceId};
use crate::snapshot::{Reach, Trees};
use crate::store::{Index, Listing, Reader, State};

#[derive(Default)]
pub(super) struct Needs {
    /// Those of newer snapshots first.
    pub objects: Vec<(ObjectId, ObjectKind)>,
    /// The records, trees and lists among them that could not be read. What lies beneath is unknown.
    pub unreadable: Vec<ObjectId>,
    snapshots: HashSet<ObjectId>,
}

impl Needs {
    pub fn of(trees: &Trees, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<Self> {
        let mut needs = Self::default();
        needs.add(trees, snapshots)?;
        Ok(needs)
    }

    fn add(&mut self, trees: &Trees, snapshots: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        let mut reach = Reach::past_damage(trees);
        for id in snapshots.into_iter().filter(|id| self.snapshots.insert(*id)) {
            reach.snapshot(id, &mut |id, kind| {
                self.objects.push((id, kind));
                Ok(())
            })?;
        }
        self.unreadable.append(&mut reach.unreadable);
        Ok(())
    }

    /// The objects that are not present in `index`, in order.
    pub fn absent_from(&self, index: &Index) -> Result<Vec<(ObjectId, ObjectKind)>> {
        let absent = |object: &(ObjectId, ObjectKind)| index.has(&object.0).map(|has| (!has).then_some(*object));
        self.objects.par_iter().filter_map(|object| absent(object).transpose()).collect()
    }

    pub fn are_met_by(&self, index: &Index) -> Result<bool> {
        Ok(self.unreadable.is_empty() && self.absent_from(index)?.is_empty())
    }
}

/// Every listed snapshot. Within a history the newest comes first.
pub(super) fn newest_first(state: &State) -> Vec<ObjectId> {
    let mut all: Vec<(&SourceId, &Listing)> = state.all_snapshots().collect();
    all.reverse();
    all.into_iter().map(|(_, listing)| listing.id).collect()
}

/// Checks each attempt at one commit that retires packs.
pub(super) struct Proof<'a> {
    needs: &'a Needs,
    /// Of the snapshots that were committed since `needs` was made.
    later: Needs,
    /// The state in which all of that was last found present.
    proven: Option<Arc<State>>,
}

impl<'a> Proof<'a> {
    pub fn new(needs: &'a Needs) -> Self {
        Self { needs, later: Needs::default(), proven: None }
    }

    /// Fails as overtaken unless every snapshot listed in the state that `after` reads is wholly present there.
    pub fn check(&mut self, after: Reader) -> Result<()> {
        let (index, trees) = (after.index(), Trees::new(after.into()));
        let unknown = newest_first(index.state()).into_iter().filter(|id| !self.needs.snapshots.contains(id));
        self.later.add(&trees, unknown)?;
        // Only the loss of a pack can make a present object absent.
        let still_holds = self.proven.take().is_some_and(|proven| !index.state().has_lost_packs_since(&proven));
        if !((still_holds || self.needs.are_met_by(&index)?) && self.later.are_met_by(&index)?) {
            return Err(Error::overtaken());
        }
        self.proven = Some(index.state().clone());
        trees.system().check_interrupt()
    }
}
