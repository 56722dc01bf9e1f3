//! A root that is reached through a command, such as `ssh box` or `docker exec -i box`.
//!
//! A helper inside the sandbox serves a local root over the command's standard input and output. The inside is
//! not trusted: it is sent nothing but requests about its own root, and whatever it answers is
//! bounded and checked before it is used.
//!
//! On the host, `start` runs the command, `link` carries requests, and `client` turns them into a root. Inside,
//! `server` answers them. `wire` has the messages.

mod client;
mod connection;
mod file;
mod helper;
mod link;
pub(crate) mod listing;
mod pipe;
mod server;
mod settings;
mod start;
mod untrusted;
pub(crate) mod wire;

pub(crate) use client::ViaRoot;
pub(crate) use helper::hash_of_program;
pub(crate) use server::serve;
pub(crate) use settings::Via;
