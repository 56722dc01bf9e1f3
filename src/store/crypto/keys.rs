//! The keys of an open store: listing, adding and removing them. The last one is never removed.

use super::secret::Secret;
use super::slots;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::config::both_copies;
use crate::format::store::{Change, KeyId, KeySlot, State, key};
use crate::store::log::Log;
use crate::store::storage::Storage;

#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    pub(super) storage: &'a Storage,
    pub(super) log: &'a Log,
}

impl<'a> Keys<'a> {
    pub(in crate::store) fn new(storage: &'a Storage, log: &'a Log) -> Self {
        Self { storage, log }
    }

    /// The key that opened the store; `None` in a plain one.
    pub fn in_use(self) -> Option<KeyId> {
        self.storage.opened_by
    }

    /// The fingerprint of the master key.
    #[cfg(test)]
    pub fn fingerprint(self) -> KeyId {
        self.storage.sealer.fingerprint()
    }

    /// The keys that open the store, oldest first.
    pub fn list(self) -> Result<Vec<KeySlot>> {
        self.current(&self.log.state())
    }

    /// The readable keys for the master key of `state` that it has not removed, oldest first.
    pub(super) fn current(self, state: &State) -> Result<Vec<KeySlot>> {
        let Storage { backend, sealer, .. } = self.storage;
        if !sealer.is_encrypted() {
            return Err(slots::not_encrypted());
        }
        let master = state.rotation().map(|rotation| rotation.master);
        let mut found = Vec::new();
        for &id in slots::list(&**backend)?.difference(&state.removed_keys) {
            if let Some(slot) = slots::load(&**backend, sealer.store_id, id)?
                && slot.fields.get(&KeySlot::MASTER) == master
                && Some(id) != master
            {
                found.push(slot);
            }
        }
        found.sort_by_key(|slot| slot.created);
        Ok(found)
    }

    pub fn add(self, secret: &Secret) -> Result<KeyId> {
        let Storage { backend, sealer, system, .. } = self.storage;
        self.log.view().check_features_for_writing()?;
        let id = slots::create(&**backend, sealer, secret, self.log.state().rotation().is_some(), system)?;
        // This fails if the master key has been replaced meanwhile, in which case the new key opens nothing.
        self.log.refresh()?;
        Ok(id)
    }

    /// Commits the removal before it deletes the files, so that of two clients that each remove one of the last two
    /// keys, one is refused.
    pub fn remove(self, id: KeyId) -> Result<()> {
        self.log.commit(|state| {
            if self.current(state)?.iter().all(|slot| slot.id == id) {
                return Err(Error::new(ErrorKind::Refused, format!("key {id} is the store's last key"))
                    .with_remedy(Remedy::AddKeyFirst));
            }
            // A rotation that was killed may have left another slot for the same secret.
            Ok(self.abandoned(state)?.into_iter().chain([id]).map(Change::RemoveKey).collect())
        })?;
        self.finish_removals()
    }

    /// The slots of rotations that never replaced the master key. One that is still running fails if they are removed.
    fn abandoned(self, state: &State) -> Result<Vec<KeyId>> {
        let Storage { backend, sealer, .. } = self.storage;
        let current = state.rotation().map(|rotation| rotation.master);
        let mut abandoned = Vec::new();
        for &id in slots::list(&**backend)?.difference(&state.removed_keys) {
            let master =
                slots::load(&**backend, sealer.store_id, id)?.and_then(|slot| slot.fields.get(&KeySlot::MASTER));
            if master.is_some() && master != current {
                abandoned.push(id);
            }
        }
        Ok(abandoned)
    }

    /// Deletes the files that a removal or a rotation has left behind when it was killed.
    pub fn tidy(self) -> Result<()> {
        if self.storage.sealer.is_encrypted() && !self.abandoned(&self.log.state())?.is_empty() {
            self.log.commit(|state| Ok(self.abandoned(state)?.into_iter().map(Change::RemoveKey).collect()))?;
        }
        self.finish_removals()
    }

    /// Deletes the files of removed keys, which an interrupted removal leaves behind.
    pub fn finish_removals(self) -> Result<()> {
        let state = self.log.state();
        if state.removed_keys.is_empty() {
            return Ok(());
        }
        let present = slots::list(&*self.storage.backend)?;
        for &id in present.intersection(&state.removed_keys) {
            // The removal may be another writer's, and not durable yet.
            self.log.sync()?;
            self.delete_files_of(id)?;
        }
        if self.is_rotating() {
            // The entry that replaced the master key is about to be deleted. If a power cut then brought back a slot
            // of the old one, it would open a store whose whole log looks lost.
            self.storage.backend.sync(key::FOLDER)?;
        }
        Ok(())
    }

    pub(super) fn delete_files_of(self, id: KeyId) -> Result<()> {
        for name in both_copies(&id.path()) {
            self.storage.backend.delete(&name)?;
        }
        Ok(())
    }
}
