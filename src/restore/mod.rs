//! Putting a snapshot back: into a new directory, or in place, all or nothing.

mod apply;
mod extract;
mod fill;
mod journal;
mod owners;
mod plan;
mod planner;
mod select;
mod settings;

pub(crate) use apply::{Applied, apply};
pub(crate) use extract::{Extracted, Extraction};
pub(crate) use journal::{Journal, Recovered};
pub(crate) use owners::{Owner, Owners};
pub(crate) use plan::{Action, Item, Options, Plan, Restore};
pub(crate) use select::select_paths;
