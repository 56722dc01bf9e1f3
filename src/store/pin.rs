//! What this machine last saw at an address, so that a swapped or rolled-back store is noticed.
//!
//! A pin may be behind the store, but never ahead of what is durable there.

use std::path::{Path, PathBuf};

use tracing::debug;

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::store::{EntryHash, Pin, StoredConfig};
use crate::os::Disk;

/// Far more than a pin takes, even with a long address.
const MAX_PIN_SIZE: u64 = 64 << 10;

/// The file in which this machine keeps its pin for one address.
pub(super) struct PinFile {
    disk: Disk,
    path: PathBuf,
    address: String,
}

impl PinFile {
    pub fn new(disk: &Disk, state_dir: &Path, address: &str) -> Self {
        Self { disk: disk.clone(), path: Pin::path(state_dir, address), address: address.to_owned() }
    }

    /// `None` if no store was ever seen at the address.
    pub fn load(&self) -> Result<Option<Pin>> {
        let Some(bytes) = self.disk.read(&self.path, MAX_PIN_SIZE).optional().at("read", &self.path)? else {
            return Ok(None);
        };
        serde_json::from_slice(&bytes).map_err(|_| {
            let how = format!("cannot be recognised, as {} is damaged", escape_path(&self.path));
            changed(&self.address, &how).with_path(&self.path)
        })
    }

    /// A failure is ignored: the older pin then stays, and that still accepts the store.
    pub fn save(&self, pin: &Pin) {
        let json = serde_json::to_vec(pin).expect("plain fields");
        if let Err(cause) = self.disk.save_lazily(&self.path, &json) {
            debug!(%cause, "cannot save the store's pin");
        }
    }
}

/// Fails if this machine has seen a store at `address`.
pub(crate) fn check_never_pinned(disk: &Disk, state_dir: &Path, address: &str) -> Result<()> {
    match PinFile::new(disk, state_dir, address).load()? {
        Some(_) => Err(changed(address, "has gone since it was last used")),
        None => Ok(()),
    }
}

/// What this machine last saw at `address`, if it can tell.
pub(crate) fn last_seen(disk: &Disk, state_dir: &Path, address: &str) -> Option<Pin> {
    PinFile::new(disk, state_dir, address).load().ok()?
}

/// Fails unless `config` is that of the store that was pinned.
pub(super) fn check_identity(pin: &Pin, config: &StoredConfig) -> Result<()> {
    if pin.encrypted && !config.encrypted {
        return Err(changed(&pin.address, "was encrypted when it was last used, and now is not"));
    }
    if pin.store_id != config.id {
        return Err(changed(&pin.address, "is not the one that was last used there"));
    }
    Ok(())
}

/// Fails if a log that ends at `head` is shorter than the one that was pinned.
pub(super) fn check_not_rolled_back(pin: &Pin, head: u64) -> Result<()> {
    if head < pin.head {
        let error = changed(&pin.address, "has lost its newest log entries, or was put back to an older copy");
        return Err(error.with_remedy(Remedy::AcceptRollback));
    }
    Ok(())
}

/// Fails unless `hash`, which the entry with the pinned number has now, is the one that was pinned.
pub(super) fn check_same_history(pin: &Pin, hash: EntryHash) -> Result<()> {
    if hash != pin.head_hash {
        return Err(changed(&pin.address, "has a different history from the one last seen there"));
    }
    Ok(())
}

fn changed(address: &str, how: &str) -> Error {
    Error::new(ErrorKind::StoreChanged, format!("the store at {address} {how}")).with_remedy(Remedy::AcceptStoreChange)
}
