//! The failures that nobody was there to see: those of hooks, of watchers, and of thinning in the background.

use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use tracing::debug;

use super::lock::wait_for;
use crate::base::error::{At, Error, Result};
use crate::config::Context;
use crate::report::CheckpointFailure;

const SHOWN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// There is one for each agent and directory, and the oldest give way.
const MAX_FAILURES: usize = 50;
const MAX_FILE: u64 = 16 << 20;

fn path(context: &Context) -> PathBuf {
    context.places.checkpoints().join("failures.json")
}

/// The oldest comes first.
pub(crate) fn recent_failures(context: &Context) -> Vec<CheckpointFailure> {
    let bytes = context.system.disk.read(&path(context), MAX_FILE).unwrap_or_default();
    let mut failures: Vec<CheckpointFailure> = serde_json::from_slice(&bytes).unwrap_or_default();
    failures.retain(|failure| context.system.clock.now().duration_since(failure.time).abs() < SHOWN_FOR);
    failures
}

/// Those in this directory or beneath it, and those that concern every project.
pub(super) fn failures_of(context: &Context, root: &Path) -> Vec<CheckpointFailure> {
    let mut failures = recent_failures(context);
    failures.retain(|failure| failure.root.as_ref().is_none_or(|failed| failed.starts_with(&*root.to_string_lossy())));
    failures
}

/// If this fails too, there is no place left to say so but the log.
pub(crate) fn note_failure(context: &Context, agent: Option<&str>, root: Option<&Path>, error: Error) {
    let error = context.reword(error);
    let failure = CheckpointFailure {
        time: context.system.clock.now(),
        count: 1,
        agent: agent.map(str::to_owned),
        root: root.map(|root| root.to_string_lossy().into_owned().into()),
        problem: match error.hint() {
            Some(hint) => format!("{error}; {hint}"),
            None => error.to_string(),
        },
    };
    if let Err(cause) = add(context, failure) {
        debug!(%error, %cause, "cannot note a failure");
    }
}

fn add(context: &Context, mut failure: CheckpointFailure) -> Result<()> {
    let _lock = wait_for(context, "failures")?;
    let mut failures = recent_failures(context);
    if let Some(at) = failures.iter().position(|earlier| earlier.agent == failure.agent && earlier.root == failure.root)
    {
        failure.count = failures.remove(at).count.saturating_add(1);
    }
    failures.push(failure);
    let newest = &failures[failures.len().saturating_sub(MAX_FAILURES)..];
    let path = path(context);
    context.system.disk.save(&path, &serde_json::to_vec_pretty(newest).expect("plain fields")).at("write", &path)
}
