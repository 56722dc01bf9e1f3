//! A root that is reached through a command, such as `ssh box` or `docker exec -i box`.
//!
//! A helper inside serves a local root over the command's standard input and output. The inside is
//! not trusted: it is sent nothing but requests about its own root, and whatever it answers is
//! bounded and checked before it is used.

mod client;
mod file;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzz;
mod link;
mod listing;
mod pipe;
mod server;
mod start;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use client::ViaRoot;
pub(crate) use server::serve;
pub(crate) use start::hash_of_program;

/// The way to a root, and how much the other end may cost us.
#[derive(Clone, Debug)]
pub(crate) struct Via {
    /// It is run with `sh` as one more argument.
    pub command: Vec<String>,
    /// A snapkeep that is installed inside.
    pub helper: Option<PathBuf>,
    /// The snapkeep program that is sent inside if there is no `helper`. It is never one that only embeds the library.
    pub program: Option<PathBuf>,
    /// How long one connection may keep us waiting, all told.
    pub max_wait: Duration,
    /// How many bytes of files one connection may deliver.
    pub max_read: u64,
}

impl Via {
    fn shown(&self) -> String {
        format!("`{}`", self.command.iter().map(crate::base::text::shell_word).collect::<Vec<_>>().join(" "))
    }
}
