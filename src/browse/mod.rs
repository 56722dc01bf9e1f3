//! Looking inside snapshots: what two of them, or one and a live root, differ in, and when a path changed.
//!
//! Nothing here writes to a store or a root. Of a live settings file, only the accepted keys come out.

mod diff;
mod history;
mod patch;
mod same;
mod side;

pub(crate) use diff::{Difference, DifferenceKind, diff};
pub(crate) use history::{Revision, history};
pub(crate) use patch::{Patch, patch};
pub(crate) use side::Side;
