//! How a run of the nightly job went.

use serde::Serialize;

use super::copy::CopiedHistory;
use super::create::CreateReport;
use super::upkeep::{Collected, RepairReport, Verified};
use crate::base::error::Error;
use crate::format::{HistoryId, Label};

/// A step of the nightly job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// A source's `before` hook, and its snapshot.
    Snapshot,
    /// A source's `after` hook.
    After,
    /// Forgetting what the policy does not keep.
    Retention,
    /// Copying to a remote.
    Push,
    /// Freeing space.
    Gc,
    /// Checking a sample of the main store, or that a remote has its packs.
    Verify,
    /// Noting the run in the state directory.
    NoteRun,
    /// The `on_success` or `on_failure` hook.
    Notify,
    /// Mending the damage that was found, or adding parity that is lacking.
    Repair,
    /// Saving snapkeep's own config.
    Config,
}

/// A step that failed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepFailure {
    /// `None` for a step that is about a whole store.
    pub source: Option<Label>,
    /// `None` for the main store.
    pub remote: Option<Label>,
    /// The step.
    pub step: Step,
    /// What went wrong.
    pub error: Error,
}

/// A source that a guard kept from being saved.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// The source.
    pub source: Label,
    /// What the guard found.
    pub reason: String,
    /// The guard's own message. Not in JSON.
    #[serde(skip)]
    pub hint: Option<String>,
}

/// A history of which something was copied to a remote.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pushed {
    /// What was copied.
    #[serde(flatten)]
    pub copied: CopiedHistory,
    /// Where to.
    pub remote: Label,
}

/// A repair that the job made after it had found damage.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Healed {
    /// `None` for the main store.
    pub remote: Option<Label>,
    /// What it found and did.
    #[serde(flatten)]
    pub repair: RepairReport,
}

/// One run of the nightly job. The `on_success` and `on_failure` hooks get it on their standard input.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BackupReport {
    /// The new snapshots.
    pub backed_up: Vec<CreateReport>,
    /// The steps that failed. If there are any, the command exits with 1.
    pub failed: Vec<StepFailure>,
    /// The sources that a guard kept from being saved.
    pub skipped: Vec<Skipped>,
    /// How many snapshots were forgotten in the main store.
    pub forgotten: u64,
    /// What was copied to the remotes.
    pub pushed: Vec<Pushed>,
    /// What gc freed in the main store, if enough was dead for it to run.
    pub gc: Option<Collected>,
    /// What the sample of the main store showed, before any repair.
    pub verify: Option<Verified>,
    /// The repairs that the job made.
    pub healed: Vec<Healed>,
}

impl BackupReport {
    /// The histories that the run has added a snapshot to.
    pub(crate) fn histories(&self) -> Vec<HistoryId> {
        let snapshots = self.backed_up.iter().map(|created| &created.snapshot);
        snapshots.map(|snapshot| HistoryId { name: snapshot.source.clone(), host: snapshot.host.clone() }).collect()
    }

    /// Whether no step failed and no source was skipped. It decides between `on_success` and `on_failure`.
    pub fn succeeded(&self) -> bool {
        self.failed.is_empty() && self.skipped.is_empty()
    }

    /// Whether it succeeded, and no snapshot has a gap.
    pub fn is_complete(&self) -> bool {
        self.succeeded() && self.backed_up.iter().all(CreateReport::is_complete)
    }
}

/// A trial of all that the nightly job will need.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckReport {
    /// Each store, root or hook that cannot be reached. If there is any, the command exits with 1.
    pub problems: Vec<Error>,
}
