//! What several targets share.

use std::sync::{Arc, LazyLock};

use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::HistoryId;
use crate::manifest::{CompiledRules, profile};
use crate::os::System;
use crate::store::Store;
use crate::testing::memory::{Memory, location_in_memory};

/// Separates one piece of an input from the next.
pub(super) const SEPARATOR: &[u8] = b"\n----\n";

/// A profile that has both a settings file and credentials.
pub(super) static PI: LazyLock<Arc<CompiledRules>> =
    LazyLock::new(|| profile::load("pi").and_then(|pi| pi.rules.compile()).expect("a built-in profile").into());

/// Splits an input at each [`SEPARATOR`]. There is always at least one piece.
pub(super) fn pieces(mut input: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while let Some(at) = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        pieces.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    pieces.push(input);
    pieces
}

pub(super) fn empty_store() -> Result<Store> {
    location_in_memory(Memory::new(), System::real()).init(None, Default::default())
}

pub(super) fn source() -> HistoryId {
    HistoryId { name: "app".parse().expect("a label"), host: "here".parse().expect("a label") }
}

pub(super) fn name(bytes: &[u8]) -> Name {
    Name::new(bytes).expect("a valid name")
}
