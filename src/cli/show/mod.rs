//! What more than one command shows, in words.

pub(super) mod card;
pub(super) mod change;
pub(super) mod checkpoints;
pub(super) mod created;
pub(super) mod entry;
mod fold;
pub(super) mod occurrence;
pub(super) mod plan;
pub(super) mod restored;
pub(super) mod source;
pub(super) mod table;
pub(super) mod usage;
pub(super) mod words;
