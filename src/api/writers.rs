//! The verbs about who writes a store, and about keeping one for others.

use super::call::Call;
use super::options::{MaintenanceOptions, Verdict};
use crate::base::error::Result;
use crate::ops;
use crate::report::{MaintenanceReport, ReviewReport, WritersInfo};

/// # Single writers and append-only stores
impl Call {
    /// Makes this machine the only one that writes the main store. One of format 1 is upgraded. `approve` sees who
    /// writes it now. No other machine may be writing meanwhile.
    pub fn take_over(&self, mut approve: impl FnMut(&WritersInfo) -> Result<()> + Send) -> Result<WritersInfo> {
        self.run(|context| ops::writers::take_over(context, &mut approve))
    }

    /// On its single writer, lets every machine write the main store, provided that its place has an atomic create.
    pub fn share(&self) -> Result<WritersInfo> {
        self.run(ops::writers::share)
    }

    /// Makes the main store append-only, if it is not, and this machine its trusted one.
    pub fn make_append_only(&self) -> Result<WritersInfo> {
        self.run(ops::writers::make_append_only)
    }

    /// Finds all in an append-only store that is neither a mere addition nor its trusted machine's work. `approve` sees
    /// that before it is accepted or reverted.
    pub fn review(
        &self,
        verdict: Verdict,
        mut approve: impl FnMut(&ReviewReport) -> Result<()> + Send,
    ) -> Result<ReviewReport> {
        self.run(|context| ops::writers::review(context, verdict, &mut approve))
    }

    /// Applies one policy to every source of every host in the main store, and then runs gc.
    pub fn maintain(&self, options: &MaintenanceOptions) -> Result<MaintenanceReport> {
        self.run(|context| ops::maintenance::maintain(context, options))
    }
}
