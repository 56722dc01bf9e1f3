//! The log, which is the only source of truth about what a store holds.

mod commit;
mod entry;
mod read;
mod view;

pub(crate) use commit::retry_if_overtaken;
pub(super) use read::Log;
pub(super) use view::LogView;
