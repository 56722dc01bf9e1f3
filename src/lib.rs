//! Snapshots and backups on content-addressed storage.

mod backend;
mod disk;
mod error;
mod manifest;
mod path;
mod store;
mod system;
mod text;

pub use error::{Error, ErrorKind, Result};
