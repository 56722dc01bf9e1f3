//! Replacing a store's master key. No key stops working unless the user has dropped it by name.

use std::collections::BTreeSet;

use super::keys::key_named;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{Context, KeySource, StoreSpec, Stores, read_secret};
use crate::format::store::{KeyId, KeySlot};
use crate::maintain::{GcOptions, gc};
use crate::report::{KeptKey, RotateReport};
use crate::store::{Keys, Secret, Store};

/// What becomes of the store's keys when its master key is replaced. The one that opens it stays unless it is dropped.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RotateOptions {
    /// The secrets of the other keys that are to go on working.
    pub keep: Vec<KeySource>,
    /// The ids of the keys that are to stop working, or their first characters.
    pub drop: Vec<String>,
}

pub(crate) fn rotate(context: &Context, options: &RotateOptions) -> Result<RotateReport> {
    let stores = Stores::new(context);
    let spec = StoreSpec::main(context)?;
    let (mut store, in_use) = stores.main_with_secret()?;
    let keys = store.keys().list()?;
    store.need_format_2("replacing the master key")?;
    store.check_writable()?;
    store.check_may_remove()?;

    // The run before this one may have been cut short after it had dropped them.
    let ids = || keys.iter().map(|key| key.id).chain(store.state().removed_keys.clone());
    let dropped: BTreeSet<KeyId> = options.drop.iter().map(|start| key_named(ids(), start)).collect::<Result<_>>()?;
    let mut secrets = Vec::from_iter(in_use.clone());
    for source in &options.keep {
        secrets.push(read_secret(context, source)?);
    }
    let kept = keys_to_keep(context, &keys, secrets, &dropped)?;

    if let Some(secret) = in_use.filter(|_| store.keys().is_rotating()) {
        seal_again(&store)?;
        store = stores.open_with(&spec, &|| Ok(secret.clone()))?;
    }
    let (old_ids, secrets): (Vec<KeyId>, Vec<Secret>) = kept.into_iter().unzip();
    let known: Vec<KeyId> = keys.iter().map(|key| key.id).collect();
    let new_ids = store.keys().begin_rotation(&secrets, &known)?;
    if store.keys().in_use().is_some_and(|id| dropped.contains(&id)) {
        context.warn(
            Topic::Key,
            "the key in use was dropped: from now on, open the store with another, in the config too",
        );
    }
    let written_bytes = stores.open_with(&spec, &|| Ok(secrets[0].clone())).and_then(|store| seal_again(&store))?;

    let kept = old_ids.iter().zip(new_ids).map(|(old, new)| KeptKey { old_id: old.to_string(), id: new.to_string() });
    let dropped = known.iter().filter(|id| dropped.contains(id)).map(KeyId::to_string);
    Ok(RotateReport { kept: kept.collect(), dropped: dropped.collect(), written_bytes })
}

/// Each key that stays, with its secret. It fails unless there is one, and every other key is `dropped`.
fn keys_to_keep(
    context: &Context,
    keys: &[KeySlot],
    secrets: Vec<Secret>,
    dropped: &BTreeSet<KeyId>,
) -> Result<Vec<(KeyId, Secret)>> {
    let mut kept: Vec<(KeyId, Secret)> = Vec::new();
    for secret in secrets {
        for id in Keys::opened_by(keys, &secret).map_err(|error| error.within("a key to keep"))? {
            if !dropped.contains(&id) && kept.iter().all(|(other, _)| *other != id) {
                kept.push((id, secret.clone()));
            }
        }
    }
    let mut at_risk = String::new();
    for key in keys {
        if !dropped.contains(&key.id) && kept.iter().all(|(id, _)| *id != key.id) {
            let kind = if key.is_password() { "password" } else { "key file" };
            at_risk += &format!(
                "\n  {}  {kind}, added {:.0}",
                key.id,
                context.zone.get().to_datetime(key.created.timestamp())
            );
        }
    }
    if !at_risk.is_empty() {
        return Err(Error::new(ErrorKind::Refused, format!("these keys would stop working:{at_risk}"))
            .with_remedy(Remedy::KeepOrDropKeys));
    }
    if kept.is_empty() {
        return Err(
            Error::new(ErrorKind::Refused, "no key would be left to open the store").with_remedy(Remedy::AddKeyFirst)
        );
    }
    Ok(kept)
}

/// Has gc seal under the new master key all that is under the old one. Returns the bytes that it wrote.
fn seal_again(store: &Store) -> Result<u64> {
    match gc(store, GcOptions { now: true, ..GcOptions::default() }) {
        Ok(collected) => Ok(collected.written_bytes),
        Err(error) if error.kind() == ErrorKind::Damaged => {
            Err(error.within("the old master key still opens some files"))
        }
        Err(error) => {
            Err(error.within("the old master key still opens some files").with_remedy(Remedy::FinishRotation))
        }
    }
}
