//! Paths that stay safe from rewinds although they are no longer ignored.
//!
//! A rewind may put back a `.gitignore` that does not protect them, and the checkpoints further back do not have them.
//! So they are noted in the project's history, which no thinning touches, before each rewind.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::config::{Context, Project, Source};
use crate::format::store::{Change, History, Listing};
use crate::manifest::Reason;
use crate::ops::changes::{is_left_out, left_out_of};
use crate::ops::choose::Chosen;
use crate::ops::live::LiveRoot;
use crate::restore::Options;
use crate::root::Filter;
use crate::snapshot::Trees;
use crate::store::unless_damaged;

/// Notes all that today's rules or those of `chosen` ignore, anywhere in the project, before that is put back.
pub(super) fn note_ignored_paths(context: &Context, project: &Project, source: &Source, chosen: &Chosen) -> Result<()> {
    let Chosen { trees, snapshot } = chosen;
    let live = LiveRoot::open(context, source)?;
    let filter = live.filter()?;
    let today = ignored_under(&live, &filter)?;
    let mut by_target = BTreeMap::new();
    if let Some(target) = snapshot.listing.checkpoint() {
        let rules = live.project_filter_for(trees, &snapshot.record, &Options::default())?;
        let ignored = ignored_under(&live, &Filter { project: rules, ..filter })?;
        by_target.extend(ignored.difference(&today).map(|path| (path.clone(), target)));
        extend_to_checkpoints_without(&mut by_target, trees, trees.store().state().snapshots(&project.history))?;
    }

    let store = trees.store();
    store.making_room(|| {
        store.commit(|state| {
            let Some(history) = state.histories.get(&project.history) else { return Ok(Vec::new()) };
            let before = history.fields.get(&History::SPARED).unwrap_or_default();
            let mut spared = before.clone();
            spared.retain(|path, _| project.root.join(path.to_path()).symlink_metadata().is_ok());
            let by_today = today.iter().map(|path| (path.clone(), history.last_saved));
            for (path, number) in by_today.chain(by_target.clone()) {
                let last = spared.entry(path).or_default();
                *last = number.max(*last);
            }
            if spared == before {
                return Ok(Vec::new());
            }
            Ok(vec![Change::SetOnHistory(project.history.clone(), History::SPARED.set_to(&spared))])
        })
    })?;
    Ok(())
}

fn ignored_under(live: &LiveRoot<'_>, filter: &Filter) -> Result<BTreeSet<RelPath>> {
    let left_out = live.root().scan(filter)?.map(|scan| scan.left_out).unwrap_or_default();
    Ok(left_out.into_iter().filter(|one| matches!(one.reason, Reason::Ignored(_))).map(|one| one.path).collect())
}

/// Those that a rewind to `chosen` has to spare: they were noted after it, and no checkpoint has found them gone since.
pub(super) fn spared_paths(chosen: &Chosen, history: &History) -> Result<HashSet<RelPath>> {
    let Chosen { trees, snapshot } = chosen;
    let Some(target) = snapshot.listing.checkpoint() else { return Ok(HashSet::new()) };
    let left_out_by_target = left_out_of(&snapshot.record);
    let mut spared = history.fields.get(&History::SPARED).unwrap_or_default();
    spared.retain(|path, noted_after| target <= *noted_after && !left_out_by_target.contains_key(path));

    for later in &history.snapshots {
        for path in lacked_since_noted(trees, later, &spared)? {
            spared.remove(&path);
        }
    }
    Ok(spared.into_keys().collect())
}

/// The paths are there now. A checkpoint so far that lacks one is older than it, and must not count as finding it gone.
fn extend_to_checkpoints_without(noted: &mut BTreeMap<RelPath, u64>, trees: &Trees, all: &[Listing]) -> Result<()> {
    for later in all {
        let Some(number) = later.checkpoint() else { continue };
        for path in lacked_since_noted(trees, later, noted)? {
            noted.insert(path, number);
        }
    }
    Ok(())
}

/// The paths that are noted for an earlier checkpoint than this one, which neither holds them nor left them out.
fn lacked_since_noted(trees: &Trees, listing: &Listing, noted: &BTreeMap<RelPath, u64>) -> Result<Vec<RelPath>> {
    let is_earlier = |number: &u64| listing.checkpoint() > Some(*number);
    if !noted.values().any(is_earlier) {
        return Ok(Vec::new());
    }
    let Some(record) = unless_damaged(trees.record(&listing.id))? else { return Ok(Vec::new()) };
    let left_out = left_out_of(&record);
    let mut lacked = Vec::new();
    for (path, number) in noted {
        if is_earlier(number) && !is_left_out(path, &left_out) && matches!(trees.find(&record.root, path), Ok(None)) {
            lacked.push(path.clone());
        }
    }
    Ok(lacked)
}
