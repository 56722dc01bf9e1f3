//! Calls to the operating system, real or simulated. What is particular to one system stays in `platform/`.
//!
//! Below an opened directory, every call is relative to a descriptor and follows no link.
//!
//! Open a user's file through [`Disk`] or [`Dir`], never through `std::fs`. Closing it any other way drops the
//! locks that a program which embeds the library has on it.

mod attributes;
mod batch;
mod by_path;
mod case;
mod cursor;
mod descriptor;
mod dir;
mod disk;
mod errors;
mod events;
mod file;
mod filesystem;
mod flags;
mod heir;
mod listing;
mod locks;
mod open_files;
mod parking;
mod platform;
mod process;
mod program;
mod progress;
mod sightings;
mod socket;
mod stat;
mod system;
mod temporary;
mod users;
mod xattrs;

pub(crate) use attributes::Attributes;
pub(crate) use batch::BATCH_NEEDS_EACH_FILE;
pub(crate) use by_path::device_at;
pub(crate) use cursor::Cursor;
pub(crate) use dir::Dir;
pub use dir::MOUNT_NAME;
pub(crate) use disk::Disk;
#[cfg(test)]
pub(crate) use disk::Op;
pub(crate) use errors::{is_bad_name, is_gone, is_unlockable, is_unsupported, too_large, unless_gone};
pub(crate) use events::{Event, WatchId};
pub(crate) use file::File;
pub(crate) use filesystem::Filesystem;
pub(crate) use listing::DirEntry;
pub(crate) use locks::{Lock, WHOLE_FILE};
pub(crate) use open_files::holders_of;
#[cfg(test)]
pub(crate) use platform::path_of;
pub(crate) use platform::{
    PATH_OF_JOBS, Watcher, boot_id, desktop_opener, mapped_for_writing, mounts_within, own_program,
    return_large_buffers, running_programs, share_one_heap, watch_limit, widen_pipe,
};
pub(crate) use process::{
    close_inherited_files, dedicate_process, host_name, ignores_signal, lower_priority, parent_id,
    system_and_architecture,
};
pub(crate) use program::{ChildProcess, Program, one_line, split_command_line};
pub use progress::{CancelToken, Phase, Progress};
pub(crate) use socket::{Listener, exchange};
pub(crate) use stat::{FileId, FileType, OtherTimes, Stat};
#[cfg(test)]
pub(crate) use system::Clock;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use system::Random;
pub(crate) use system::System;
pub(crate) use temporary::Temporary;
pub(crate) use users::{group_id, group_name, home_of_account, is_superuser, own_groups, own_ids, user_ids, user_name};
