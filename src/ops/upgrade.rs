//! Upgrading the main store to format 2, and setting its parity.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::config::{Context, Stores, host_for_reading};
use crate::format::store::{Parity, StoreFormat};
use crate::maintain;
use crate::report::UpgradeReport;

/// What an upgrade does besides changing the format.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UpgradeOptions {
    /// How much parity the contents of files get from now on. Those that have none get it at once.
    pub parity: Option<Parity>,
    /// Say what would be done, and change nothing.
    pub dry_run: bool,
}

pub(crate) fn upgrade(
    context: &Context,
    options: &UpgradeOptions,
    approve: &mut dyn FnMut(&UpgradeReport) -> Result<()>,
) -> Result<UpgradeReport> {
    let store = Stores::new(context).main()?;
    store.check_writable()?;
    let state = store.state();
    let mut other_hosts = BTreeSet::new();
    if store.format() == StoreFormat::One {
        other_hosts.extend(state.histories.keys().map(|history| history.host.clone()));
        other_hosts.remove(&host_for_reading(context)?);
    }
    let mut report = UpgradeReport {
        dry_run: options.dry_run,
        store: store.address().to_owned(),
        previous_format: store.format().number(),
        format: StoreFormat::Two.number(),
        parity_percent: options.parity.unwrap_or(state.parity()).percent(),
        other_hosts: other_hosts.into_iter().collect(),
        protected_packs: 0,
    };
    if !options.dry_run {
        approve(&report)?;
        report.protected_packs = maintain::upgrade(&store, options.parity)?;
    }
    Ok(report)
}
