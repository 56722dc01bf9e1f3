//! Snapshots and backups on content-addressed storage, for the state of AI agents and for plain directories.
//!
//! The `snapkeep` command is a client of this library, so a program can do all that the command can. A [`Client`]
//! holds the settings, and has short forms of the commonest verbs:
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
//!
//! [`Client::call`] gives a [`Call`], which has every verb, with [`options`] going in and a [`report`] coming out.
//! Each call has its own [`Progress`], [`Notice`]s and [`CancelToken`], so a server can run several at once.
//!
//! ```
//! use snapkeep::options::{CreateOptions, CreateTarget};
//! use snapkeep::{Client, Selector};
//!
//! # let home = tempfile::tempdir()?;
//! # let notes = home.path().join("notes");
//! # std::fs::create_dir(&notes)?;
//! # std::fs::write(notes.join("todo.txt"), "milk and eggs")?;
//! let call = Client::new(home.path())?.call().on_notice(|notice| eprintln!("{notice}"));
//!
//! let mut options = CreateOptions::default();
//! options.name = Some("shopping".parse()?);
//! let created = call.create(&CreateTarget::Directory(notes), &options)?;
//! assert!(created.is_complete());
//!
//! let file = call.open(&"notes".parse()?, &Selector::latest())?.file("todo.txt")?;
//! let mut word = [0; 4];
//! file.read_at(9, &mut word)?;
//! assert_eq!(&word, b"eggs");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default feature `cli` builds the command. A program that only uses the library can turn it off. The library
//! never prints; it says what it does through the `tracing` crate.

#![warn(missing_docs)]

// The layers, of which each uses only those after it. `docs/architecture.md` says what each is for.
mod api;

mod setup;

mod recover;

mod nightly;

mod hooks;

mod checkpoints;

pub mod view;

mod ops;

pub mod report;

mod maintain;

mod transfer;

mod restore;

mod browse;

mod capture;

mod config;

mod root;

mod snapshot;

mod manifest;

mod store;

mod backend;

mod os;

mod format;

mod base;

#[cfg(any(test, feature = "bench", feature = "fuzz"))]
#[doc(hidden)]
#[allow(missing_docs)]
pub mod testing;

#[doc(hidden)]
pub use api::process;
pub use api::{Call, Client, Gap, OpenSnapshot, Restored, Snapshot, SnapshotFile, options};
pub use base::error::{Error, ErrorKind, Result};
pub use base::notice::{Notice, Topic};
pub use base::path::RelPath;
pub use base::remedy::Remedy;
pub use base::text;
pub use format::Label;
/// The time library whose types stand in options and reports.
pub use jiff;
pub use ops::sources::{profile, profiles};
pub use os::{CancelToken, Phase, Progress};
pub use snapshot::{Moment, Selector, SnapshotName, SourceRef};
pub use store::Secret;

/// The manual's example has to compile. It would use the real home, so it is never run.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
