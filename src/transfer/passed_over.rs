//! The versions that a copy passed over on the way to a store of format 1. Such a store cannot note that it awaits
//! them, so the machine that sends does, in its cache.

use std::collections::BTreeSet;

use crate::format::{HistoryId, codec};
use crate::store::Store;

fn cache_name(target: &HistoryId) -> String {
    format!("passed-over/{:.32}", blake3::hash(target.to_string().as_bytes()).to_hex())
}

pub(super) fn load(to: &Store, target: &HistoryId) -> BTreeSet<u64> {
    to.cache().get(&cache_name(target)).and_then(|bytes| codec::decode(&bytes, "").ok()).unwrap_or_default()
}

pub(super) fn save(to: &Store, target: &HistoryId, versions: &BTreeSet<u64>) {
    if versions.is_empty() {
        to.cache().remove(&cache_name(target));
    } else {
        to.cache().put(&cache_name(target), &codec::encode(versions));
    }
}
