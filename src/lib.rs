//! Snapshots and backups on content-addressed storage.

mod backend;
mod capture;
mod disk;
mod error;
mod live;
mod manifest;
mod path;
mod snapshot;
mod store;
mod system;
mod text;

pub use error::{Error, ErrorKind, Result};
