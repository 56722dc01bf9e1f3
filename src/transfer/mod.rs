//! Snapshots on their way between stores, and in and out of tar archives.

mod convert;
mod edits;
mod histories;
mod missing;
mod passed_over;
mod secrets;
mod send;
mod tar;

pub(crate) use self::tar::{Import, Imported, SpecialPath, export};
pub(crate) use histories::{is_same_history, is_same_snapshot, not_listed, pending};
pub(crate) use send::{Sent, send};
