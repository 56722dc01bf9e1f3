//! The hooks by which agents take checkpoints.
//!
//! `agents/` has all that is particular to an agent, as data, which `agent.rs` reads. `install.rs` puts a hook in place,
//! either as entries in the agent's settings (`settings.rs`) or as files that the agent loads (`module.rs`). `hook.rs` is
//! what those two have in common, and `run.rs` is what a hook does.

mod agent;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod hook;
mod install;
mod module;
mod payload;
mod receipt;
mod run;
mod settings;

pub(crate) use install::{install, list, remove};
pub(crate) use run::{WORKER_ARGUMENTS, checkpoint_for_hook, start_worker};
