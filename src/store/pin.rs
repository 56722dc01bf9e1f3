//! What this machine last saw at an address, so that a swapped or rolled-back store is noticed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use super::config::Config;
use super::entry::EntryHash;
use super::log::Log;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::os::Disk;

#[derive(Serialize, Deserialize)]
pub(super) struct Pin {
    address: String,
    #[serde(with = "hex")]
    store_id: [u8; 16],
    encrypted: bool,
    pub head: u64,
    #[serde(with = "hex")]
    head_hash: EntryHash,
}

pub(super) fn path_for(state_dir: &Path, address: &str) -> PathBuf {
    state_dir.join("pins").join(format!("{:.32}.json", blake3::hash(address.as_bytes()).to_hex()))
}

pub(crate) fn check_never_pinned(disk: &Disk, state_dir: &Path, address: &str) -> Result<()> {
    let pin = Pin::load(disk, &path_for(state_dir, address), address)?;
    pin.map_or(Ok(()), |_| Err(changed(address, "has gone since it was last used")))
}

fn changed(address: &str, how: &str) -> Error {
    Error::new(ErrorKind::StoreChanged, format!("the store at {address} {how}")).with_remedy(Remedy::AcceptStoreChange)
}

impl Pin {
    pub fn load(disk: &Disk, path: &Path, address: &str) -> Result<Option<Self>> {
        let Some(bytes) = disk.read(path, 65_536).optional().at("read", path)? else { return Ok(None) };
        serde_json::from_slice(&bytes)
            .map_err(|_| changed(address, &format!("cannot be recognised, as {} is damaged", escape_path(path))))
    }

    pub fn check_identity(&self, config: &Config) -> Result<()> {
        if self.encrypted && !config.encrypted {
            return Err(changed(&self.address, "was encrypted when it was last used, and now is not"));
        }
        if self.store_id != config.id {
            return Err(changed(&self.address, "is not the one that was last used there"));
        }
        Ok(())
    }
}

impl Store {
    /// Reads the log for the first time, and checks that it continues the one that was pinned.
    pub(super) fn read_pinned_log(&self, pin: Option<&Pin>) -> Result<()> {
        let pinned = pin.map_or(0, |pin| pin.head);
        let seen = self.read_log(pinned, pinned)?;
        let log = self.log();
        if let Some(pin) = pin.filter(|pin| pin.head > 0) {
            if log.head < pin.head {
                let error = changed(&pin.address, "has lost its newest log entries, or was put back to an older copy");
                return Err(error.with_remedy(Remedy::AcceptRollback));
            }
            let hash = if seen.is_some() { seen } else { self.read_entry(pin.head)?.map(|(_, hash)| hash) };
            // An entry that does not open at all is damage, which has its own remedy.
            if hash.is_some_and(|hash| hash != pin.head_hash) {
                return Err(changed(&pin.address, "has a different history from the one last seen there"));
            }
        }
        // Another writer's entry may not be durable yet, and a pin must never be ahead of the disk.
        let ahead = pin.is_none_or(|pin| log.head > pin.head);
        if ahead && log.lost.is_empty() && (log.head == 0 || self.backend().is_remote() || self.sync_log().is_ok()) {
            self.save_pin(&log);
        }
        Ok(())
    }

    /// A pin that cannot be saved stays behind, which refuses nothing that it should accept.
    pub(super) fn save_pin(&self, log: &Log) {
        let Config { id: store_id, encrypted, .. } = self.0.config;
        let pin =
            Pin { address: self.address().to_owned(), store_id, encrypted, head: log.head, head_hash: log.head_hash };
        let _ = self.system().disk.save_lazily(&self.0.pin_path, &serde_json::to_vec(&pin).expect("plain fields"));
    }
}
