//! Checkpoints, the projects that they are of, and the hooks that take them.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::paths::{PathReason, lossy, lossy_if_any};
use crate::format::store::{Step, Trigger};

/// What came of asking for a checkpoint.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckpointReport {
    /// The project's directory.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub root: PathBuf,
    /// The checkpoint that has the project as it is now, such as `c3`.
    pub checkpoint: String,
    /// Whether that is a new one. If not, nothing had changed.
    pub recorded: bool,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// What this call added to the store.
    pub added_bytes: u64,
    /// What the rules leave out.
    pub left_out: Vec<PathReason>,
    /// What belongs in the checkpoint, and is not in it as it should be.
    pub not_saved: Vec<PathReason>,
}

impl CheckpointReport {
    /// Whether all that belongs in it was saved. If not, the command exits with 3.
    pub fn is_complete(&self) -> bool {
        self.not_saved.is_empty()
    }
}

/// A project's checkpoints. As JSON it is the list of them.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
#[non_exhaustive]
pub struct Timeline {
    /// The oldest comes first.
    pub checkpoints: Vec<Checkpoint>,
    /// How many it has, shown or not. Not in JSON.
    #[serde(skip)]
    pub total: usize,
    /// The project's directory. Not in JSON.
    #[serde(skip)]
    pub root: PathBuf,
    /// The checkpoints of this project that failed lately, and failures that concern every project. Not in JSON.
    #[serde(skip)]
    pub failures: Vec<CheckpointFailure>,
}

/// One checkpoint, and what happened next.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Checkpoint {
    /// Its number, such as `c3`, which works as a selector.
    pub checkpoint: String,
    /// When it was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub created: Timestamp,
    /// The last prompt or command that was about to run on this state, or else what was said of the checkpoint.
    pub message: Option<String>,
    /// The agent that the message is from, or that asked for the checkpoint.
    pub agent: Option<String>,
    /// That agent's session.
    pub session: Option<String>,
    /// The step that recorded it. Then, of those that found nothing changed, the last prompt and the last few others.
    pub steps: Vec<CheckpointStep>,
    /// What differs in the next checkpoint or, after the last, in the project now. It is absent if a rewind came
    /// first, or if it could not be worked out.
    pub changes: Option<Changes>,
    /// The checkpoint or the safety snapshot that was then put back, if one was.
    pub rewound_to: Option<String>,
    /// It outlived its hook, so the agent was at work while it was taken. A rewind to it removes nothing.
    pub overlapping: bool,
    /// What the rules left out.
    pub left_out: Vec<PathReason>,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// How many things that belong in it could not be saved.
    pub gaps: u64,
}

/// One request for a checkpoint.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckpointStep {
    /// When it came.
    #[cfg_attr(test, schemars(with = "String"))]
    pub time: Timestamp,
    /// What it came from.
    pub trigger: Trigger,
    /// The agent whose hook it was.
    pub agent: Option<String>,
    /// That agent's session.
    pub session: Option<String>,
    /// The prompt, the command, or what the user said. It is cut short.
    pub message: Option<String>,
}

impl CheckpointStep {
    pub(crate) fn of(step: Step) -> Self {
        let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            time: step.time.timestamp(),
            trigger: step.trigger,
            agent: unless_empty(step.agent),
            session: unless_empty(step.session),
            message: unless_empty(step.message),
        }
    }
}

/// How many files differ between two states of a project or a source. Times do not count, nor does what lies in a `.git`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Changes {
    /// Only the later state has them.
    pub added: u64,
    /// They have other bytes or another mode.
    pub changed: u64,
    /// Only the earlier state has them.
    pub removed: u64,
    /// Whether anything in a `.git` differs.
    pub git: bool,
}

/// A project that has checkpoints.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProjectInfo {
    /// Its directory.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub root: PathBuf,
    /// How many it has.
    pub checkpoints: u64,
    /// When the newest was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub latest: Timestamp,
    /// About how many bytes of the store they need. What projects share counts for each of them.
    pub stored_bytes: u64,
    /// Whether its directory is gone.
    pub gone: bool,
}

/// Every project that has checkpoints. As JSON it is the list of them.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
#[non_exhaustive]
pub struct Projects {
    /// In the order of their paths.
    pub projects: Vec<ProjectInfo>,
    /// What all checkpoints take together. Not in JSON.
    #[serde(skip)]
    pub used_bytes: u64,
    /// What they may take. Not in JSON.
    #[serde(skip)]
    pub budget_bytes: u64,
    /// What failed lately. Not in JSON.
    #[serde(skip)]
    pub failures: Vec<CheckpointFailure>,
}

/// Checkpoints that a hook or a watcher could not take in the last week, or a thinning that failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckpointFailure {
    /// When it last happened.
    #[cfg_attr(test, schemars(with = "String"))]
    pub time: Timestamp,
    /// How often it has happened to this agent in this directory.
    pub count: u64,
    /// The agent whose hook it was.
    pub agent: Option<String>,
    /// The project or the directory, if that is known.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub root: Option<PathBuf>,
    /// What went wrong the last time, and what to do about it.
    pub problem: String,
}

/// How far an agent's hook is in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HookState {
    /// It is as this snapkeep would install it.
    Installed,
    /// A part is missing, or it runs a snapkeep at another path. Installing it again mends that.
    Outdated,
    /// It is not there.
    Absent,
    /// The agent's settings cannot be read or changed.
    Failed,
}

/// One agent's hook.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HookInfo {
    /// The agent's name, such as `claude-code`.
    pub agent: String,
    /// Whether the agent's directory or its program was found.
    pub agent_found: bool,
    /// How far the hook is in place now.
    pub state: HookState,
    /// Whether this call changed any file.
    pub changed: bool,
    /// The file that has the hook, or would have it.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub file: PathBuf,
    /// What the user has to do in the agent before an installed hook runs.
    pub advice: Option<String>,
    /// Why the state is `failed`.
    pub error: Option<crate::base::error::Error>,
    /// The hook's checkpoints that failed lately.
    pub failures: Vec<CheckpointFailure>,
}
