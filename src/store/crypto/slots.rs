//! Wrapping the master key for a secret, and unwrapping it. This works on a bare backend, before a store is open.
//!
//! A slot is read before anything can be authenticated, so the costs that it asks for are bounded.

use std::collections::BTreeSet;

use argon2::{Algorithm, Argon2, Params, Version};
use tracing::debug;
use zeroize::Zeroizing;

use super::seal::{Key, Seal, Sealer};
use super::secret::{Secret, Stretching};
use crate::backend::{Backend, Creation};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::Fields;
use crate::format::store::config::both_copies;
use crate::format::store::frame::TAG;
use crate::format::store::key::{FOLDER, WRAPPED_OFFSET};
use crate::format::store::{Derivation, KeyId, KeySlot, StoreId};
use crate::os::System;
use crate::store::damage::unless_damaged;

/// The costs for a new password, which are the second choice that RFC 9106 recommends.
const PASSWORD_DERIVATION: Derivation = Derivation::Argon2id { memory_kib: 64 << 10, passes: 3, lanes: 4 };

/// The most that a slot may ask for, so that a crafted one cannot exhaust the machine.
const MAX_MEMORY_KIB: u32 = 1 << 20;
const MAX_PASSES: u32 = 16;

/// Far more than a key's file takes.
const MAX_FILE_SIZE: u64 = 4096;

/// Stores both copies of a new slot, in which `secret` wraps the master key of `sealer`. `is_rotated` says that this
/// is not the store's first master key.
pub(crate) fn create(
    backend: &dyn Backend,
    sealer: &Sealer,
    secret: &Secret,
    is_rotated: bool,
    system: &System,
) -> Result<KeyId> {
    let mut slot = wrap(KeyId(system.random_bytes()), sealer, secret, system)?;
    if is_rotated {
        slot.fields.set(&KeySlot::MASTER, &sealer.fingerprint());
    }
    store(backend, &slot)?;
    Ok(slot.id)
}

/// Stores the slot in which the master key of `new` wraps that of `old`. Its id is the fingerprint of the new key.
pub(super) fn create_bridge(backend: &dyn Backend, old: &Sealer, new: &Sealer, system: &System) -> Result<()> {
    let Some(master) = &new.master else { return Err(not_encrypted()) };
    let mut slot = wrap(new.fingerprint(), old, &Secret::of_key(master), system)?;
    // No secret of a user's opens it, so it must never count as one of the current keys.
    slot.fields.set(&KeySlot::MASTER, &slot.id);
    store(backend, &slot)
}

fn wrap(id: KeyId, sealer: &Sealer, secret: &Secret, system: &System) -> Result<KeySlot> {
    let Some(master) = &sealer.master else { return Err(not_encrypted()) };
    let mut slot = KeySlot {
        id,
        store_id: sealer.store_id,
        created: system.clock.now().into(),
        derivation: if secret.as_key().is_some() { Derivation::Key } else { PASSWORD_DERIVATION },
        salt: system.random_bytes(),
        // With room for the tag the buffer never moves, which would leave the bare master key in freed memory.
        wrapped: Vec::with_capacity(master.len() + TAG),
        fields: Fields::default(),
    };
    let seal = wrapping_seal(&slot, secret)?.expect("the derivation was chosen to fit the secret");
    slot.wrapped.extend_from_slice(&**master);
    seal.seal(WRAPPED_OFFSET, &mut slot.wrapped);
    Ok(slot)
}

fn store(backend: &dyn Backend, slot: &KeySlot) -> Result<()> {
    let bytes = slot.to_file();
    for name in both_copies(&slot.id.path()) {
        // The name is random, so only an earlier try of this upload can have taken it.
        let _: Creation = backend.create(&name, &bytes)?;
    }
    Ok(())
}

/// Gives `open` each slot that `secret` opens, with the means to open the store's files, until it accepts one.
/// Around a rotation, a secret has slots for both master keys, and only the log says which counts.
pub(crate) fn unlock<T>(
    backend: &dyn Backend,
    store_id: StoreId,
    secret: &Secret,
    open: impl Fn(KeyId, Sealer) -> Result<T>,
) -> Result<T> {
    let mut problem = wrong_secret();
    let ids = oldest_first(backend)?;
    for &id in &ids {
        let Some(slot) = load(backend, store_id, id)? else { continue };
        let mut sealer = match unwrap_master(&slot, secret) {
            Ok(Some(master)) => Sealer::new(store_id, Some(master)),
            Ok(None) => {
                debug!(%id, "the secret does not open this key");
                continue;
            }
            // One unusable slot must not keep the secret from opening another.
            Err(error) => {
                problem = error;
                continue;
            }
        };
        let previous = if ids.contains(&sealer.fingerprint()) { previous_sealer(backend, &sealer)? } else { None };
        // A client of an append-only store can put a bridge there although no rotation has begun.
        let without_bridge = previous.is_some().then(|| Sealer::new(store_id, sealer.master.clone()));
        sealer.previous = previous.map(Box::new);
        match open(id, sealer) {
            // To an old master key whose slot is still there, the config looks altered.
            Err(error) if matches!(error.kind(), ErrorKind::Key | ErrorKind::Damaged) => problem = error,
            outcome => return outcome,
        }
        if problem.kind() == ErrorKind::Key
            && let Some(Ok(opened)) = without_bridge.map(|sealer| open(id, sealer))
        {
            return Ok(opened);
        }
    }
    Err(problem)
}

/// By the storage's times, so that the costly slots which a client of an append-only store may have added come last.
fn oldest_first(backend: &dyn Backend) -> Result<Vec<KeyId>> {
    let mut files = backend.list(FOLDER, "")?;
    files.sort_by_key(|file| file.modified);
    let mut seen = BTreeSet::new();
    Ok(files.iter().filter_map(|file| KeyId::from_path(&file.name)).filter(|id| seen.insert(*id)).collect())
}

pub(super) fn wrong_secret() -> Error {
    Error::new(ErrorKind::Key, "this key or password does not open the store").with_remedy(Remedy::CheckKey)
}

/// The sealer for the master key that the one of `sealer` is replacing.
fn previous_sealer(backend: &dyn Backend, sealer: &Sealer) -> Result<Option<Sealer>> {
    let Some(master) = &sealer.master else { return Ok(None) };
    let Some(bridge) = load(backend, sealer.store_id, sealer.fingerprint())? else { return Ok(None) };
    // A true bridge takes a key. A client of an append-only store can add a slot of this name with any costs, and
    // those must neither be paid nor keep the store from opening.
    if bridge.is_password() {
        return Ok(None);
    }
    Ok(unwrap_master(&bridge, &Secret::of_key(master))?.map(|previous| Sealer::new(sealer.store_id, Some(previous))))
}

/// The store that each readable slot was made for.
pub(crate) fn store_ids(backend: &dyn Backend) -> Result<BTreeSet<StoreId>> {
    let mut stores = BTreeSet::new();
    for id in list(backend)? {
        stores.extend(read(backend, id)?.map(|slot| slot.store_id));
    }
    Ok(stores)
}

/// The keys that have a file, whether or not the log has removed them.
pub(in crate::store) fn list(backend: &dyn Backend) -> Result<BTreeSet<KeyId>> {
    Ok(backend.list(FOLDER, "")?.iter().filter_map(|file| KeyId::from_path(&file.name)).collect())
}

/// Reads whichever copy is whole. `None` if neither is, or if the slot was made for another store.
pub(super) fn load(backend: &dyn Backend, store_id: StoreId, id: KeyId) -> Result<Option<KeySlot>> {
    Ok(read(backend, id)?.filter(|slot| slot.store_id == store_id))
}

fn read(backend: &dyn Backend, id: KeyId) -> Result<Option<KeySlot>> {
    for name in both_copies(&id.path()) {
        let bytes = unless_damaged(backend.read(&name, 0..MAX_FILE_SIZE))?.unwrap_or_default();
        match KeySlot::from_file(&bytes) {
            Some(slot) if slot.id == id => return Ok(Some(slot)),
            _ => debug!(file = name, "a copy of a key is missing or damaged"),
        }
    }
    Ok(None)
}

pub(super) fn not_encrypted() -> Error {
    Error::new(ErrorKind::Refused, "the store is not encrypted, so it has no keys")
        .with_remedy(Remedy::MakeEncryptedStore)
}

/// `None` if the secret is not the slot's.
pub(super) fn unwrap_master(slot: &KeySlot, secret: &Secret) -> Result<Option<Key>> {
    let Some(seal) = wrapping_seal(slot, secret)? else { return Ok(None) };
    let Some(master) = seal.open(WRAPPED_OFFSET, slot.wrapped.clone()) else { return Ok(None) };
    let master = Zeroizing::new(master);
    Ok(master.as_slice().try_into().ok().map(Key::new))
}

/// The seal that `secret` gives for the slot. `None` if the slot takes a key and the secret is a password.
fn wrapping_seal(slot: &KeySlot, secret: &Secret) -> Result<Option<Seal>> {
    let Some(key) = wrapping_key(slot, secret)? else { return Ok(None) };
    let sealer = Sealer::new(slot.store_id, Some(key));
    Ok(Some(sealer.for_file(&slot.id.path(), &slot.salt)))
}

fn wrapping_key(slot: &KeySlot, secret: &Secret) -> Result<Option<Key>> {
    let Derivation::Argon2id { memory_kib, passes, lanes } = slot.derivation else { return Ok(secret.as_key()) };
    if memory_kib > MAX_MEMORY_KIB || passes > MAX_PASSES {
        let message = format!("key {} asks Argon2 for more than the limit of 1 GiB and 16 passes", slot.id);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let failed = |cause: argon2::Error| Error::new(ErrorKind::Key, format!("cannot derive key {}: {cause}", slot.id));
    let how = Stretching { salt: slot.salt.to_vec(), costs: [memory_kib, passes, lanes] };
    let key = secret.stretched(how, || {
        let mut key = Key::default();
        let params = Params::new(memory_kib, passes, lanes, Some(key.len())).map_err(failed)?;
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        argon2.hash_password_into(secret.as_bytes(), &slot.salt, &mut *key).map_err(failed)?;
        Ok(key)
    })?;
    Ok(Some(key))
}
