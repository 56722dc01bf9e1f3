//! Calls to the operating system, real or simulated. What Linux alone offers stays in here.
//!
//! Below an opened directory, every call is relative to a descriptor and follows no link.
//!
//! Open a user's file through [`Disk`] or [`Dir`], never through `std::fs`. Closing it any other way drops the
//! locks that a program which embeds the library has on it.

mod attributes;
mod by_path;
mod case;
mod cursor;
mod descriptor;
mod dir;
mod disk;
mod errors;
mod file;
mod filesystem;
mod heir;
mod lease;
mod locks;
mod mounts;
mod open_files;
mod parking;
mod process;
mod program;
mod progress;
mod running;
mod socket;
mod stat;
mod system;
mod temporary;
mod users;
mod watcher;

pub(crate) use attributes::Attributes;
pub(crate) use cursor::Cursor;
pub(crate) use dir::{Dir, DirEntry};
pub(crate) use disk::Disk;
#[cfg(test)]
pub(crate) use disk::Op;
pub(crate) use errors::{is_bad_name, is_gone, is_unlockable, is_unsupported, too_large, unless_gone};
pub(crate) use file::File;
pub(crate) use filesystem::Filesystem;
pub(crate) use locks::{Lock, WHOLE_FILE};
pub use mounts::MOUNT_NAME;
pub(crate) use mounts::{mounts_within, shows_snapshots};
pub(crate) use open_files::{holders_of, mapped_for_writing};
pub(crate) use process::{
    close_inherited_files, dedicate_process, host_name, lower_priority, own_program, parent_id, platform,
    return_large_buffers, share_one_heap, widen_pipe,
};
pub(crate) use program::{ChildProcess, Program, one_line, split_command_line};
pub use progress::{CancelToken, Phase, Progress};
pub(crate) use running::running_programs;
pub(crate) use socket::{Listener, exchange};
pub(crate) use stat::{FileId, FileType, OtherTimes, Stat};
#[cfg(test)]
pub(crate) use system::Clock;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use system::Random;
pub(crate) use system::System;
pub(crate) use temporary::Temporary;
pub(crate) use users::{group_id, group_name, is_superuser, own_groups, own_ids, user_ids, user_name};
pub(crate) use watcher::{Event, WatchId, Watcher, watch_limit};
