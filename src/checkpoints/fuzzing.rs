//! What the fuzzer needs of checkpoints: all that is worked out from a project's history.

use std::sync::Arc;

use super::keep::{aged_out, last_turn, protected};
use super::lineage::way_back;
use super::runs::{continues_run, safety_to_undo};
use super::spared::spared_paths;
use super::steps::Steps;
use crate::base::error::Result;
use crate::config::{Context, Project, root_of};
use crate::format::store::State;
use crate::maintain::forgetting;
use crate::ops::choose::Chosen;
use crate::snapshot::{Snapshot, Trees};

/// Repeated rewinds have to go ever further back, and thinning must not take the end of the last turn.
pub(crate) fn follow(context: &Context, trees: &Arc<Trees>, state: &State) -> Result<()> {
    let _ = protected(context, state, None);
    for (id, history) in &state.histories {
        let listings = &history.snapshots;
        let way = way_back(listings, history.unlisted_moves(), &[]);
        assert!(way.len() <= listings.len());

        let turn = last_turn(listings, &Steps::load(context, id, listings));
        let going = aged_out(listings, &turn, context.system.clock.now());
        assert!(turn.last().is_none_or(|newest| going.iter().all(|listing| listing.id != newest.id)));
        let _ = state.after(&forgetting(id, history, listings));

        let root = root_of(history).unwrap_or_default();
        let _ = safety_to_undo(&Project::new(&root, &root)?, history);
        continues_run(trees, history)?;
        if let Some(target) = way.last() {
            spared_paths(&Chosen { trees: trees.clone(), snapshot: Snapshot::load(trees, id, target)? }, history)?;
        }
    }
    Ok(())
}
