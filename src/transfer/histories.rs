//! Which of a history's snapshots another store lacks.
//!
//! A version means one snapshot in every store. So two histories that disagree are never joined, and a
//! version that the destination has given out is never sent, even if it has forgotten it since.

use std::collections::{BTreeMap, HashSet};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::{ObjectId, SourceId};
use crate::store::{History, Listing, State, Version};

/// How many of a source's snapshots `to` lacks. If its history there is another one, that is all of them.
pub(crate) fn pending(from: &State, to: &State, source: &SourceId) -> usize {
    from.histories.get(source).map_or(0, |ours| unsent(ours, to, source).map_or(saved(ours).count(), |new| new.len()))
}

/// The versions of `source` whose snapshots `to` does not list under `target`.
pub(crate) fn not_listed<'a>(
    from: &'a State,
    source: &SourceId,
    to: &State,
    target: &SourceId,
) -> impl Iterator<Item = u64> + use<'a> {
    let there: HashSet<ObjectId> = to.snapshots(target).iter().map(|listing| listing.id).collect();
    let ours = from.histories.get(source).into_iter().flat_map(saved);
    ours.filter(move |(_, listing)| !there.contains(&listing.id)).map(|(number, _)| number)
}

/// The snapshots that would continue `target` in `to`, in the order of their versions.
pub(super) fn unsent<'a>(ours: &'a History, to: &State, target: &SourceId) -> Result<Vec<(u64, &'a Listing)>> {
    let theirs = to.histories.get(target);
    if let Some(difference) = theirs.and_then(|theirs| difference(ours, theirs)) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("the destination has another history of {target}: {difference}"),
        )
        .with_remedy(Remedy::CopyAsOtherHost));
    }
    let given_out = theirs.map_or(0, |theirs| theirs.last_saved);
    let mut new: Vec<_> = saved(ours).filter(|(number, _)| *number > given_out).collect();
    new.sort_by_key(|(number, _)| *number);
    Ok(new)
}

/// Safety and salvaged snapshots have no version that would mean anything elsewhere.
pub(super) fn saved(history: &History) -> impl Iterator<Item = (u64, &Listing)> {
    history.snapshots.iter().filter_map(|listing| match listing.version {
        Version::Saved(number) => Some((number, listing)),
        Version::Safety(_) | Version::Salvaged => None,
    })
}

fn known_ids(history: &History) -> BTreeMap<u64, ObjectId> {
    let last = history.last_saved_id.map(|id| (history.last_saved, id));
    saved(history).map(|(number, listing)| (number, listing.id)).chain(last).collect()
}

/// What shows that the two are not one history, if anything does.
fn difference(ours: &History, theirs: &History) -> Option<String> {
    let (our_ids, their_ids) = (known_ids(ours), known_ids(theirs));
    let common: Vec<_> =
        our_ids.iter().filter_map(|(number, id)| Some((*number, id == their_ids.get(number)?))).collect();
    if let Some((number, _)) = common.iter().find(|(_, same)| !same) {
        return Some(format!("its v{number} is a different snapshot"));
    }
    // Where it has forgotten the versions to compare, only their dates show that this history was put back and went on.
    let agreed = common.last().map_or(0, |(number, _)| *number);
    if let Some((newest, theirs)) = saved(theirs).filter(|(_, one)| !one.backdated).max_by_key(|(number, _)| *number)
        && let Some((number, _)) =
            saved(ours).find(|(number, one)| (agreed + 1..newest).contains(number) && one.created > theirs.created)
    {
        return Some(format!("its v{newest} is older than this v{number}"));
    }
    if !common.is_empty() {
        return None;
    }
    let (our_first, their_first) = ours.first_id.zip(theirs.first_id)?;
    (our_first != their_first).then(|| "it began with a different snapshot".to_owned())
}
