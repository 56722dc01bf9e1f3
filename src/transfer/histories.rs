//! Which of a history's snapshots another store lacks.
//!
//! A version means one snapshot in every store. So two histories that disagree are never joined, and a
//! version that the destination has given out is never sent, even if it has forgotten it since. The exception is a
//! version that it awaits, because damage kept an earlier copy from sending it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::{History, Listing, State, Version};
use crate::format::{HistoryId, ObjectId, Time};

/// How many of a source's snapshots `to` lacks. If its history there is another one, that is all of them.
pub(crate) fn pending(from: &State, to: &State, source: &HistoryId) -> usize {
    let Some(ours) = from.histories.get(source) else { return 0 };
    match unsent(ours, to, source, &BTreeSet::new()) {
        Ok(snapshots) => snapshots.len(),
        Err(_) => saved(ours).count(),
    }
}

/// The versions of `source` whose snapshots `to` does not list under `target`.
pub(crate) fn not_listed<'a>(
    from: &'a State,
    source: &HistoryId,
    to: &State,
    target: &HistoryId,
) -> impl Iterator<Item = u64> + use<'a> {
    let there: HashSet<Version> = to.snapshots(target).iter().map(|listing| listing.version).collect();
    let ours = from.histories.get(source).into_iter().flat_map(saved);
    ours.filter(move |(_, listing)| !there.contains(&listing.version)).map(|(number, _)| number)
}

/// The snapshots that would continue `target` in `to`, with their versions, lowest first. It fails if `to`
/// has another history under that name. `passed_over` are versions that it awaits without knowing.
pub(super) fn unsent<'a>(
    ours: &'a History,
    to: &State,
    target: &HistoryId,
    passed_over: &BTreeSet<u64>,
) -> Result<Vec<(u64, &'a Listing)>> {
    let mut given_out = 0;
    let mut awaited = BTreeSet::new();
    if let Some(theirs) = to.histories.get(target) {
        if let Some(difference) = difference(ours, theirs) {
            let message = format!("the destination has another history of {target}: {difference}");
            return Err(Error::new(ErrorKind::Conflict, message).with_remedy(Remedy::CopyAsOtherHost));
        }
        given_out = theirs.last_saved;
        awaited = &theirs.awaited() | passed_over;
        for (number, _) in saved(theirs) {
            awaited.remove(&number);
        }
    }
    let mut new: Vec<_> = saved(ours).filter(|(number, _)| *number > given_out || awaited.contains(number)).collect();
    new.sort_by_key(|(number, _)| *number);
    Ok(new)
}

/// The ordinary snapshots, with their versions. Safety and salvaged snapshots are never copied, since they have
/// no version that would mean anything elsewhere.
pub(super) fn saved(history: &History) -> impl Iterator<Item = (u64, &Listing)> {
    history.snapshots.iter().filter_map(|listing| match listing.version {
        Version::Saved(number) => Some((number, listing)),
        Version::Safety(_) | Version::Salvaged => None,
    })
}

/// What a store knows of which snapshot has a version.
#[derive(Clone, Copy)]
struct Identity {
    id: ObjectId,
    created: Option<Time>,
    needs_format_2: bool,
    is_rewritten: bool,
}

impl Identity {
    fn of(listing: &Listing) -> Self {
        Self {
            id: listing.original_id(),
            created: Some(listing.created),
            needs_format_2: listing.needs_format_2(),
            is_rewritten: listing.original_id() != listing.id,
        }
    }

    /// `None` if there is no telling. A copy in a store of format 1 may have another id, and then only its time shows
    /// which snapshot it is.
    fn is_same_as(self, other: Self) -> Option<bool> {
        let may_have_new_id = self.needs_format_2 != other.needs_format_2 || self.is_rewritten || other.is_rewritten;
        if self.id == other.id || !may_have_new_id {
            return Some(self.id == other.id);
        }
        Some(self.created? == other.created?)
    }
}

/// Whether two listings, of two stores, stand for one snapshot.
pub(crate) fn is_same_snapshot(one: &Listing, other: &Listing) -> bool {
    Identity::of(one).is_same_as(Identity::of(other)) == Some(true)
}

pub(crate) fn is_same_history(ours: &History, theirs: &History) -> bool {
    difference(ours, theirs).is_none()
}

/// The identity of each version that is listed, and of the last one even if it has been forgotten.
fn identities(history: &History) -> BTreeMap<u64, Identity> {
    let mut known = BTreeMap::new();
    if let Some(id) = history.last_saved_id {
        let created = history.fields.get(&History::LAST_CREATED);
        let is_rewritten = created.is_some() && !history.rewrites().is_empty();
        known.insert(history.last_saved, Identity { id, created, needs_format_2: created.is_some(), is_rewritten });
    }
    known.extend(saved(history).map(|(number, listing)| (number, Identity::of(listing))));
    known
}

/// What shows that the two are not one history, if anything does.
fn difference(ours: &History, theirs: &History) -> Option<String> {
    let known_there = identities(theirs);
    let mut last_in_common = None;
    for (number, identity) in identities(ours) {
        match known_there.get(&number).and_then(|theirs| identity.is_same_as(*theirs)) {
            Some(true) => last_in_common = Some(number),
            Some(false) => return Some(format!("its v{number} is a different snapshot")),
            None => {}
        }
    }
    if let Some(difference) = difference_in_dates(ours, theirs, last_in_common.unwrap_or(0)) {
        return Some(difference);
    }
    if last_in_common.is_none()
        && let (Some(our_first), Some(their_first)) = (ours.first_id, theirs.first_id)
        && our_first != their_first
    {
        return Some("it began with a different snapshot".to_owned());
    }
    None
}

/// Catches a store that was put back from an old copy and then gave out the same versions again, when the
/// destination has forgotten those versions, so that no ids can be compared. The sign is that one of our
/// snapshots has a lower version than the destination's newest, yet was made later.
fn difference_in_dates(ours: &History, theirs: &History, last_in_common: u64) -> Option<String> {
    let truly_dated = saved(theirs).filter(|(_, listing)| !listing.backdated);
    let (newest, their_newest) = truly_dated.max_by_key(|(number, _)| *number)?;
    for (number, listing) in saved(ours) {
        if last_in_common < number && number < newest && listing.created > their_newest.created {
            return Some(format!("its v{newest} is older than this v{number}"));
        }
    }
    None
}
