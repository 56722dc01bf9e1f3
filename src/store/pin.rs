//! What this machine last saw at an address, so that a swapped or rolled-back store is noticed.
//!
//! A pin may be behind the store, but never ahead of what is durable there.

use std::path::{Path, PathBuf};

use tracing::debug;

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::store::{EntryHash, Pin, StoreId, StoredConfig};
use crate::os::Disk;

/// Far more than a pin takes, even with a long address.
const MAX_PIN_SIZE: u64 = 64 << 10;

/// The file in which this machine keeps its pin for one address.
pub(super) struct PinFile {
    disk: Disk,
    path: PathBuf,
    address: String,
    /// For a store on a disk that takes turns with others: its id, and the pin from when the address had only one.
    earlier: Option<(StoreId, PathBuf)>,
}

impl PinFile {
    pub fn new(disk: &Disk, state_dir: &Path, address: &str, removable: Option<StoreId>) -> Self {
        let usual = Pin::path(state_dir, address);
        let (path, earlier) = match removable {
            Some(id) => (Pin::path(state_dir, &format!("{address}\n{}", hex::encode(id))), Some((id, usual))),
            None => (usual, None),
        };
        Self { disk: disk.clone(), path, address: address.to_owned(), earlier }
    }

    /// `None` if no store was ever seen at the address.
    pub fn load(&self) -> Result<Option<Pin>> {
        match (self.load_from(&self.path)?, &self.earlier) {
            (None, Some((id, path))) => Ok(self.load_from(path)?.filter(|pin| pin.store_id == *id)),
            (pin, _) => Ok(pin),
        }
    }

    fn load_from(&self, path: &Path) -> Result<Option<Pin>> {
        let Some(bytes) = self.disk.read(path, MAX_PIN_SIZE).optional().at("read", path)? else {
            return Ok(None);
        };
        serde_json::from_slice(&bytes).map_err(|_| {
            let how = format!("cannot be recognised, as {} is damaged", escape_path(path));
            changed(&self.address, &how).with_path(path)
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
    match PinFile::new(disk, state_dir, address, None).load()? {
        Some(_) => Err(changed(address, "has gone since it was last used")),
        None => Ok(()),
    }
}

/// What this machine last saw at `address`, if it can tell.
pub(crate) fn last_seen(disk: &Disk, state_dir: &Path, address: &str, removable: Option<StoreId>) -> Option<Pin> {
    PinFile::new(disk, state_dir, address, removable).load().ok()?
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
