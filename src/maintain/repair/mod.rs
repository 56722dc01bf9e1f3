//! Repair. `mend.rs` runs its steps, and `salvage.rs` finds the snapshots whose log entries are lost.

mod mend;
mod salvage;

pub(crate) use mend::{Repaired, repair};
