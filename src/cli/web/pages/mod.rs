//! One file for each page, and for each large part of one.

pub(super) mod compare;
mod conversation;
mod file;
pub(super) mod files;
pub(super) mod job;
pub(super) mod overview;
pub(super) mod plan;
pub(super) mod search;
pub(super) mod space;
pub(super) mod timeline;
mod tree;
mod versions;
