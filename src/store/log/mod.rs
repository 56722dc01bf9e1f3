//! The log, which is the only source of truth about what a store holds.
//!
//! `files.rs` seals and opens its files, `read.rs` finds the state, `commit.rs` adds an entry, and `floor.rs` lets the
//! old ones go. `digest.rs` spares a create most of the state. `turn.rs` commits for a single writer. In an append-only
//! store, `vetting.rs` reads the log by `replay.rs`, which sorts each client's changes by `concerns.rs`.

mod commit;
mod concerns;
mod conflicts;
pub(super) mod digest;
mod files;
mod floor;
mod read;
mod replay;
mod roles;
mod send;
mod turn;
mod vetting;
mod view;
mod walk;

pub(crate) use commit::retry_if_overtaken;
pub(crate) use files::LogFiles;
pub(super) use files::store_id_in;
pub(crate) use floor::{EntriesOfFormat1, Urgency};
pub(super) use read::Log;
pub(crate) use read::Stance;
pub(crate) use replay::readable;
pub(crate) use view::LogView;
