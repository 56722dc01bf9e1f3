//! Setting a machine up in one step. `plan.rs` finds what is new and changes nothing, and `run.rs` adds it.

mod agents;
mod plan;
mod run;

pub use plan::SetupOptions;
pub(crate) use plan::plan_setup;
pub(crate) use run::setup;
