//! Restoring in place, undoing that, and restoring into a directory. `in_place.rs` has the steps of the first two.

mod extract;
mod in_place;
mod lost_excludes;
mod relocate;
mod shares;
mod target;
mod verbs;

pub use extract::ExtractOptions;
#[cfg(test)]
pub(crate) use extract::extract;
pub(crate) use extract::restore_to;
pub(crate) use in_place::{Mode, restore_in_place};
pub use relocate::PathMove;
pub(crate) use relocate::{Destination, relocate_if_asked};
pub(crate) use verbs::{Approve, RestoreRun, restore, undo};
pub use verbs::{RestoreOptions, UndoOptions};
