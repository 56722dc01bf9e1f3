//! Making a snapshot, of a live root or of something imported. `save.rs` has the steps of a create.

mod account;
mod contract;
mod elsewhere;
mod import;
mod options;
mod preview;
mod save;
mod target;

pub(crate) use account::{describe_problems, rules_as_applied};
pub(crate) use import::import;
pub use import::{ImportFrom, ImportOptions};
pub use options::{CreateOptions, ExcludeOptions};
pub(crate) use preview::preview;
pub(crate) use save::{avoid_lost_packs, create, create_in};
pub use target::CreateTarget;
#[cfg(test)]
pub(crate) use {account::Saved, save::save};
