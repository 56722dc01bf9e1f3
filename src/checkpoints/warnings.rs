//! What a rewind cannot bring back, although its plan shows nothing amiss.

use super::failures::failures_of;
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::text::{escape, some_of};
use crate::config::{Context, Project};
use crate::ops::changes::left_out_of;
use crate::ops::choose::Chosen;
use crate::root::is_in_git;

/// `paths` are those that are rewound, or none for all.
pub(super) fn warn_before_rewind(context: &Context, project: &Project, chosen: &Chosen, paths: &[RelPath]) {
    let snapshot = &chosen.snapshot;
    if snapshot.listing.checkpoint().is_none() {
        return;
    }
    let version = snapshot.listing.version_text();
    let mut gone = Vec::new();
    for path in left_out_of(&snapshot.record).into_keys() {
        let is_selected = paths.is_empty() || paths.iter().any(|selected| path.starts_with(selected));
        if is_selected && !is_in_git(&path) && project.root.join(path.to_path()).symlink_metadata().is_err() {
            gone.push(path);
        }
    }
    if !gone.is_empty() {
        let message = format!(
            "{version} left these out, and they are gone: {}. They do not come back, and one that was moved may be \
             removed under its new name",
            some_of(&gone)
        );
        context.warn(Topic::Project, message);
    }

    let failures = failures_of(context, &project.root);
    if let Some(failure) = failures.last().filter(|failure| failure.time > snapshot.listing.created.timestamp()) {
        let message = format!(
            "checkpoints have failed since {version}, so this may go back further than you mean: {}",
            escape(&failure.problem)
        );
        context.warn(Topic::Project, message);
    }
}
