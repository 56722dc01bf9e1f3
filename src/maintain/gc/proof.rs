//! The proof that lets gc run without a lock: a commit retires packs only if every snapshot that is listed at that
//! very commit, including those that others have made since the survey, is wholly present without them.

use std::sync::Arc;

use tracing::debug;

use crate::base::error::{Error, Result};
use crate::format::store::State;
use crate::maintain::needs::{Needs, newest_first};
use crate::snapshot::Trees;
use crate::store::Reader;

/// Checks each attempt at one commit that retires packs.
pub(super) struct Proof<'a> {
    needs: &'a Needs,
    /// The needs of the snapshots that were committed since `needs` was made.
    later: Needs,
    /// The state in which all of `needs` was last found present.
    proven: Option<Arc<State>>,
}

impl<'a> Proof<'a> {
    pub fn new(needs: &'a Needs) -> Self {
        Self { needs, later: Needs::default(), proven: None }
    }

    /// Fails as overtaken unless every snapshot listed in the state that `after` reads is wholly present there.
    pub fn check(&mut self, after: Reader) -> Result<()> {
        let index = after.index();
        let trees = Trees::new(Arc::new(after));
        let new_snapshots = newest_first(index.state()).into_iter().filter(|id| !self.needs.covers(id));
        self.later.add(&trees, new_snapshots)?;

        // Only the loss of a pack can make a present object absent, so without one the last attempt's check holds.
        let still_holds = match self.proven.take() {
            Some(proven) => !index.state().has_lost_packs_since(&proven),
            None => false,
        };
        let surveyed_are_whole = still_holds || self.needs.are_met_by(&index)?;
        if !surveyed_are_whole || !self.later.are_met_by(&index)? {
            debug!("a listed snapshot would not be whole without the packs that were to be retired");
            return Err(Error::overtaken());
        }
        self.proven = Some(index.state().clone());
        trees.system().check_interrupt()
    }
}
