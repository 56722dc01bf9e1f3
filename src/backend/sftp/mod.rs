//! A store in a directory on an SFTP server, reached through the system's `ssh`.
//!
//! From the bottom up: `ssh` starts the process, `packet` and `wire` spell the packets, `session` matches answers to
//! requests, `files` reads, writes and lists with many requests in flight, and `server` makes a store of that.
//! `serve` is the other end, for a client that may only append.

mod files;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod packet;
mod serve;
mod server;
mod session;
mod ssh;
mod wire;

pub(crate) use serve::serve_append_only;
pub(super) use server::SftpServer;
