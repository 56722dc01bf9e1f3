//! The parts of a long call's result, as they come about.

use super::checkpoints::CheckpointReport;
use super::copy::{CopiedHistory, CopyFailure};
use super::create::CreateReport;
use super::nightly::{Healed, Skipped, StepFailure};
use super::upkeep::{Collected, Verified};
use crate::format::Label;

/// A step that the nightly job, a push or a pull has just ended. See [`Call::on_event`](crate::Call::on_event).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The job has saved a source.
    Saved(&'a CreateReport),
    /// A guard has kept the job from saving a source.
    Skipped(&'a Skipped),
    /// A step of the job has failed.
    Failed(&'a StepFailure),
    /// The job has forgotten snapshots.
    #[non_exhaustive]
    Forgot {
        /// `None` for the main store.
        remote: Option<&'a Label>,
        /// Whose snapshots.
        source: &'a Label,
        /// How many.
        snapshots: u64,
    },
    /// A history has been copied.
    #[non_exhaustive]
    Copied {
        /// The remote at the other end.
        remote: &'a Label,
        /// The address of the store that it came from, safe to print on a terminal.
        from: &'a str,
        /// What was copied.
        history: &'a CopiedHistory,
    },
    /// A push or a pull has met a failure, and goes on.
    CopyFailed(&'a CopyFailure),
    /// The job has run gc.
    #[non_exhaustive]
    Collected {
        /// `None` for the main store.
        remote: Option<&'a Label>,
        /// What it freed.
        collected: &'a Collected,
    },
    /// The job has checked a sample of the main store.
    Verified(&'a Verified),
    /// The job has repaired a store.
    Healed(&'a Healed),
    /// A watched project has a new checkpoint.
    Checkpoint(&'a CheckpointReport),
}
