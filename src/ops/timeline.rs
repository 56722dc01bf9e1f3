//! A source's snapshots, with what changed in each.

use std::ops::Range;

use rayon::prelude::*;

use super::changes::{LeftOutPaths, count_changes};
use super::choose::choose_history;
use crate::base::error::Result;
use crate::browse::Versions;
use crate::config::{Context, Stores};
use crate::format::store::Listing;
use crate::report::{Changes, SnapshotInfo, SourceStep, SourceTimeline};
use crate::snapshot::{SourceRef, Trees};
use crate::store::unless_damaged;

/// Which checkpoints or snapshots are shown.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TimelineOptions {
    /// Only so many of the newest.
    pub last: Option<usize>,
    /// Leave out so many of the newest first.
    pub skip: usize,
}

impl TimelineOptions {
    /// Their positions among all, of which the oldest comes first.
    pub(crate) fn shown(&self, all: usize) -> Range<usize> {
        let end = all.saturating_sub(self.skip);
        self.last.map_or(0, |last| end.saturating_sub(last))..end
    }
}

pub(crate) fn source_timeline(
    context: &Context,
    source: &SourceRef,
    options: &TimelineOptions,
) -> Result<SourceTimeline> {
    let store = Stores::new(context).main()?;
    let id = choose_history(context, &store, source)?;
    let trees = Trees::open(&store)?;
    let versions = Versions::new(store.state().snapshots(&id));
    let saved = versions.saved();
    let step = |at: usize| {
        let previous = saved[..at].last();
        let changes = match previous {
            Some(previous) => unless_damaged(changes_between(&trees, previous, &saved[at]))?,
            None => None,
        };
        Ok(SourceStep {
            snapshot: SnapshotInfo::new(&id, &saved[at]),
            previous: previous.map(|previous| SnapshotInfo::new(&id, previous).selector_text()),
            changes,
        })
    };
    let steps = options.shown(saved.len()).into_par_iter().map(step).collect::<Result<_>>()?;
    Ok(SourceTimeline { steps, total: saved.len() })
}

fn changes_between(trees: &Trees, old: &Listing, new: &Listing) -> Result<Changes> {
    count_changes(trees, &trees.record(&old.id)?.root, &trees.record(&new.id)?.root, &LeftOutPaths::new())
}
