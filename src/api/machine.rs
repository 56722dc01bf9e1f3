//! The verbs that are about a whole machine.

use super::call::Call;
use super::options::{RecoverOptions, SetupOptions};
use crate::base::error::Result;
use crate::report::{HeldSetting, RecoverReport, SetupPlan, SetupReport};
use crate::{recover, setup};

/// # Setting a machine up, and recovering one
impl Call {
    /// Says what [`setup`](Self::setup) would add, and what each source would keep and leave out.
    pub fn plan_setup(&self, options: &SetupOptions) -> Result<SetupPlan> {
        self.run(|context| setup::plan_setup(context, options))
    }

    /// Adds what the machine lacks: the agents as sources, a retention policy, parity, hooks, the remote and the
    /// schedule. It then runs the nightly job, and reads the new snapshots back. It never upgrades a store.
    ///
    /// Hooks and the schedule need [`Client::with_snapkeep_program`](crate::Client::with_snapkeep_program).
    pub fn setup(&self, options: &SetupOptions) -> Result<SetupReport> {
        self.run(|context| setup::setup(context, options, &*self.on_event))
    }

    /// Brings a lost machine's sources and config back from the client's store, into this home. It deletes nothing.
    ///
    /// `ask` is called for each [held setting](HeldSetting), such as a command, unless the options approve
    /// it. The setting stays off unless that returns true. `approve` then sees the plan, unless it is a dry run.
    pub fn recover(
        &self,
        options: &RecoverOptions,
        mut ask: impl FnMut(&HeldSetting) -> Result<bool> + Send,
        mut approve: impl FnMut(&RecoverReport) -> Result<()> + Send,
    ) -> Result<RecoverReport> {
        self.run(|context| recover::recover(context, options, &mut ask, &mut approve))
    }

    /// Takes back the last recovery's restores, and the sources and remotes that it added.
    pub fn undo_recovery(
        &self,
        dry_run: bool,
        mut approve: impl FnMut(&RecoverReport) -> Result<()> + Send,
    ) -> Result<RecoverReport> {
        self.run(|context| recover::undo_recovery(context, dry_run, &mut approve))
    }
}
