//! The library's interface.

mod client;

pub use client::{Client, Gap, Restored, Snapshot};
