//! What a caller can ask of a recovery.

use crate::base::error::Result;
use crate::format::Label;
use crate::ops::restore::PathMove;
use crate::report::RecoverReport;
use crate::snapshot::Selector;

/// What is recovered.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecoverOptions {
    /// Only these. By default it is every source that the lost machine had.
    pub sources: Vec<Label>,
    /// The lost machine. It has to be named if the store has snapshots of several.
    pub host: Option<Label>,
    /// Which snapshot of each source, such as [`Selector::as_of`]. By default it is the latest.
    pub selector: Selector,
    /// The keys of the held settings that the user approves.
    pub approved: Vec<String>,
    /// Change only the config, and restore no file.
    pub settings_only: bool,
    /// The directories besides the home that have another path here, or the home too if the store does not say it.
    pub relocate: Vec<PathMove>,
    /// Make the plan, and do not carry it out.
    pub dry_run: bool,
}

impl RecoverOptions {
    /// Whether it adds to the last recovery, if there was one.
    pub(super) fn goes_on(&self) -> bool {
        self.settings_only || !self.approved.is_empty()
    }
}

/// Sees the plan. An error ends the call with nothing changed.
pub(super) type Approve<'a> = &'a mut dyn FnMut(&RecoverReport) -> Result<()>;
