//! Bringing a lost machine back from a store, which is untrusted input.
//!
//! `find.rs` reads what the store has of the machine. `vet.rs` decides which of its settings this machine takes on, and
//! `stores.rs` does that for the settings about stores. `plan.rs` plans the restores, `run.rs` has the steps,
//! and `undo.rs` takes them back.

mod approvals;
mod find;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod options;
mod plan;
mod run;
mod stores;
mod undo;
mod vet;

pub use options::RecoverOptions;
pub(crate) use run::recover;
pub(crate) use undo::undo_recovery;
