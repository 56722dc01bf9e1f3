//! Snapshots on their way between stores, and in and out of tar archives.

mod histories;
mod lacking;
mod send;
mod tar;

pub(crate) use self::tar::{Exported, Import, Imported, export};
pub(crate) use histories::{not_listed, pending};
pub(crate) use send::{Sent, send};
