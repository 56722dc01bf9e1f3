//! Snapshots and backups on content-addressed storage.

mod backend;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod browse;
mod capture;
mod carrier;
#[doc(hidden)]
pub mod cli;
mod disk;
mod error;
mod job;
mod live;
mod maintain;
mod manifest;
mod path;
mod restore;
#[cfg(test)]
mod simulation;
mod snapshot;
mod source;
mod store;
mod system;
mod text;
mod transfer;

pub use error::{Error, ErrorKind, Result};
