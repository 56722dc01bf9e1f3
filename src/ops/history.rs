//! The snapshots in which a path changed.

use std::collections::HashMap;
use std::path::Path;

use super::choose::choose_history;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::distinct_times;
use crate::browse;
use crate::config::{Context, Sources, Stores, host_for_reading};
use crate::format::ObjectId;
use crate::report::{ChangeKind, EntryInfo, History, Revision, SnapshotInfo};
use crate::snapshot::{SourceRef, Trees};

/// Which snapshots a history goes through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Among {
    Saved,
    SavedAndSafety,
}

pub(crate) fn history(context: &Context, source: &SourceRef, typed: &Path, among: Among) -> Result<History> {
    let store = Stores::new(context).main()?;
    let id = choose_history(context, &store, source)?;
    let path = Sources::new(context).relative_path(&source.name, typed)?;
    let safety_id = source.on(&host_for_reading(context)?);
    let (mut found, mut damage) = browse::history(&Trees::open(&store)?, &id, &safety_id, &path)?;
    let is_unwanted = |revision: &mut browse::Revision| among == Among::Saved && revision.listing.version.is_safety();
    let unwanted: Vec<_> = found.extract_if(.., is_unwanted).map(|revision| revision.listing.version).collect();
    if found.is_empty() {
        // A snapshot that could not be read may have held it.
        if let Some(error) = damage.pop() {
            return Err(error);
        }
        let message = match unwanted.last() {
            Some(safety) => format!("{path} is in no snapshot of {source}, but it is in the safety snapshot {safety}"),
            None => format!("{path} is in no snapshot of {source}, nor in a safety snapshot"),
        };
        return Err(Error::new(ErrorKind::NotFound, message)
            .with_path(path.to_path())
            .with_remedy(Remedy::SeeContentsAndRules));
    }

    // A printed time has to select its snapshot among all, not only among those shown.
    let state = store.state();
    let mut all = state.snapshots(&id).to_vec();
    if safety_id != id {
        all.extend_from_slice(state.snapshots(&safety_id));
    }
    let times = distinct_times(all.iter().map(|listing| listing.created.timestamp()), context.zone.get());
    let mut times: HashMap<ObjectId, String> = all.iter().map(|listing| listing.id).zip(times).collect();

    let mut revisions = Vec::new();
    for revision in found {
        revisions.push(Revision {
            snapshot: SnapshotInfo::new(
                if revision.listing.version.is_safety() { &safety_id } else { &id },
                &revision.listing,
            ),
            change: ChangeKind::of(revision.kind),
            entry: revision.entry.map(|entry| EntryInfo::new(&path, &entry)),
            changed_beneath: revision.beneath,
            local_time: times.remove(&revision.listing.id).unwrap_or_default(),
        });
    }
    Ok(History { revisions, passed_over: damage.into_iter().map(|error| context.reword(error)).collect() })
}
