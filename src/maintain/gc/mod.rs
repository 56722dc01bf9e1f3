//! Garbage collection. `collect.rs` runs the rounds; each takes a survey, makes a plan from the packs' usage,
//! and retires packs under a proof that no snapshot needs them.

mod bases;
mod collect;
mod grace;
mod proof;
mod retire;
mod survey;
mod usage;
mod worth;

pub(super) use bases::with_new_bases;
pub(crate) use collect::{Collected, GcOptions, gc, gc_if_worthwhile};
pub(super) use retire::Collector;
