//! Restoring in place, undoing that, and restoring into a directory. `in_place.rs` has the steps of the first two.

mod extract;
mod in_place;
mod lost_excludes;
mod target;
mod verbs;

pub use extract::ExtractOptions;
pub(crate) use extract::restore_to;
pub use verbs::{RestoreOptions, UndoOptions};
pub(crate) use verbs::{restore, undo};
#[cfg(test)]
pub(crate) use {
    extract::extract,
    in_place::{Mode, restore_in_place},
};
