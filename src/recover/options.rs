//! What a caller can ask of a recovery.

use crate::base::error::Result;
use crate::format::Label;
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
    /// Make the plan, and do not carry it out.
    pub dry_run: bool,
}

/// Sees the plan. An error ends the call with nothing changed.
pub(super) type Approve<'a> = &'a mut dyn FnMut(&RecoverReport) -> Result<()>;
