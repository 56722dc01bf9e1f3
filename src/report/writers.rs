//! Who may write a store, and what the clients of an append-only one have done.

use jiff::Timestamp;
use serde::Serialize;

use super::snapshot::SnapshotInfo;
use super::upkeep::Collected;
use crate::format::Label;
use crate::format::store::StoreFormat;
use crate::store::Store;

/// Who may write a store.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WritersInfo {
    /// The store's address, safe to print on a terminal.
    pub store: String,
    /// The one machine that may write it, if there is only one.
    pub single_writer: Option<Label>,
    /// Whether only its trusted machine may remove anything.
    pub append_only: bool,
    /// That machine, if it has one.
    pub trusted_machine: Option<Label>,
    /// Whether it has format 1, so that a single writer would upgrade it. Not in JSON.
    #[serde(skip)]
    pub has_format_1: bool,
}

impl WritersInfo {
    pub(crate) fn of(store: &Store) -> Self {
        let state = store.state();
        Self {
            store: store.address().to_owned(),
            single_writer: state.single_writer().map(|machine| machine.name),
            append_only: state.is_append_only(),
            trusted_machine: state.trusted_machine().map(|machine| machine.name),
            has_format_1: store.format() == StoreFormat::One,
        }
    }
}

/// Something in an append-only store's log that is not a mere addition, and that its trusted machine did not do.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The number of the log's entry.
    pub entry: u64,
    /// When that was stored, by the storage's own clock.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub time: Option<Timestamp>,
    /// What it does, in words that follow "the entry" and are safe to print on a terminal.
    pub what: String,
}

/// A review of an append-only store.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewReport {
    /// Who may write it.
    #[serde(flatten)]
    pub writers: WritersInfo,
    /// Whether this machine is its trusted one. If not, accepting or reverting makes it that.
    pub is_trusted_here: bool,
    /// What there is to decide on.
    pub findings: Vec<Finding>,
    /// The snapshots that accepting would take off the list, or put others in the place of.
    pub at_stake: Vec<SnapshotInfo>,
    /// Whether the findings have been accepted or reverted. If there are any and they have not, the command exits with 1.
    pub settled: bool,
}

/// Retention and gc for all that is in a store.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MaintenanceReport {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// What the policy does not keep.
    pub forgotten: Vec<SnapshotInfo>,
    /// What gc freed; `None` in a dry run.
    pub gc: Option<Collected>,
}

/// The snapshots that are on the list again.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UnforgetReport {
    /// As they are listed now.
    pub snapshots: Vec<SnapshotInfo>,
}
