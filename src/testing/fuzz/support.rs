//! What several targets share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::HistoryId;
use crate::manifest::{CompiledRules, profile};
use crate::os::{Random, System};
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

/// Gives the same bytes in every run, so that a sample which depends on a store's id fits each store.
struct Counter(AtomicU64);

impl Random for Counter {
    fn fill(&self, bytes: &mut [u8]) {
        blake3::Hasher::new().update(&self.0.fetch_add(1, Ordering::Relaxed).to_le_bytes()).finalize_xof().fill(bytes);
    }
}

pub(super) fn empty_store() -> Result<Store> {
    location_in_memory(Memory::new(), System { random: Arc::new(Counter(0.into())), ..System::real() })
        .init(None, &Default::default())
}

pub(super) fn source() -> HistoryId {
    HistoryId { name: "app".parse().expect("a label"), host: "here".parse().expect("a label") }
}

pub(super) fn name(bytes: &[u8]) -> Name {
    Name::new(bytes).expect("a valid name")
}
