//! Looking at a live root without storing anything. No restore can run while the look is in use.

use super::create::{latest_root, missing_root};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::browse::Side;
use crate::capture::{Capture, SnapshotWriter};
use crate::config::{Machine, Source};
use crate::format::SourceId;
use crate::os::{Lock, Phase};
use crate::root::{Filter, Selection, StatCache};
use crate::snapshot::Trees;

impl Machine {
    /// Gives `work` what a snapshot would hold now at and beneath `path`.
    pub fn look<T>(
        &self,
        trees: &Trees,
        source: &Source,
        path: &RelPath,
        work: impl FnOnce(&Side<'_>) -> Result<T>,
    ) -> Result<T> {
        let (store, root) = (trees.store(), self.root_of(source)?);
        let id = SourceId { name: source.name.clone(), host: self.reading_host()? };
        let _entered = self.enter(source, &*root, Lock::Shared, Some(store))?;
        let mut filter = Filter { selection: Selection::beneath([path.clone()]), ..self.filter_of(source, &*root)? };
        let seen = filter.fitting_to_mounts(&*root, |filter, check| {
            Capture {
                root: &*root,
                filter,
                writer: &SnapshotWriter::looking(trees),
                earlier: latest_root(trees, &id)?.as_ref(),
                stat_cache: &StatCache::load(store.cache(), &id),
                tolerates: &|_, _| true,
                ignore_constraints: false,
                vet: check,
            }
            .run(Phase::Comparing)
        })?;
        self.system.progress.end();
        work(&Side::live(trees, &*root, filter.compiled.clone(), seen.ok_or_else(|| missing_root(source))?))
    }
}
