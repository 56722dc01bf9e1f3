//! Repair. `mend.rs` runs its steps. `remembered.rs` reads what the log still says of snapshots, `salvage.rs` finds
//! those whose entries are lost, and `identify.rs` gets their versions and names back from another store.

mod identify;
mod mend;
mod remembered;
mod salvage;

pub(crate) use mend::{Repaired, repair};
