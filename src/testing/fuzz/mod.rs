//! The parsers as `fuzz/` drives them. Only the `fuzz` feature exports this, and it promises nothing.
//!
//! A target seals or hashes its input itself, so that no checksum stands between the fuzzer and the parser.
//! `targets.rs` lists them all, and each other file has the targets for one part of the engine.

mod archive;
mod helper;
mod journal;
mod manifest;
mod sftp;
mod snapshot;
mod store;
mod support;
mod targets;

pub use targets::{TARGETS, Target};
