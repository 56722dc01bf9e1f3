//! Repair. `mend.rs` runs its steps. `remembered.rs` reads what the log still says of snapshots, `salvage.rs` finds
//! those whose entries are lost, and `identify.rs` gets their versions and names back from another store.
//! `lost_rewrite.rs` keeps the loss of an entry from undoing a rewrite. `forgotten.rs` brings back what was forgotten.

mod forgotten;
mod identify;
mod lost_rewrite;
mod mend;
mod remembered;
mod salvage;

pub(crate) use forgotten::{forgotten, unforget};
pub(crate) use mend::{Repaired, repair, shorten_log_and_salvage};
