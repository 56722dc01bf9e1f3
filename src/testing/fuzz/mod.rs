//! The parsers as `fuzz/` drives them. Only the `fuzz` feature exports this, and it promises nothing.
//!
//! A target seals or hashes its input itself, so that no checksum stands between the fuzzer and the parser.
//! `targets.rs` lists them all, and each other file has the targets for one part of the engine. None opens a
//! socket or runs a program. Where a parser is private to its folder, a `fuzzing.rs` there leads to it.

mod archive;
mod config;
mod helper;
mod home;
mod hooks;
mod journal;
mod log;
mod manifest;
#[cfg(test)]
mod mutants;
mod notes;
mod project;
mod roots;
mod search;
mod servers;
mod sftp;
mod snapshot;
mod store;
mod support;
mod targets;
mod words;

pub use targets::{TARGETS, Target};
