//! The verbs on a source. Each runs as: recover, guard, act.

mod contract;
mod create;
mod elsewhere;
mod enter;
mod guards;
mod import;
mod look;
mod lost_excludes;
mod overlap;
mod restore;

#[cfg(test)]
pub(crate) use create::latest_root;
pub(crate) use create::{CreateOptions, Created, Preview, missing_root};
pub(crate) use import::{ImportOptions, Input};
pub(crate) use restore::{Chosen, ExtractOptions};
