//! The pin: what one machine last saw at a store's address. It is JSON, so the names of its fields are frozen too.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::config::StoreId;
use super::log::EntryHash;

#[derive(Serialize, Deserialize)]
pub(crate) struct Pin {
    pub address: String,
    #[serde(with = "hex")]
    pub store_id: StoreId,
    pub encrypted: bool,
    /// The number of the newest log entry that was seen; 0 for an empty log.
    pub head: u64,
    #[serde(with = "hex")]
    pub head_hash: EntryHash,
}

impl Pin {
    /// Where the pin for `address` lies in a machine's state directory.
    pub fn path(state_dir: &Path, address: &str) -> PathBuf {
        state_dir.join("pins").join(format!("{:.32}.json", blake3::hash(address.as_bytes()).to_hex()))
    }
}
