//! The snapshots in which a path changed. A damaged snapshot is reported and passed over, so it hides no other.

use super::diff::{DifferenceKind, diff};
use super::side::Side;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::HistoryId;
use crate::format::snapshot::Entry;
use crate::format::store::{Listing, Version};
use crate::snapshot::{Snapshot, Trees};

/// A snapshot in which a path differs from the snapshot before.
pub(crate) struct Revision {
    pub listing: Listing,
    pub kind: DifferenceKind,
    /// `None` where the path was removed.
    pub entry: Option<Entry>,
    /// How many paths beneath it differ from the snapshot before.
    pub beneath: u64,
}

/// The revisions of `path`, oldest first, and the damage that kept any snapshot from being looked at.
/// Safety snapshots are filed under the host that restored, so their history may be another.
pub(crate) fn history(
    trees: &Trees,
    source: &HistoryId,
    safety_source: &HistoryId,
    path: &RelPath,
) -> Result<(Vec<Revision>, Vec<Error>)> {
    let store = trees.store();
    let mut revisions = Vec::new();
    let mut damage = Vec::new();
    let mut previous = None;
    for listing in in_order(store.state().snapshots(source)) {
        store.system().check_interrupt()?;
        let (side, revision) = match look_at(trees, source, listing, previous.as_ref(), path) {
            Ok(looked) => looked,
            Err(error) if error.kind() == ErrorKind::Damaged => {
                damage.push(error);
                continue;
            }
            Err(error) => return Err(error),
        };
        // A gap says nothing of the path, so the next snapshot is compared with the one before the gap.
        let is_gap = revision.as_ref().is_some_and(|revision| revision.kind == DifferenceKind::Unreadable);
        if !is_gap {
            previous = Some(side);
        }
        if let Some(revision) = revision {
            revisions.push(revision);
        }
    }
    for listing in store.state().snapshots(safety_source).iter().filter(|listing| listing.version.is_safety()) {
        match displaced_in(trees, safety_source, listing, path, &revisions) {
            Ok(None) => {}
            Ok(Some(revision)) => {
                let later = revisions.iter().position(|other| other.listing.created > listing.created);
                revisions.insert(later.unwrap_or(revisions.len()), revision);
            }
            Err(error) if error.kind() == ErrorKind::Damaged => damage.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok((revisions, damage))
}

/// What a restore displaced at `path`, if that is a file which none of the `known` revisions has, or a directory that
/// none has at all. The safety snapshot may be the only copy of it.
fn displaced_in(
    trees: &Trees,
    source: &HistoryId,
    listing: &Listing,
    path: &RelPath,
    known: &[Revision],
) -> Result<Option<Revision>> {
    let record = Snapshot::load(trees, source, listing)?.record;
    let Some(entry) = trees.find(&record.root, path)?.filter(|entry| !entry.is_gap()) else { return Ok(None) };
    if known.iter().any(|revision| revision.entry.as_ref().is_some_and(|other| other.holds_the_same(&entry))) {
        return Ok(None);
    }
    let kind = if known.is_empty() { DifferenceKind::Added } else { DifferenceKind::Changed };
    Ok(Some(Revision { listing: listing.clone(), kind, entry: Some(entry), beneath: 0 }))
}

/// Opens a snapshot, and finds out whether `path` changed in it.
fn look_at<'a>(
    trees: &'a Trees,
    source: &HistoryId,
    listing: &Listing,
    previous: Option<&Side<'_>>,
    path: &RelPath,
) -> Result<(Side<'a>, Option<Revision>)> {
    let snapshot = Snapshot::load(trees, source, listing)?;
    let side = Side::stored(trees, &snapshot.record)?;
    let revision = revision_in(&side, listing, previous, path).map_err(|error| error.within(listing.version))?;
    Ok((side, revision))
}

/// `None` if `path` is as it was in the `previous` snapshot, times aside.
fn revision_in(
    side: &Side<'_>,
    listing: &Listing,
    previous: Option<&Side<'_>>,
    path: &RelPath,
) -> Result<Option<Revision>> {
    let entry = side.find(path)?;
    let mut kind = None;
    let mut beneath = 0;
    if entry.as_ref().is_some_and(Entry::is_gap) {
        kind = Some(DifferenceKind::Unreadable);
    } else if let Some(previous) = previous {
        diff(previous, side, path, &mut |difference| {
            if difference.kind == DifferenceKind::Touched {
                return Ok(());
            }
            if difference.path == path {
                kind = Some(difference.kind);
            } else {
                beneath += 1;
            }
            Ok(())
        })?;
    } else if entry.is_some() {
        kind = Some(DifferenceKind::Added);
    }
    // A directory has changed if anything in it has.
    if beneath > 0 && matches!(kind, None | Some(DifferenceKind::Attributes)) {
        kind = Some(DifferenceKind::Changed);
    }
    Ok(kind.map(|kind| Revision { listing: listing.clone(), kind, entry, beneath }))
}

/// By version, since a clock can be wrong. But the versions of backdated imports and of salvaged snapshots say nothing
/// of their age, so they go where their dates put them. Safety snapshots hold only a part of the root, and are looked
/// at apart.
pub(super) fn in_order(snapshots: &[Listing]) -> Vec<&Listing> {
    let mut order = Vec::new();
    let mut placed_by_date = Vec::new();
    for listing in snapshots.iter().filter(|listing| !listing.version.is_safety()) {
        if listing.backdated || listing.version == Version::Salvaged {
            placed_by_date.push(listing);
        } else {
            order.push(listing);
        }
    }
    order.sort_by_key(|listing| listing.version);
    for listing in placed_by_date {
        let first_newer = order.iter().position(|other| other.created > listing.created);
        order.insert(first_newer.unwrap_or(order.len()), listing);
    }
    order
}
