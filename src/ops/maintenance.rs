//! Retention and gc for every history in the main store, on a machine that keeps it for others.

use crate::base::error::Result;
use crate::config::{Context, Stores};
use crate::maintain::{self, GcOptions};
use crate::report::{Collected, MaintenanceReport, SnapshotInfo};
use crate::snapshot::{KeepCounts, Retention, is_config_history};

/// What the maintenance of a store does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MaintenanceOptions {
    /// The policy for each source of each host. Without one, only old safety snapshots are forgotten.
    pub keep: Option<KeepCounts>,
    /// Say what would be forgotten, and change nothing.
    pub dry_run: bool,
}

pub(crate) fn maintain(context: &Context, options: &MaintenanceOptions) -> Result<MaintenanceReport> {
    let policy = options.keep.map(Retention::try_from).transpose()?;
    let store = Stores::new(context).main()?;
    store.check_may_remove()?;
    let zone = context.zone.get();
    let mut report = MaintenanceReport { dry_run: options.dry_run, forgotten: Vec::new(), gc: None };
    // A recovery as of any snapshot needs the config of that time, which is small.
    for history in store.state().histories.keys().filter(|history| !is_config_history(history)) {
        let forgotten = if options.dry_run {
            maintain::unkept(&store, history, store.state().snapshots(history), policy.as_ref(), zone)
        } else {
            maintain::apply_retention(&store, history, policy.as_ref(), zone)?
        };
        report.forgotten.extend(forgotten.iter().map(|listing| SnapshotInfo::new(history, listing)));
    }
    if !options.dry_run {
        report.gc = Some(Collected::of(&maintain::gc(&store, GcOptions::default())?));
    }
    Ok(report)
}
