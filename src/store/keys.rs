//! The master key, wrapped once for each password or key file. The last one is never removed.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::Store;
use super::config::copies;
use super::index::unless_damaged;
use super::seal::{Key, Sealer};
use super::state::{Change, State};
use crate::backend::{Backend, Creation};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::{Time, codec};
use crate::os::System;

const MAX_MEMORY_KIB: u32 = 1 << 20;
const MAX_PASSES: u32 = 16;

/// A password, or the content of a key file. It is wiped from memory when dropped, and never shown.
#[derive(Clone)]
pub struct Secret(Zeroizing<Vec<u8>>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl Secret {
    /// Ignores what editors and shells add: a byte-order mark and final line ends.
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let bytes = Zeroizing::new(bytes);
        let mut secret = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        while let [rest @ .., b'\r' | b'\n'] = secret {
            secret = rest;
        }
        if secret.is_empty() {
            return Err(Error::new(ErrorKind::Key, "the key or password is empty"));
        }
        Ok(Self(Zeroizing::new(secret.to_vec())))
    }

    /// The text of a new key file.
    pub(crate) fn generate(system: &System) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(system.random_bytes::<32>()) + "\n")
    }

    /// Sixty-four hexadecimal digits are a key already, and need no stretching.
    fn as_key(&self) -> Option<Key> {
        hex::FromHex::from_hex(self.0.trim_ascii()).ok().map(Key::new)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KeyId(#[serde(with = "serde_bytes")] [u8; 8]);

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl KeyId {
    fn name(self) -> String {
        format!("keys/{self}")
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Derivation {
    Key,
    Argon2id { memory_kib: u32, passes: u32, lanes: u32 },
}

/// One way into the store.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub id: KeyId,
    #[serde(with = "serde_bytes")]
    store_id: [u8; 16],
    pub created: Time,
    derivation: Derivation,
    #[serde(with = "serde_bytes")]
    salt: [u8; 32],
    #[serde(with = "serde_bytes")]
    wrapped: Vec<u8>,
}

impl Slot {
    pub(super) fn create(backend: &dyn Backend, sealer: &Sealer, secret: &Secret, system: &System) -> Result<KeyId> {
        let Some(master) = &sealer.master else { return Err(not_encrypted()) };
        let stretched = Derivation::Argon2id { memory_kib: 64 << 10, passes: 3, lanes: 4 };
        let mut slot = Self {
            id: KeyId(system.random_bytes()),
            store_id: sealer.store_id,
            created: system.clock.now().into(),
            derivation: secret.as_key().map_or(stretched, |_| Derivation::Key),
            salt: system.random_bytes(),
            wrapped: Vec::with_capacity(64),
        };
        let wrapper = Sealer { store_id: slot.store_id, master: slot.derive(secret)? };
        slot.wrapped.extend_from_slice(&**master);
        wrapper.for_file(&slot.id.name(), &slot.salt).seal(0, &mut slot.wrapped);
        for (name, bytes) in slot.files() {
            // The name is random, so only an earlier try of this upload can have taken it.
            let _: Creation = backend.create(&name, &bytes)?;
        }
        Ok(slot.id)
    }

    pub fn is_password(&self) -> bool {
        matches!(self.derivation, Derivation::Argon2id { .. })
    }

    fn files(&self) -> [(String, Vec<u8>); 2] {
        let mut bytes = codec::encode(self);
        bytes.extend(blake3::hash(&bytes).as_bytes());
        copies(&self.id.name()).map(|name| (name, bytes.clone()))
    }

    /// `None` if this kind of slot cannot take this kind of secret.
    fn derive(&self, secret: &Secret) -> Result<Option<Key>> {
        let Derivation::Argon2id { memory_kib, passes, lanes } = self.derivation else { return Ok(secret.as_key()) };
        if memory_kib > MAX_MEMORY_KIB || passes > MAX_PASSES {
            let message = format!("key {} asks Argon2 for more than the limit of 1 GiB and 16 passes", self.id);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut key = Key::default();
        argon2::Params::new(memory_kib, passes, lanes, Some(32))
            .map(|params| argon2::Argon2::new(argon2::Algorithm::Argon2id, argon2::Version::V0x13, params))
            .and_then(|argon2| argon2.hash_password_into(&secret.0, &self.salt, &mut *key))
            .map_err(|cause| Error::new(ErrorKind::Key, format!("cannot derive key {}: {cause}", self.id)))?;
        Ok(Some(key))
    }

    fn unwrap_master(&self, secret: &Secret) -> Result<Option<Key>> {
        let Some(key) = self.derive(secret)? else { return Ok(None) };
        let seal = Sealer { store_id: self.store_id, master: Some(key) }.for_file(&self.id.name(), &self.salt);
        let master = seal.open(0, self.wrapped.clone()).map(Zeroizing::new);
        Ok(master.and_then(|master| master.as_slice().try_into().ok()).map(Key::new))
    }

    /// Reads whichever copy is whole.
    fn load(backend: &dyn Backend, id: KeyId) -> Result<Option<Self>> {
        for name in copies(&id.name()) {
            let bytes = unless_damaged(backend.read(&name, 0..4096))?.unwrap_or_default();
            if let Some((body, sum)) = bytes.split_last_chunk::<32>()
                && blake3::hash(body) == *sum
                && let Ok(slot) = codec::decode::<Self>(body, "a key")
                && slot.id == id
            {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }
}

fn listed(backend: &dyn Backend) -> Result<BTreeSet<KeyId>> {
    let parse = |name: &str| {
        let id = name.strip_prefix("keys/")?;
        hex::FromHex::from_hex(id.strip_suffix(".copy").unwrap_or(id)).ok().map(KeyId)
    };
    Ok(backend.list("keys", "")?.iter().filter_map(|file| parse(&file.name)).collect())
}

/// Finds the slot that `secret` opens.
pub(super) fn unlock(backend: &dyn Backend, store_id: [u8; 16], secret: &Secret) -> Result<(KeyId, Key)> {
    let mut problem =
        Error::new(ErrorKind::Key, "this key or password does not open the store").with_remedy(Remedy::CheckKey);
    for id in listed(backend)? {
        let Some(slot) = Slot::load(backend, id)?.filter(|slot| slot.store_id == store_id) else { continue };
        match slot.unwrap_master(secret) {
            Ok(Some(master)) => return Ok((id, master)),
            Ok(None) => {}
            Err(error) => problem = error,
        }
    }
    Err(problem)
}

fn not_encrypted() -> Error {
    Error::new(ErrorKind::Refused, "the store is not encrypted, so it has no keys")
        .with_remedy(Remedy::MakeEncryptedStore)
}

impl Store {
    /// The key that opened the store.
    pub fn key_in_use(&self) -> Option<KeyId> {
        self.0.key
    }

    pub fn keys(&self) -> Result<Vec<Slot>> {
        self.keys_in(&self.state())
    }

    fn keys_in(&self, state: &State) -> Result<Vec<Slot>> {
        if !self.is_encrypted() {
            return Err(not_encrypted());
        }
        let mut slots = Vec::new();
        for id in listed(self.backend())?.difference(&state.removed_keys) {
            slots.extend(Slot::load(self.backend(), *id)?.filter(|slot| slot.store_id == self.0.config.id));
        }
        slots.sort_by_key(|slot| slot.created);
        Ok(slots)
    }

    pub fn add_key(&self, secret: &Secret) -> Result<KeyId> {
        Slot::create(self.backend(), &self.0.sealer, secret, self.system())
    }

    /// Commits the removal first, so that of two clients removing the last two keys one is refused.
    pub fn remove_key(&self, id: KeyId) -> Result<()> {
        self.commit(|state| {
            if self.keys_in(state)?.iter().all(|slot| slot.id == id) {
                return Err(Error::new(ErrorKind::Refused, format!("key {id} is the store's last key"))
                    .with_remedy(Remedy::AddKeyFirst));
            }
            Ok(vec![Change::RemoveKey(id)])
        })?;
        copies(&id.name()).iter().try_for_each(|name| self.backend().delete(name))
    }

    /// The files that are kept twice, each with the bytes that it should hold.
    pub fn twin_files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let slots = if self.is_encrypted() { self.keys()? } else { Vec::new() };
        Ok(self.0.config.files().into_iter().chain(slots.iter().flat_map(Slot::files)).collect())
    }
}
