//! Keeping a store small and sound: retention, gc, verify and repair.

mod affected;
mod audit;
mod forget;
mod gc;
mod inventory;
mod lineage;
mod needs;
mod repair;
mod retire;
mod salvage;
mod survey;
mod usage;
mod verify;

pub(crate) use affected::Affected;
pub(crate) use forget::{apply_retention, forget};
pub(crate) use gc::{Collected, GcOptions, gc, gc_if_worthwhile};
pub(crate) use inventory::{check_packs_exist, mark_lost_packs, space_used};
pub(crate) use repair::{Repaired, repair};
pub(crate) use verify::{DamagedFile, Depth, Verified, verify, verify_share};
