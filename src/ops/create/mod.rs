//! Making a snapshot, of a live root or of something imported. `save.rs` has the steps of a create.

mod account;
mod contract;
mod elsewhere;
mod import;
mod loose;
mod missing;
mod new_roots;
mod options;
mod preview;
mod save;
mod stream;
mod target;
mod verbs;

pub(crate) use account::{describe_problems, rules_as_applied, undeclared};
pub(crate) use import::import;
pub use import::{ImportFrom, ImportOptions};
pub(crate) use loose::LooseFiles;
pub use options::{CreateOptions, ExcludeOptions};
pub(crate) use preview::{preview, preview_draft};
pub(crate) use save::avoid_lost_packs;
pub use stream::StreamFrom;
pub(crate) use stream::create_from_stream;
pub use target::CreateTarget;
pub(crate) use verbs::{create, create_in, create_several};
#[cfg(test)]
pub(crate) use {account::Saved, save::save};
