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

mod backend;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod browse;
mod capture;
mod carrier;
#[doc(hidden)]
pub mod cli;
mod client;
mod disk;
mod error;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod job;
mod live;
mod machine;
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

pub use client::{Client, Gap, Restored, Snapshot};
pub use error::{Error, ErrorKind, Result};
