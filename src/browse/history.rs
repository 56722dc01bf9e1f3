//! The snapshots in which a path changed. One that cannot be read hides nothing about the others.

use super::{Kind, Side, diff};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::SourceId;
use crate::snapshot::{Entry, Snapshot, Trees};
use crate::store::{Listing, Version};

pub(crate) struct Revision {
    pub listing: Listing,
    pub kind: Kind,
    /// `None` where the path was removed.
    pub entry: Option<Entry>,
    /// How many paths beneath it differ from the snapshot before.
    pub beneath: u64,
}

/// The revisions of `path`, oldest first, and the damage that kept any snapshot from being looked at.
pub(crate) fn history(trees: &Trees, source: &SourceId, path: &RelPath) -> Result<(Vec<Revision>, Vec<Error>)> {
    let store = trees.store();
    let (mut revisions, mut damage, mut last) = (Vec::new(), Vec::new(), None);
    for listing in in_order(store.state().snapshots(source)) {
        store.system().check_interrupt()?;
        let looked = Snapshot::load(trees, source, listing).and_then(|snapshot| {
            let side = Side::stored(trees, &snapshot.record)?;
            let revision = revise(last.as_ref(), &side, listing, path);
            Ok((revision.map_err(|error| error.within(listing.version))?, side))
        });
        match looked {
            Ok((revision, side)) => {
                // A gap says nothing, so the next snapshot is compared with the one before it.
                if revision.as_ref().is_none_or(|revision| revision.kind != Kind::Unreadable) {
                    last = Some(side);
                }
                revisions.extend(revision);
            }
            Err(error) if error.kind() == ErrorKind::Damaged => damage.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok((revisions, damage))
}

fn revise(last: Option<&Side<'_>>, side: &Side<'_>, listing: &Listing, path: &RelPath) -> Result<Option<Revision>> {
    let (entry, mut kind, mut beneath) = (side.find(path)?, None, 0);
    match last {
        _ if entry.as_ref().is_some_and(Entry::is_gap) => kind = Some(Kind::Unreadable),
        None => kind = entry.is_some().then_some(Kind::Added),
        Some(last) => diff(last, side, path, &mut |difference| {
            match difference.kind {
                Kind::Touched => {}
                own if difference.path == path => kind = Some(own),
                _ => beneath += 1,
            }
            Ok(())
        })?,
    }
    if beneath > 0 && matches!(kind, None | Some(Kind::Attributes)) {
        kind = Some(Kind::Changed);
    }
    Ok(kind.map(|kind| Revision { listing: listing.clone(), kind, entry, beneath }))
}

/// By version, with backdated imports and salvaged snapshots where their dates put them.
fn in_order(snapshots: &[Listing]) -> Vec<&Listing> {
    let whole = snapshots.iter().filter(|one| !one.version.is_safety());
    let (dated, mut order): (Vec<_>, Vec<_>) = whole.partition(|one| one.backdated || one.version == Version::Salvaged);
    order.sort_by_key(|one| one.version);
    for one in dated {
        order.insert(order.iter().position(|other| other.created > one.created).unwrap_or(order.len()), one);
    }
    order
}
