//! Linux's fast calls: `statx`, `getdents`, `syncfs`, leases, inotify and /proc.

mod dirs;
mod lease;
mod mounts;
mod procfs;
mod status;
mod watcher;
mod writeback;

pub(crate) use dirs::*;
pub(crate) use lease::*;
pub(crate) use mounts::*;
pub(crate) use procfs::*;
pub(crate) use status::*;
pub(crate) use watcher::*;
pub(crate) use writeback::*;
