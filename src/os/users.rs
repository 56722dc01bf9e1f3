//! Users and groups: who we are, and the names that this machine has for ids.

use std::path::PathBuf;

use nix::unistd::{Group, User};
use rustix::process::{getegid, geteuid, getgroups};

pub(crate) fn is_superuser() -> bool {
    geteuid().is_root()
}

pub(crate) fn own_ids() -> (u32, u32) {
    (geteuid().as_raw(), getegid().as_raw())
}

pub(crate) fn own_groups() -> Vec<u32> {
    getgroups().unwrap_or_default().iter().map(|group| group.as_raw()).collect()
}

/// The home that our account has, whatever `HOME` says.
pub(crate) fn home_of_account() -> Option<PathBuf> {
    Some(User::from_uid(own_ids().0.into()).ok()??.dir)
}

pub(crate) fn user_name(uid: u32) -> Option<String> {
    Some(User::from_uid(uid.into()).ok()??.name)
}

pub(crate) fn group_name(gid: u32) -> Option<String> {
    Some(Group::from_gid(gid.into()).ok()??.name)
}

/// A user's id, and that of their group.
pub(crate) fn user_ids(name: &str) -> Option<(u32, u32)> {
    User::from_name(name).ok()?.map(|user| (user.uid.as_raw(), user.gid.as_raw()))
}

pub(crate) fn group_id(name: &str) -> Option<u32> {
    Some(Group::from_name(name).ok()??.gid.as_raw())
}
