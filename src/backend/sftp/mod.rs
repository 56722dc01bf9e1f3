//! A store in a directory on an SFTP server, reached through the system's `ssh`.
//!
//! From the bottom up: `ssh` starts the process, `wire` spells the packets, `session` matches answers to
//! requests, `files` reads, writes and lists with many requests in flight, and `server` makes a store of that.

mod files;
mod server;
mod session;
mod ssh;
mod wire;

pub(super) use server::SftpServer;
