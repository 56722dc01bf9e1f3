//! Taking paths out of the snapshots that a history has. `plan.rs` finds them, and `apply.rs` writes each snapshot again
//! without them. The old objects stay until gc.

mod apply;
mod late;
mod patterns;
mod plan;

pub(super) use apply::record_of_rewrite;
pub(crate) use apply::rewrite;
pub(crate) use late::holds_taken_out;
pub(super) use late::{added_excludes, replaced_records, taken_out_since};
pub(crate) use patterns::Patterns;
pub(crate) use plan::RewritePlan;
