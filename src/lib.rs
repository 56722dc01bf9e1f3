//! Snapshots and backups on content-addressed storage.
//!
//! ```
//! use std::fs;
//!
//! let home = tempfile::tempdir()?;
//! let notes = home.path().join("notes");
//! fs::create_dir(&notes)?;
//! fs::write(notes.join("todo.txt"), "milk")?;
//!
//! let mut client = snapkeep::Client::new(home.path())?;
//! client.add_source("notes", &notes, None)?;
//! let snapshot = client.create("notes")?;
//! assert_eq!(client.list("notes")?, [snapshot]);
//!
//! fs::write(notes.join("todo.txt"), "oops")?;
//! let undo = client.restore("notes", "v1")?.undo.expect("something changed");
//! assert_eq!(fs::read_to_string(notes.join("todo.txt"))?, "milk");
//!
//! client.restore_to("notes", &undo, home.path().join("displaced"))?;
//! assert_eq!(fs::read_to_string(home.path().join("displaced/todo.txt"))?, "oops");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod backend;
mod base;
mod browse;
mod capture;
#[doc(hidden)]
pub mod cli;
mod config;
mod format;
mod maintain;
mod manifest;
mod nightly;
mod ops;
mod os;
mod restore;
mod root;
mod snapshot;
mod store;
#[cfg(any(test, feature = "bench", feature = "fuzz"))]
#[doc(hidden)]
pub mod testing;
mod transfer;

pub use api::{Client, Gap, Restored, Snapshot};
pub use base::error::{Error, ErrorKind, Result};
pub use base::path::RelPath;
pub use base::remedy::Remedy;
pub use format::Label;
pub use os::{CancelToken, Phase};
pub use restore::Owner;
pub use store::{Compression, Secret};
