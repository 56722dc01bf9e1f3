//! One file for each command: its arguments, its call, and what it prints.

pub(super) mod backup;
pub(super) mod backup_all;
pub(super) mod cat;
pub(super) mod create;
pub(super) mod diff;
pub(super) mod export;
pub(super) mod forget;
pub(super) mod gc;
pub(super) mod history;
pub(super) mod import;
pub(super) mod init;
pub(super) mod key;
pub(super) mod list;
pub(super) mod ls;
pub(super) mod profile;
pub(super) mod push;
pub(super) mod remote;
pub(super) mod repair;
pub(super) mod restore;
pub(super) mod schedule;
pub(super) mod source;
pub(super) mod status;
pub(super) mod undo;
pub(super) mod verify;
