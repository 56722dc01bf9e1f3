//! The flags by which our descriptors are told from those of a program that embeds the library.
//!
//! Unlike an entry in a list, they are there from the instant of the open, so a call on another thread never passes for
//! the embedder.

use rustix::fs::OFlags;

/// We open every file in a root with both of these. SQLite and the usual file libraries do not.
pub(super) const OWN_FLAGS: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK);

/// What marks a descriptor that is only waiting to be closed. Nobody opens a database in order to append to it.
pub(super) const PARKED_FLAGS: OFlags = OFlags::APPEND.union(OFlags::NONBLOCK);
