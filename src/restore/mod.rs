//! Putting a snapshot back: into a new directory, or in place, all or nothing.

mod apply;
mod checks;
mod extract;
mod fill;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzz;
mod journal;
mod links;
mod mounts;
mod owners;
mod permission;
mod plan;
mod planner;
mod presence;
mod safety;
mod select;
mod settings;
mod steps;
mod twins;
mod unstaged;

pub(crate) use apply::{Applied, apply};
pub(crate) use extract::{Extracted, Extraction};
pub(crate) use journal::Journal;
pub use owners::Owner;
pub(crate) use owners::Owners;
pub(crate) use plan::{Action, Item, Options, Plan, Restore};
pub(crate) use select::select_paths;
