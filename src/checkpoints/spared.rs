//! Paths that stay safe from rewinds although they are no longer ignored.
//!
//! A rewind may put back a `.gitignore` that does not protect them, and the checkpoints further back do not have them.
//! So they are noted in the project's history, which no thinning touches, before the rules change.

use std::collections::HashSet;

use super::changes::left_out_of;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::config::{Context, Project, Source};
use crate::format::store::{Change, History};
use crate::manifest::Reason;
use crate::ops::choose::Chosen;
use crate::ops::live::LiveRoot;
use crate::store::{Store, unless_damaged};

/// Notes all that is ignored now, anywhere in the project.
pub(super) fn note_ignored_paths(context: &Context, store: &Store, project: &Project, source: &Source) -> Result<()> {
    let live = LiveRoot::open(context, source)?;
    let Some(scan) = live.root().scan(&live.filter()?)? else { return Ok(()) };
    store.making_room(|| {
        store.commit(|state| {
            let Some(history) = state.histories.get(&project.history) else { return Ok(Vec::new()) };
            let before = history.fields.get(&History::SPARED).unwrap_or_default();
            let mut spared = before.clone();
            spared.retain(|path, _| project.root.join(path.to_path()).symlink_metadata().is_ok());
            for ignored in scan.left_out.iter().filter(|one| matches!(one.reason, Reason::Ignored(_))) {
                spared.insert(ignored.path.clone(), history.last_saved);
            }
            if spared == before {
                return Ok(Vec::new());
            }
            Ok(vec![Change::SetOnHistory(project.history.clone(), History::SPARED.set_to(&spared))])
        })
    })?;
    Ok(())
}

/// Those that a rewind to `chosen` has to spare: they were noted after it, and no checkpoint has found them gone since.
pub(super) fn spared_paths(chosen: &Chosen, history: &History) -> Result<HashSet<RelPath>> {
    let Chosen { trees, snapshot } = chosen;
    let Some(target) = snapshot.listing.checkpoint() else { return Ok(HashSet::new()) };
    let left_out_by_target = left_out_of(&snapshot.record);
    let mut spared = history.fields.get(&History::SPARED).unwrap_or_default();
    spared.retain(|path, noted_after| target <= *noted_after && !left_out_by_target.contains_key(path));

    for later in &history.snapshots {
        let is_later_than = |noted_after: &u64| later.checkpoint() > Some(*noted_after);
        if !spared.values().any(is_later_than) {
            continue;
        }
        let Some(record) = unless_damaged(trees.record(&later.id))? else { continue };
        let left_out = left_out_of(&record);
        let is_gone = |path: &RelPath| {
            !path.ancestors().any(|path| left_out.contains_key(&path))
                && matches!(trees.find(&record.root, path), Ok(None))
        };
        spared.retain(|path, noted_after| !(is_later_than(noted_after) && is_gone(path)));
    }
    Ok(spared.into_keys().collect())
}
