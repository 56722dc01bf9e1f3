//! Replacing the master key in place.
//!
//! One entry makes a new key the master and removes every old slot. Until all files have been sealed again, which is
//! gc's work, a bridge lets the new key unwrap the old one. Removing the bridge ends the rotation.

use tracing::debug;

use super::keys::Keys;
use super::seal::{Key, Sealer};
use super::secret::Secret;
use super::{config, slots};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Change, KeyId, KeySlot, Rotation, State, StoreFormat};
use crate::store::files::DuplicatedFile;
use crate::store::storage::Storage;

impl Keys<'_> {
    /// Those of `keys` that `secret` opens. It fails if there is none.
    pub fn opened_by(keys: &[KeySlot], secret: &Secret) -> Result<Vec<KeyId>> {
        let mut opened = Vec::new();
        for slot in keys {
            // A slot whose costs cannot be met opens for nobody, and must not stop the rotation that drops it.
            if slots::unwrap_master(slot, secret).is_ok_and(|master| master.is_some()) {
                opened.push(slot.id);
            }
        }
        if opened.is_empty() { Err(slots::wrong_secret()) } else { Ok(opened) }
    }

    /// Whether files may still be sealed under the master key before this one.
    pub fn is_rotating(self) -> bool {
        let sealer = &self.storage.sealer;
        sealer.previous.is_some() && !self.log.state().removed_keys.contains(&sealer.fingerprint())
    }

    /// During a rotation, a file whose writer had not seen this entry is sealed under the old key. Otherwise it is 0.
    pub fn stale_before(self) -> u64 {
        match self.log.state().rotation() {
            Some(rotation) if self.is_rotating() => rotation.at,
            _ => 0,
        }
    }

    /// Makes a new master key, with a slot for each of `secrets`, whose ids it returns. `known` are the keys that the
    /// caller has accounted for. Afterwards the store has to be opened again.
    pub fn begin_rotation(self, secrets: &[Secret], known: &[KeyId]) -> Result<Vec<KeyId>> {
        let Storage { backend, sealer, system, .. } = self.storage;
        let new = Sealer::new(sealer.store_id, Some(Key::new(system.random_bytes())));
        let master = new.fingerprint();
        slots::create_bridge(&**backend, sealer, &new, system)?;
        let mut ids = Vec::new();
        for secret in secrets {
            ids.push(slots::create(&**backend, &new, secret, true, system)?);
        }
        let committed = self.log.commit(|state| {
            let was_given_up = ids.iter().chain([&master]).any(|id| state.removed_keys.contains(id));
            if was_given_up || self.current(state)?.iter().map(|slot| &slot.id).ne(known) {
                return Err(Error::new(ErrorKind::Conflict, "the store's keys have changed meanwhile")
                    .with_hint("nothing was changed; try again"));
            }
            let rotation = Rotation { at: self.log.view().head + 1, master };
            let mut changes = vec![Change::SetOnStore(State::ROTATION.set_to(&rotation))];
            // This takes in the slots of any rotation that never got this far.
            for id in slots::list(&**backend)? {
                if id != master && !ids.contains(&id) {
                    changes.push(Change::RemoveKey(id));
                }
            }
            Ok(changes)
        });
        if let Err(error) = &committed
            && error.kind() != ErrorKind::OutcomeUnknown
        {
            // The bridge goes last, as a slot without one would pass for the key of a finished rotation.
            let _ = ids.iter().chain([&master]).try_for_each(|id| self.delete_files_of(*id));
        }
        committed?;
        debug!(%master, "replaced the master key");
        self.finish_removals()?;
        Ok(ids)
    }

    /// Gives up the old master key, unless a live file is still sealed under it. Returns whether it did.
    pub fn end_rotation(self) -> Result<bool> {
        let state = self.log.state();
        let stale_before = self.stale_before();
        // No more such files can come, as a writer that has the old key stops at its next look at the log.
        let mut live = state.packs.keys().chain(state.segments.keys());
        if state.floor() < stale_before || live.any(|name| name.seen < stale_before) {
            return Ok(false);
        }
        let sealer = &self.storage.sealer;
        let text = config::new(StoreFormat::Two, sealer).text;
        for file in DuplicatedFile::of_config(&text) {
            if !file.is_intact(self.storage).unwrap_or(false) {
                file.rewrite(self.storage)?;
            }
        }
        self.log.commit(|_| Ok(vec![Change::RemoveKey(sealer.fingerprint())]))?;
        self.finish_removals()?;
        Ok(true)
    }

    /// The change that says again which key is the master, if the entry that said so is lost.
    pub fn lost_rotation(self, state: &State) -> Option<Change> {
        let master = self.storage.sealer.fingerprint();
        if !self.is_rotating() || state.rotation().is_some_and(|rotation| rotation.master == master) {
            return None;
        }
        Some(Change::SetOnStore(State::ROTATION.set_to(&Rotation { at: self.log.view().head + 1, master })))
    }
}
