//! Runs of rewinds. Rewinds with no work between them are one run, which repeated undos take back to its start.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::Project;
use crate::format::snapshot::Record;
use crate::format::store::{History, Listing, Move, Version};
use crate::ops::changes::{count_changes, is_left_out, left_out_of};
use crate::root::is_in_git;
use crate::snapshot::Trees;
use crate::store::unless_damaged;

/// The safety snapshot that an undo puts back, if none is named.
pub(super) fn safety_to_undo(project: &Project, history: &History) -> Result<u64> {
    let root = escape_path(&project.root);
    match next_to_undo(&history.snapshots) {
        Some(safety) if safety <= history.undo_barrier() => {
            let message =
                format!("the last rewind of {root} cannot be undone: its safety snapshot is gone, or was never taken");
            Err(Error::new(ErrorKind::NotFound, message)
                .with_hint(format!("to undo an earlier one all the same, name its safety snapshot, such as u{safety}")))
        }
        Some(safety) => Ok(safety),
        None => Err(Error::new(ErrorKind::NotFound, format!("there is no rewind of {root} to undo"))
            .with_remedy(Remedy::SeeTimeline)),
    }
}

/// That of the last rewind in the latest run of them which is not undone.
/// If all are, it is the newest, so that a further undo redoes, as with a source.
fn next_to_undo(listings: &[Listing]) -> Option<u64> {
    let mut to_undo = Vec::new();
    let mut newest = None;
    for listing in listings {
        let Version::Safety(number) = listing.version else { continue };
        newest = Some(number);
        match listing.fields.get(&Listing::MOVE) {
            Some(Move::Undo { safety }) if to_undo.contains(&safety) => to_undo.retain(|other| *other != safety),
            Some(Move::Rewind { continues: false, .. }) => to_undo = vec![number],
            _ => to_undo.push(number),
        }
    }
    to_undo.pop().or(newest)
}

/// If `listing` is a safety snapshot, the snapshot that its restore put back, unless that is gone.
pub(super) fn put_back_after(trees: &Trees, history: &History, listing: &Listing) -> Result<Option<Record>> {
    let version = match listing.fields.get(&Listing::MOVE) {
        Some(Move::Rewind { checkpoint, .. }) => Version::Saved(checkpoint),
        Some(Move::Undo { safety }) => Version::Safety(safety),
        None => return Ok(None),
    };
    let Some(put_back) = history.snapshots.iter().find(|one| one.version == version) else { return Ok(None) };
    unless_damaged(trees.record(&put_back.id))
}

/// Whether a rewind now continues the run of the last one. A hook or a watcher records what that one wrote, which is no
/// work: the first checkpoint since has those paths as they were put back, and the newest has the same files.
pub(super) fn continues_run(trees: &Trees, history: &History) -> Result<bool> {
    let listings = &history.snapshots;
    let Some(at) = listings.iter().rposition(|listing| listing.version.is_safety()) else { return Ok(false) };
    let since = &listings[at + 1..];
    let (Some(first), Some(newest)) = (since.first(), since.last()) else { return Ok(true) };
    let Some(put_back) = put_back_after(trees, history, &listings[at])? else { return Ok(false) };
    let Some(scope) = trees.safety_scope(&trees.record(&listings[at].id)?)? else { return Ok(false) };

    let first = trees.record(&first.id)?;
    let left_out = left_out_of(&first);
    for path in &scope.paths {
        if is_in_git(path) || is_left_out(path, &left_out) {
            continue;
        }
        let written = trees.find(&put_back.root, path)?.filter(|entry| !entry.is_dir());
        let recorded = trees.find(&first.root, path)?.filter(|entry| !entry.is_dir());
        let is_the_same = match (written, recorded) {
            (Some(written), Some(recorded)) => written.holds_the_same(&recorded),
            (written, recorded) => written.is_none() && recorded.is_none(),
        };
        if !is_the_same {
            return Ok(false);
        }
    }
    let newest = trees.record(&newest.id)?;
    let changes = count_changes(trees, &first.root, &newest.root, &left_out_of(&newest))?;
    Ok(changes.added + changes.changed + changes.removed == 0)
}
