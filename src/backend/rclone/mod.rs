//! A store behind the user's own rclone, through its remote control interface.
//!
//! rclone's other servers will not do. Those for SFTP and WebDAV cache listings, which would hide other commits, and
//! the one for restic gives neither the times nor the whole names of files.

mod daemon;
mod form;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod server;

pub(super) use server::RcloneServer;
