//! Turning a root into objects: cutting files into chunks, building trees, and committing a snapshot.

mod already_read;
mod chunker;
mod databases;
mod directory;
mod earlier;
mod file;
mod links;
mod outcome;
mod pipeline;
mod reuse;
mod secrets;
mod settings;
mod tree_builder;
mod writer;

pub(crate) use chunker::Cut;
pub(crate) use outcome::Problem;
pub(crate) use pipeline::{Capture, Captured};
pub(crate) use secrets::{check_secrets, secret_refusal, takes_secrets};
pub(crate) use settings::lock_settings;
pub(crate) use writer::{Draft, Failure, SnapshotWriter, Totals};
