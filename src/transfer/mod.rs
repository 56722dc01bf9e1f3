//! Snapshots on their way between stores, and in and out of tar archives.

mod histories;
mod needs;
mod send;

pub(crate) use histories::pending;
pub(crate) use send::{Sent, send};
