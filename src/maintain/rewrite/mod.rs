//! Taking paths out of the snapshots that a history has. `plan.rs` finds them, and `apply.rs` writes each snapshot again
//! without them. The old objects stay until gc.

mod apply;
mod patterns;
mod plan;

pub(crate) use apply::rewrite;
pub(crate) use patterns::Patterns;
pub(crate) use plan::RewritePlan;
