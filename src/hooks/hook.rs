//! What can be done with a hook, however it gets into its agent.

use crate::base::error::Result;
use crate::report::HookState;

/// `program` is the snapkeep command that the hook runs.
pub(super) trait Hook {
    fn state(&self, program: &str) -> Result<HookState>;

    /// `before` is its state so far.
    fn install(&self, program: &str, before: HookState) -> Result<()>;

    fn remove(&self) -> Result<()>;
}
