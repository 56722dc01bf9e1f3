//! Parity: a second file for a pack, from which damage to the pack's sealed bytes can be made good.
//!
//! `code.rs` computes it and mends with it, and `files.rs` reads and writes it.

mod code;
mod files;

pub(super) use code::protect;
pub(super) use files::mended_pack;
pub(crate) use files::{add, check, due};
