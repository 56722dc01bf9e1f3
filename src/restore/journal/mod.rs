//! The journal of a restore in place, and recovery from it.
//!
//! It is durable before the root is touched, and gone only once the root is wholly old or wholly new.
//! `format::journal` declares its bytes.

pub(super) mod encoding;
mod file;
mod presence;
mod recovery;
#[cfg(test)]
mod tests;

pub(super) use encoding::JournalStatus;
pub(crate) use file::Journal;
pub(crate) use presence::Held;
pub(super) use recovery::safety_mark;
