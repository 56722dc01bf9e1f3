//! A source's directory as it is now, on this machine or inside a sandbox.
//!
//! Everything that reads a root goes through [`Root`], and everything that changes one through [`WritableRoot`].
//! Neither follows a symbolic link below the root. [`LocalRoot`] does the work, and [`ViaRoot`] asks a helper
//! process that has a `LocalRoot` of its own.

mod case;
mod directory;
mod file;
mod filter;
mod local;
mod lock;
mod packed_files;
mod project;
mod quiet;
mod readable;
mod reserved;
mod scan;
mod scratch;
mod sqlite;
mod stat_cache;
mod summary;
mod swap;
mod traits;
mod usual_root;
mod via;
mod walk;
mod watcher;

pub(crate) use case::{CaseCheck, retry_if_a_mount_ignores_case};
pub(crate) use directory::{Coverage, Detail, Directory, Found};
pub(crate) use filter::{Filter, Selection};
pub(crate) use local::LocalRoot;
pub(crate) use lock::{HeldLock, LockOutcome, LockRequest};
pub(crate) use project::{GIT, ProjectFilter, ProjectRules, UndoneRewind, is_in_git};
pub(crate) use readable::{LiveFile, Readable, Xattrs, read_whole};
pub(crate) use reserved::{STAGING, kept_path, reserved};
pub(crate) use scan::Scan;
pub(crate) use scratch::{Scratch, ScratchDir};
pub(crate) use sqlite::{
    DATABASE_HEADER_SIZE, Database, DatabaseStat, Finding, JOURNAL_MAGIC_SIZE, JOURNAL_SUFFIXES, SQLITE_MAGIC,
    database_of, decode_page_size, is_database_header, is_whole_pages, starts_like_a_journal,
};
pub(crate) use stat_cache::{Fingerprint, StatCache};
pub(crate) use summary::Summary;
pub(crate) use swap::{
    Destination, Kept, Limitation, Names, Put, Refused, Staging, StepNumber, Swap, SwapStep, Touch, Unmet, put_all,
};
pub(crate) use traits::{Actor, Root, WritableRoot};
pub(crate) use usual_root::UsualRoot;
pub(crate) use via::{Via, ViaRoot, hash_of_program, serve};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use via::{listing, wire};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use watcher::fuzzing as watcher_fuzzing;
pub(crate) use watcher::{Visit, WatcherAddress, WatcherClient, WatcherServer};
