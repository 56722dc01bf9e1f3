//! Stories told through the built binary, on real files. One module for each subject.

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the library's own tests use other parts of it")]
mod support;

mod create;
mod metadata;
mod browsing;
mod databases;
mod guards;
mod profiles;
mod push;
mod restore_to;
mod restore;
mod round_trip;
mod sources;
mod stores;
mod manifests;
mod sandboxes;
