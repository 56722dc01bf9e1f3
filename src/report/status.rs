//! How current each source and remote is, and when the nightly job runs.

use jiff::Timestamp;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::checkpoints::CheckpointFailure;
use super::snapshot::SnapshotInfo;
use crate::base::error::Error;
use crate::base::path::RelPath;
use crate::format::Label;

/// How a run or a step ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Outcome {
    /// When.
    #[cfg_attr(test, schemars(with = "String"))]
    pub time: Timestamp,
    /// What went wrong, if anything did.
    pub problem: Option<String>,
}

/// How current the backups of this machine are.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Status {
    /// Whether any source is overdue. If so, the command exits with 1.
    pub overdue: bool,
    /// A sentence for all that a monitor has to know of, safe to print on a terminal. With `--check`, the command exits
    /// with 1 if there is any.
    pub problems: Vec<String>,
    /// Each source of the config.
    pub sources: Vec<SourceStatus>,
    /// The main store.
    pub store: StoreStatus,
    /// Each remote of the config.
    pub remotes: Vec<RemoteStatus>,
    /// The last run of the nightly job.
    pub last_run: Option<Outcome>,
    /// The next one, if it is scheduled.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub next_run: Option<Timestamp>,
    /// The checkpoints that hooks and watchers could not take lately.
    pub checkpoint_failures: Vec<CheckpointFailure>,
}

/// How current one source is.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SourceStatus {
    /// Its name.
    pub source: Label,
    /// Its latest snapshot.
    pub latest: Option<SnapshotInfo>,
    /// Whether that is missing or too old.
    pub overdue: bool,
    /// What the snapshots of the last seven days added to the store.
    pub recent_bytes: u64,
    /// The last time that the nightly job failed on it or skipped it.
    pub last_failure: Option<Outcome>,
    /// Whether a restore is running, or was cut short.
    pub unfinished_restore: bool,
    /// The paths that are left out because its manifest does not know of them.
    pub undeclared: Vec<RelPath>,
    /// Why it could not be saved now: a root has vanished, or its settings have a mistake.
    pub error: Option<Error>,
}

/// The size and health of the main store.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StoreStatus {
    /// Where it is.
    pub address: String,
    /// How many snapshots it has, of all hosts.
    pub snapshots: u64,
    /// Their sizes, added up.
    pub snapshot_bytes: u64,
    /// The space that it takes.
    pub used_bytes: u64,
    /// Its format; `None` if it has not been made yet.
    pub format: Option<u32>,
    /// How much parity the contents of files get.
    pub parity_percent: f64,
    /// The last check of it from this machine.
    pub last_verify: Option<Outcome>,
    /// The damage that is known and has not been repaired.
    pub damage: Option<String>,
    /// If this is its trusted machine, how many changes wait for a review.
    pub findings: u64,
}

/// How current one remote is.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RemoteStatus {
    /// Its name.
    pub name: Label,
    /// How many of this host's snapshots it lacks; `None` if it cannot be opened.
    pub behind: Option<u64>,
    /// Why it cannot be opened.
    pub error: Option<Error>,
    /// The damage that is known and has not been repaired.
    pub damage: Option<String>,
    /// If its disk is removable and away: a sentence that says since when, safe to print on a terminal. That is no error.
    pub away: Option<String>,
    /// Whether it has been away for too long.
    pub overdue: bool,
    /// If this is its trusted machine, how many changes wait for a review.
    pub findings: u64,
    /// The last time that the nightly job failed on it.
    pub last_failure: Option<Outcome>,
}

/// What starts the nightly job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scheduler {
    /// A line in the user's crontab.
    Cron,
    /// A user timer, which catches up after sleep.
    Systemd,
    /// A launchd agent, which catches up after sleep.
    Launchd,
}

/// The schedule as the scheduler has it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct InstalledSchedule {
    /// Which scheduler has it.
    pub scheduler: Scheduler,
    /// The local time of day; `None` if it runs at anything other than one time a day.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub at: Option<Time>,
    /// How many minutes lie between two runs, if it runs more than once a day.
    pub every_minutes: Option<u32>,
    /// The crontab's line, or the units, safe to print on a terminal.
    pub text: String,
}

/// When the nightly job runs.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Schedule {
    /// `None` if no schedule is installed.
    pub installed: Option<InstalledSchedule>,
    /// The next run, if that is known.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub next_run: Option<Timestamp>,
}

/// The outcome of removing the schedule.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ScheduleRemoved {
    /// Whether there was one.
    pub removed: bool,
}
