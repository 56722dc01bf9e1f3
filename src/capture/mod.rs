//! Turning a root into objects: reading its files, cutting them into chunks, building trees and committing a snapshot.
//!
//! Start at `pipeline.rs`, which has the steps of a capture in order. `request.rs` is what a caller asks for, and
//! `write/` is where the bytes go. The other files each take one step, or one kind of file.

mod already_read;
mod database;
mod databases;
mod directory;
mod file;
mod handful;
mod hard_links;
mod header_watch;
mod outcome;
mod pipeline;
mod previous;
mod request;
mod round;
mod secrets;
mod settings;
mod subtrees;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use outcome::Problem;
pub(crate) use request::{Capture, Captured};
pub(crate) use secrets::{SecretsGate, takes_secrets};
pub(crate) use settings::lock_settings;
pub(crate) use write::{CaptureFailure, Cut, Draft, Extras, OtherRoot, SnapshotWriter, StoredRoot, Totals};
