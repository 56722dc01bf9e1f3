//! The roots and single files of a source that are not there.

use std::path::Path;

use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::Source;
use crate::format::store::State;
use crate::format::{HistoryId, ObjectId};
use crate::root::Scan;
use crate::snapshot::{Trees, in_snapshot, latest};
use crate::store::Store;

/// A history's latest snapshot, if it has one.
#[derive(Clone, Copy)]
pub(super) struct Earlier<'a> {
    pub store: &'a Store,
    pub history: &'a HistoryId,
}

impl Earlier<'_> {
    /// As [`had_content`], where the store's trees are not open yet.
    pub fn had_content(self, root: &Source, path: &RelPath) -> bool {
        latest_with_files(&self.store.state(), self.history).is_some()
            && Trees::open(self.store).map_or(true, |trees| had_content(&trees, self.history, root, path))
    }
}

/// Whether the history's latest snapshot has anything at this path of a root. If that cannot be read, it may have.
pub(super) fn had_content(trees: &Trees, history: &HistoryId, root: &Source, path: &RelPath) -> bool {
    let Some(id) = latest_with_files(&trees.store().state(), history) else { return false };
    let path = in_snapshot(root.root_name.as_ref(), path);
    trees.record(&id).and_then(|record| trees.has_content_in(&record, &path)).unwrap_or(true)
}

fn latest_with_files(state: &State, history: &HistoryId) -> Option<ObjectId> {
    latest(state.snapshots(history)).filter(|listing| listing.files > 0).map(|listing| listing.id)
}

/// Those of a root's single files that the walk neither found nor left out.
pub(super) fn missing_files(root: &Source, scan: &Scan) -> Vec<RelPath> {
    let mut files = single_files(root);
    files.retain(|file| scan.find(file).is_none() && !scan.left_out.iter().any(|one| one.path == *file));
    files
}

fn single_files(root: &Source) -> Vec<RelPath> {
    root.files.iter().filter_map(|file| RelPath::new(file.as_bytes()).ok()).collect()
}

/// A sentence for each gap that this root leaves. It has no `scan` if its directory is missing.
///
/// What a manifest adds may never have been made, and is a gap only if it has gone since the latest snapshot.
pub(super) fn missing_places(
    source: &Source,
    root: &Source,
    scan: Option<&Scan>,
    was_saved: impl Fn(&RelPath) -> bool,
) -> Vec<String> {
    let missing = match scan {
        Some(scan) => missing_files(root, scan),
        None if root.files.is_empty() => vec![RelPath::root()],
        None => single_files(root),
    };
    let declared = source.declaration_of(root);
    let mut sentences = Vec::new();
    for path in missing {
        let is_declared = declared.is_some_and(|declared| {
            path.is_root() || declared.files.iter().any(|file| path.to_path() == Path::new(file))
        });
        if !is_declared || was_saved(&path) {
            let place = if path.is_root() { root.root.clone() } else { root.root.join(path.to_path()) };
            sentences.push(format!("{} does not exist", escape_path(&place)));
        }
    }
    sentences
}
