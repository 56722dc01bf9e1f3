//! Keeping a store small and sound.
//!
//! `edit.rs`, `forget.rs` and `rewrite/` change the list of snapshots, and `gc/` frees the space. `check/` finds damage,
//! `repair/` mends it, and `protect.rs` guards against it. `upgrade.rs` takes a store to format 2, and `writers.rs`
//! changes who may write it, while `settle.rs` ends a review of its clients. They share two questions: which files lie in
//! the store (`inventory.rs`), and which objects the snapshots need (`needs.rs`).

mod check;
mod edit;
mod forget;
mod gc;
mod inventory;
mod needs;
mod protect;
mod repair;
mod rewrite;
mod settle;
mod upgrade;
mod weigh;
mod writers;

pub(crate) use check::{Affected, DamagedFile, Depth, Share, Verified, verify, verify_share};
pub(crate) use edit::edit;
pub(crate) use forget::{apply_retention, forget, forgetting, judge_in, unkept};
pub(crate) use gc::{Collected, GcOptions, gc, gc_if_worthwhile};
pub(crate) use inventory::{check_packs_exist, find_lost_packs, mark_lost_packs, refuse_conflict_copies};
pub(crate) use protect::protect;
pub(crate) use repair::{Repaired, forgotten, repair, unforget};
pub(crate) use rewrite::{Patterns, RewritePlan, holds_taken_out, rewrite};
pub(crate) use settle::{accept, check_acceptable, if_accepted, revert};
pub(crate) use upgrade::upgrade;
pub(crate) use weigh::Scale;
pub(crate) use writers::{check_may_have_single_writer, make_append_only, share, take_over};
