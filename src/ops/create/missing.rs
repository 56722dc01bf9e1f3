//! The roots and single files of a source that are not there.

use std::path::Path;

use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::Source;
use crate::format::HistoryId;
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
    /// Whether it has anything at this path of a root. If that cannot be read, it may have.
    pub fn had_content(self, root: &Source, path: &RelPath) -> bool {
        let state = self.store.state();
        let Some(listing) = latest(state.snapshots(self.history)).filter(|listing| listing.files > 0) else {
            return false;
        };
        let path = in_snapshot(root.root_name.as_ref(), path);
        let has_content = |trees: Trees| trees.has_content_in(&trees.record(&listing.id)?, &path);
        Trees::open(self.store).and_then(has_content).unwrap_or(true)
    }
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
    earlier: Option<Earlier<'_>>,
) -> Vec<String> {
    let missing = match scan {
        Some(scan) => missing_files(root, scan),
        None if root.files.is_empty() => vec![RelPath::root()],
        None => single_files(root),
    };
    let declared = root.root_name.as_ref().and_then(|name| source.manifest.roots.get(name));
    let mut sentences = Vec::new();
    for path in missing {
        let is_declared = declared.is_some_and(|declared| {
            path.is_root() || declared.files.iter().any(|file| path.to_path() == Path::new(file))
        });
        if !is_declared || earlier.is_some_and(|earlier| earlier.had_content(root, &path)) {
            let place = if path.is_root() { root.root.clone() } else { root.root.join(path.to_path()) };
            sentences.push(format!("{} does not exist", escape_path(&place)));
        }
    }
    sentences
}
