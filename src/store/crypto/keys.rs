//! The keys of an open store: listing, adding and removing them. The last one is never removed.

use std::sync::Arc;

use super::secret::Secret;
use super::slots;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::config::both_copies;
use crate::format::store::{Change, KeyId, KeySlot, State};
use crate::store::log::Log;
use crate::store::storage::Storage;

pub(in crate::store) struct Keys {
    storage: Arc<Storage>,
    in_use: Option<KeyId>,
}

impl Keys {
    pub fn new(storage: Arc<Storage>, in_use: Option<KeyId>) -> Self {
        Self { storage, in_use }
    }

    /// The key that opened the store; `None` in a plain one.
    pub fn in_use(&self) -> Option<KeyId> {
        self.in_use
    }

    /// The readable keys that `state` has not removed, oldest first.
    pub fn list(&self, state: &State) -> Result<Vec<KeySlot>> {
        let Storage { backend, sealer, .. } = &*self.storage;
        if !sealer.is_encrypted() {
            return Err(slots::not_encrypted());
        }
        let mut found = Vec::new();
        for &id in slots::list(&**backend)?.difference(&state.removed_keys) {
            if let Some(slot) = slots::load(&**backend, sealer.store_id, id)? {
                found.push(slot);
            }
        }
        found.sort_by_key(|slot| slot.created);
        Ok(found)
    }

    pub fn add(&self, secret: &Secret) -> Result<KeyId> {
        slots::create(&*self.storage.backend, &self.storage.sealer, secret, &self.storage.system)
    }

    /// Commits the removal before it deletes the files, so that of two clients that each remove one of the last two
    /// keys, one is refused.
    pub fn remove(&self, id: KeyId, log: &Log) -> Result<()> {
        log.commit(|state| {
            if self.list(state)?.iter().all(|slot| slot.id == id) {
                return Err(Error::new(ErrorKind::Refused, format!("key {id} is the store's last key"))
                    .with_remedy(Remedy::AddKeyFirst));
            }
            Ok(vec![Change::RemoveKey(id)])
        })?;
        for name in both_copies(&id.path()) {
            self.storage.backend.delete(&name)?;
        }
        Ok(())
    }
}
