//! Turning a root into objects: cutting files into chunks, building trees, and committing a snapshot.

mod chunker;
mod databases;
mod file;
mod pipeline;
mod reuse;
mod secrets;
mod settings;
mod tree_builder;
mod writer;

pub(crate) use chunker::Cut;
pub(crate) use pipeline::{Capture, Captured, Problem};
pub(crate) use secrets::{check_secrets, secret_refusal, takes_secrets};
pub(crate) use settings::lock_settings;
pub(crate) use writer::{Draft, Failure, SnapshotWriter, Totals};
