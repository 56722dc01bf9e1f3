//! What the store of checkpoints says beyond any other store: the values of its fields.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::path::RelPath;
use crate::format::Time;

/// What asked for a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trigger {
    /// A person or a program did.
    Manual,
    /// An agent was about to work on a prompt.
    Prompt,
    /// An agent was about to call a tool.
    Tool,
    /// An agent had ended its turn.
    TurnEnd,
    /// Files had changed while they were watched.
    Watch,
}

/// One request for a checkpoint. Empty text stands for none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub time: Time,
    pub trigger: Trigger,
    pub agent: String,
    pub session: String,
    /// The prompt, the command, or what the user said.
    pub message: String,
}

/// The steps that found a project just as one checkpoint has it, and so recorded none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IdleSteps {
    pub checkpoint: u64,
    /// The oldest comes first.
    pub steps: Vec<Step>,
}

/// What the restore did that a safety snapshot was taken for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Move {
    Rewind {
        checkpoint: u64,
        /// None if it was the whole project.
        paths: Vec<RelPath>,
        /// Whether it went on from where the rewind before it had ended.
        continues: bool,
    },
    Undo {
        safety: u64,
    },
}

/// A restore that has no safety snapshot, or none any more, and so no listing to carry its move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnlistedMove {
    /// The history's last versions at the time. A safety snapshot of its own counts.
    pub last_saved: u64,
    pub last_safety: u64,
    pub moved: Move,
}

/// Which project a history is of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProjectRoot {
    pub path: ByteBuf,
    /// Whether it has ever been seen with a `.git`.
    pub is_work_tree: bool,
}

/// The settings that decided what a checkpoint left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub max_file: u64,
    pub max_ignored_file: u64,
    pub enters_ignored_directories: bool,
}
