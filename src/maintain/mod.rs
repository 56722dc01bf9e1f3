//! Keeping a store small and sound.
//!
//! `forget.rs` takes snapshots off the list, and `gc/` frees their space. `check/` finds damage, and `repair/` mends
//! it.
//! The last three share two questions: which files lie in the store (`inventory.rs`), and which objects the snapshots
//! need (`needs.rs`).

mod check;
mod forget;
mod gc;
mod inventory;
mod needs;
mod repair;

pub(crate) use check::{Affected, DamagedFile, Depth, Verified, verify, verify_share};
pub(crate) use forget::{apply_retention, forget};
pub(crate) use gc::{Collected, GcOptions, gc, gc_if_worthwhile};
pub(crate) use inventory::{check_packs_exist, mark_lost_packs};
pub(crate) use repair::{Repaired, repair};
