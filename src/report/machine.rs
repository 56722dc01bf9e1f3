//! Setting a machine up, and recovering a lost one.

use std::path::PathBuf;

use serde::Serialize;

use super::checkpoints::HookInfo;
use super::create::SourceFailure;
use super::nightly::BackupReport;
use super::paths::PathReason;
use super::restore::RestoreReport;
use super::setup::{AddedRemote, Recovery, RemoteInfo, SourceInfo};
use super::status::Schedule;
use crate::base::error::Error;
use crate::format::Label;

/// What a set-up would do.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SetupPlan {
    /// The agents that were found, and the sources that are there already.
    pub sources: Vec<PlannedSource>,
    /// The retention policy for the sources that get one, in words.
    pub policy: String,
    /// The main store's address, safe to print on a terminal.
    pub store: String,
    /// How much parity that store gets, if it gets any now.
    pub parity_percent: Option<f64>,
    /// The agents that get the hook for checkpoints.
    pub hooks: Vec<String>,
    /// The address of the remote that is added, safe to print on a terminal.
    pub remote: Option<String>,
    /// Whether the machine has a remote afterwards, or a main store on another machine.
    pub has_second_place: bool,
    /// Whether the nightly job is put on the schedule.
    pub schedule: bool,
}

/// A source, and what its next snapshot would hold.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PlannedSource {
    /// The source.
    #[serde(flatten)]
    pub source: SourceInfo,
    /// Whether the set-up adds it.
    pub is_new: bool,
    /// Whether the set-up gives it the policy.
    pub gets_policy: bool,
    /// How many entries are not directories.
    pub file_count: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// What the rules leave out.
    pub left_out: Vec<PathReason>,
    /// A sentence for each piece of its state that lies outside its roots, safe to print on a terminal.
    pub warnings: Vec<String>,
    /// Why it could not be looked at.
    pub error: Option<Error>,
    /// The places among those pieces that could become its roots. Not in JSON.
    #[serde(skip)]
    pub coverable: Vec<PathBuf>,
    /// Those of them that the set-up makes its roots. Not in JSON.
    #[serde(skip)]
    pub covered: Vec<PathBuf>,
    /// What the manifest has to say about the paths that it leaves out. Not in JSON.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// How a set-up went.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SetupReport {
    /// What it set out to do.
    pub plan: SetupPlan,
    /// The hooks that it installed.
    pub hooks: Vec<HookInfo>,
    /// The remote that it added.
    pub remote: Option<AddedRemote>,
    /// The schedule that it installed.
    pub schedule: Option<Schedule>,
    /// The first backup.
    pub backup: BackupReport,
    /// The stores from which that was read back and found whole, each safe to print on a terminal.
    pub read_back: Vec<String>,
    /// The steps besides the backup that failed.
    pub problems: Vec<Error>,
    /// What a new machine needs. Not in JSON.
    #[serde(skip)]
    pub recovery: Recovery,
}

impl SetupReport {
    /// Whether every step was done. If not, the command exits with 1; if only the backup has gaps, with 3.
    pub fn succeeded(&self) -> bool {
        self.problems.is_empty() && self.backup.failed.is_empty()
    }
}

/// A setting from a store that runs a program, names another destination or could have checkpoints forgotten.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HeldSetting {
    /// Its key in the config, such as `sources.db.before`.
    pub key: String,
    /// Its value, as TOML.
    pub value: String,
    /// Whether the user has approved it. If not, it stays off.
    pub approved: bool,
}

impl HeldSetting {
    /// The key of the offer to make this machine the store's single writer. Its value names the present one.
    pub const TAKE_OVER: &str = "take-over";
}

/// What a user has to do on the new machine, since no snapshot has it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SignIn {
    /// The source or the remote that needs it.
    pub name: Label,
    /// What to do, safe to print on a terminal.
    pub how: String,
}

/// The recovery of a machine, or the undo of one: its plan and, once it has been carried out, how that went.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecoverReport {
    /// Whether only the plan was asked for.
    pub dry_run: bool,
    /// The lost machine.
    pub host: Label,
    /// One restore for each source.
    pub restores: Vec<RestoreReport>,
    /// The sources that do not come back. If there are any, the command exits with 3.
    pub not_recovered: Vec<SourceFailure>,
    /// The sources that are added to the config or, by an undo, taken out.
    pub sources: Vec<Label>,
    /// The same for the remotes.
    pub remotes: Vec<RemoteInfo>,
    /// The settings that need the user's approval.
    pub held: Vec<HeldSetting>,
    /// What the user has to know beforehand, such as that a snapshot follows a wipe. Each is safe to print on a terminal.
    pub warnings: Vec<String>,
    /// What is left to do.
    pub sign_ins: Vec<SignIn>,
}

impl RecoverReport {
    /// Whether every source is back as it was saved. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.not_recovered.is_empty() && self.restores.iter().all(RestoreReport::is_complete)
    }

    pub(crate) fn new(host: Label, dry_run: bool) -> Self {
        Self {
            dry_run,
            host,
            restores: Vec::new(),
            not_recovered: Vec::new(),
            sources: Vec::new(),
            remotes: Vec::new(),
            held: Vec::new(),
            warnings: Vec::new(),
            sign_ins: Vec::new(),
        }
    }
}
