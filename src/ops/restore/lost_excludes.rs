//! Restoring a source whose exclude file went with its root. What the file excluded is still never touched.

use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::text::escape_path;
use crate::config::{Context, Source, host_for_writing};
use crate::format::HistoryId;
use crate::ops::choose::Chosen;
use crate::snapshot::{latest, rules_of};
use crate::store::unless_damaged;

/// The source to restore into, with all of its excludes known.
///
/// A restore always spares what its own snapshot excluded. The file may have gained lines since, and the source's
/// latest snapshot has the last that is known of them.
pub(super) fn with_known_excludes(context: &Context, target: &Source, chosen: &Chosen) -> Result<Source> {
    let Some(lost) = target.lost_exclude_file().map(escape_path) else { return Ok(target.clone()) };
    let has_files = match std::fs::read_dir(&target.root) {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => target.root.exists(),
    };
    if !has_files {
        return target.with_stand_in(Vec::new());
    }
    let Chosen { trees, snapshot } = chosen;
    let id = HistoryId { name: target.name.clone(), host: host_for_writing(context)? };
    let state = trees.store().state();
    let (version, rules) = if let Some(listing) = latest(state.snapshots(&id))
        && let Some(record) = unless_damaged(trees.record(&listing.id))?
    {
        (listing.version, rules_of(&record)?)
    } else if snapshot.source.name == target.name {
        (snapshot.listing.version, rules_of(&snapshot.record)?)
    } else {
        // Nothing is known of the lost patterns, so this fails.
        target.check_exclude_files()?;
        return Ok(target.clone());
    };
    let message = format!("the exclude file {lost} is missing, so the excludes of {version} stand in for it");
    context.warn(Topic::Exclude, message);
    target.with_stand_in(rules.excludes.patterns)
}
