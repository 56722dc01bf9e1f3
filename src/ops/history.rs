//! The snapshots in which a path changed.

use std::collections::HashMap;
use std::path::Path;

use super::choose::choose_history;
use super::diff::{DiffOptions, compare};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::distinct_times;
use crate::browse::{self, DifferenceKind, Side};
use crate::config::{Context, Sources, Stores, host_for_reading};
use crate::format::ObjectId;
use crate::format::snapshot::Record;
use crate::report::{Change, ChangeKind, EntryInfo, History, Revision, SnapshotInfo};
use crate::snapshot::{SourceRef, Trees};

/// What a history shows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HistoryOptions {
    /// Also each safety snapshot that holds a version of the path which no other snapshot has.
    pub safety: bool,
    /// Give each revision its changes, with the lines that differ in text files.
    pub patch: bool,
}

pub(crate) fn history(
    context: &Context,
    source: &SourceRef,
    typed: &Path,
    options: &HistoryOptions,
) -> Result<History> {
    let store = Stores::new(context).main()?;
    let id = choose_history(context, &store, source)?;
    let path = Sources::new(context).relative_path(&source.name, typed)?;
    let safety_id = source.on(&host_for_reading(context)?);
    let trees = Trees::open(&store)?;
    let (mut found, mut damage) = browse::history(&trees, &id, &safety_id, &path)?;
    let is_unwanted = |revision: &mut browse::Revision| !options.safety && revision.listing.version.is_safety();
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
    let mut previous = None;
    for revision in found {
        let is_safety = revision.listing.version.is_safety();
        let mut changes = None;
        if options.patch {
            let record = trees.record(&revision.listing.id)?;
            match changes_since(context, &trees, previous.as_ref(), &record, &path) {
                Ok(found) => changes = Some(found),
                Err(error) if error.kind() == ErrorKind::Damaged => damage.push(error.within(revision.listing.version)),
                Err(error) => return Err(error),
            }
            if !is_safety && revision.kind != DifferenceKind::Unreadable {
                previous = Some(record);
            }
        }
        revisions.push(Revision {
            snapshot: SnapshotInfo::new(if is_safety { &safety_id } else { &id }, &revision.listing),
            changes,
            change: ChangeKind::of(revision.kind),
            entry: revision.entry.map(|entry| EntryInfo::new(&path, &entry)),
            changed_beneath: revision.beneath,
            local_time: times.remove(&revision.listing.id).unwrap_or_default(),
        });
    }
    Ok(History { revisions, passed_over: damage.into_iter().map(|error| context.reword(error)).collect() })
}

/// What differs at `path` and beneath it, times aside. Without a `previous` revision, all of it is new.
fn changes_since(
    context: &Context,
    trees: &Trees,
    previous: Option<&Record>,
    record: &Record,
    path: &RelPath,
) -> Result<Vec<Change>> {
    let old = match previous {
        Some(previous) => Side::stored(trees, previous)?,
        None => Side::gone(trees, record)?,
    };
    let options = DiffOptions { patch: true, ..DiffOptions::default() };
    let mut changes = Vec::new();
    compare(context, (&old, &Side::stored(trees, record)?), None, path, &options, &mut |change| {
        if change.change != ChangeKind::Touched {
            changes.push(change);
        }
        Ok(())
    })?;
    Ok(changes)
}
