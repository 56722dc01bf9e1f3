//! Parity: a second file for a pack, from which damage to the pack's sealed bytes can be made good.
//!
//! `code.rs` computes it and mends with it, `read.rs` reads it, and `files.rs` adds and checks it.

mod code;
mod files;
mod read;

pub(super) use code::protect;
pub(crate) use files::{add, check, due};
pub(super) use read::mended_pack;
