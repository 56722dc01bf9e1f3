//! Looking at a live root without storing anything. No restore can run while the look is in use.

use super::enter::enter;
use super::root::{LiveRoot, missing_root};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::browse::Side;
use crate::capture::{Capture, Captured, SnapshotWriter};
use crate::config::{Context, Source, host_for_reading};
use crate::format::HistoryId;
use crate::os::{Lock, Phase};
use crate::root::{Filter, Root, Selection, StatCache};
use crate::snapshot::Trees;

/// Gives `work` what a snapshot would hold now at and beneath `path`.
pub(crate) fn look<T>(
    context: &Context,
    trees: &Trees,
    source: &Source,
    path: &RelPath,
    work: impl FnOnce(&Side<'_>) -> Result<T>,
) -> Result<T> {
    look_whole(context, trees, source, path, |root, filter, seen| {
        work(&Side::live(trees, root, filter.compiled.clone(), seen))
    })
}

/// The same, with the walk and all else that came of the look.
pub(crate) fn look_whole<T>(
    context: &Context,
    trees: &Trees,
    source: &Source,
    path: &RelPath,
    work: impl FnOnce(&dyn Root, &Filter, Captured) -> Result<T>,
) -> Result<T> {
    let store = trees.store();
    let live = LiveRoot::open(context, source)?;
    let id = HistoryId { name: source.name.clone(), host: host_for_reading(context)? };
    let _lock = enter(&live, Lock::Shared, Some(store))?;
    let mut filter = Filter { selection: Selection::beneath([path.clone()]), ..live.filter()? };
    let previous = live.previous(trees, &id)?;
    let seen = filter.retry_if_a_mount_ignores_case(live.root(), |filter, check| {
        let capture = Capture {
            root: live.root(),
            filter,
            writer: &SnapshotWriter::looking(trees),
            previous: previous.as_ref(),
            stat_cache: &StatCache::load(store.cache(), &id),
            tolerates: &|_, _| true,
            ignore_constraints: false,
            reuses_directories: false,
            vet: check,
        };
        capture.run(Phase::Comparing)
    })?;
    context.system.progress.end();
    let seen = seen.ok_or_else(|| missing_root(source))?;
    work(live.root(), &filter, seen)
}
