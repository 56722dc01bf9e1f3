//! Snapshots on their way between stores, and in and out of tar archives.

mod histories;
mod missing;
mod send;
mod tar;

pub(crate) use self::tar::{Import, Imported, SpecialPath, export};
pub(crate) use histories::{not_listed, pending};
pub(crate) use send::{Sent, send};
