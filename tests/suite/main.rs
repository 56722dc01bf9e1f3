//! Stories told through the built binary, on real files. One module for each subject.

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the library's own tests use other parts of it")]
mod support;

mod annotations;
mod archives;
mod browsing;
mod checkpoints;
mod conditions;
mod create;
mod databases;
mod documents;
mod excludes;
mod formats;
mod guards;
mod kills;
mod library;
mod limits;
mod logging;
mod machines;
mod manifests;
mod metadata;
#[cfg(target_os = "linux")]
mod mounted;
mod nightly;
mod places;
mod profiles;
mod push;
mod recovery;
mod release_0_1;
mod restore;
mod restore_to;
mod rewrite;
mod roots;
mod rotation;
mod round_trip;
mod sandboxes;
mod searching;
mod secrets;
mod servers;
mod short_commands;
mod sources;
mod stores;
mod streams;
mod unforget;
mod untouched;
mod upkeep;
mod web;
