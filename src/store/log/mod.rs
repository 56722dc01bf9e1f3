//! The log, which is the only source of truth about what a store holds.
//!
//! `files.rs` seals and opens its files, `read.rs` finds the state, `commit.rs` adds an entry, and `floor.rs` lets the
//! old ones go. `digest.rs` spares a create most of the state.

mod commit;
pub(super) mod digest;
mod files;
mod floor;
mod read;
mod send;
mod view;
mod walk;

pub(crate) use commit::retry_if_overtaken;
pub(crate) use files::LogFiles;
pub(super) use files::store_id_in;
pub(crate) use floor::EntriesOfFormat1;
pub(super) use read::Log;
pub(super) use view::LogView;
