//! The watcher: a process that keeps the summaries of a project's directories, and drops each at the first sign of a
//! change, so that a checkpoint need walk only the rest.
//!
//! It knows no rules and reads no file's content. A checkpoint (`client.rs`) asks it what is unchanged, and afterwards tells
//! it what the walk found. `server.rs` takes those `messages.rs` to `tracker.rs`, which has the watches. All that the
//! watcher does not vouch for is walked, so without an answer a checkpoint is only slower.

mod address;
mod client;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod messages;
mod server;
mod tracker;

pub(crate) use address::WatcherAddress;
pub(crate) use client::WatcherClient;
pub(crate) use messages::Visit;
pub(crate) use server::WatcherServer;
