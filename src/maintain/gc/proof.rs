//! The proof that lets gc run without a lock: a commit retires packs only if every snapshot that is listed at that
//! very commit, including those that others have made since the survey, is wholly present without them.
//!
//! A pack that such a snapshot has come to rely on is held back, and the rest of the commit goes ahead. Each attempt
//! checks only what is new since the last, so that it is quick enough to get in between a busy writer's commits.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::debug;

use crate::base::error::{Error, Result};
use crate::format::FileName;
use crate::format::store::{Change, State};
use crate::maintain::needs::{Needs, absent_from, newest_first};
use crate::snapshot::Trees;
use crate::store::{Index, Reader};

/// Decides each attempt at one commit that retires packs.
pub(super) struct Proof<'a> {
    /// It grows by the needs of the snapshots that were committed since it was made.
    needs: &'a mut Needs,
    /// The packs that can go, as far as is known.
    going: BTreeSet<FileName>,
    /// The packs that were to go, and are needed after all.
    pub held: BTreeSet<FileName>,
    /// The state in which the first so many of the needed objects were last found present.
    proven: Option<(Arc<State>, usize)>,
}

impl<'a> Proof<'a> {
    pub fn new(needs: &'a mut Needs, packs: &BTreeSet<FileName>) -> Self {
        Self { needs, going: packs.clone(), held: BTreeSet::new(), proven: None }
    }

    /// The changes that retire all that can go from the state that `before` reads. It fails as overtaken if some
    /// listed snapshot is not whole there even with every pack.
    pub fn retirements(&mut self, before: Reader) -> Result<Vec<Change>> {
        let with_all = before.index();
        let state = with_all.state();
        let trees = Trees::new(Arc::new(before));
        self.needs.add(&trees, newest_first(state))?;
        if !self.needs.unreadable.is_empty() {
            return Err(Error::overtaken());
        }
        loop {
            let changes = retirements(&self.going, state);
            let after = Index::open(trees.store(), Arc::new(state.after(&changes)))?;
            // Only the loss of a pack can make a present object absent, so without one the last check holds.
            let checked = match &self.proven {
                Some((proven, count)) if !after.state().has_lost_packs_since(proven) => *count,
                _ => 0,
            };
            let absent = absent_from(&self.needs.objects[checked..], &after)?;
            if absent.is_empty() {
                self.proven = Some((after.state().clone(), self.needs.objects.len()));
                trees.system().check_interrupt()?;
                return Ok(changes);
            }
            let held_before = self.held.len();
            for (id, _) in &absent {
                for row in with_all.chain(id)?.unwrap_or_default() {
                    self.held.extend(self.going.take(with_all.pack_name(&row)));
                }
            }
            debug!(objects = absent.len(), held = self.held.len(), "snapshots need packs that were to be retired");
            if self.held.len() == held_before {
                return Err(Error::overtaken());
            }
        }
    }
}

/// The changes that retire those of `packs` that are still live in `state`.
pub(super) fn retirements(packs: &BTreeSet<FileName>, state: &State) -> Vec<Change> {
    packs.iter().filter(|name| state.packs.contains_key(name)).copied().map(Change::RetirePack).collect()
}
