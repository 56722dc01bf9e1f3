//! The keys and passwords that open an encrypted store.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::config::{Context, KeySource, Stores, new_secret};
use crate::format::store::KeyId;
use crate::report::{AddedKey, KeyInfo, KeyKind, Removed};

pub(crate) fn list_keys(context: &Context) -> Result<Vec<KeyInfo>> {
    let store = Stores::new(context).main()?;
    let mut keys = Vec::new();
    for key in store.keys().list()? {
        keys.push(KeyInfo {
            id: key.id.to_string(),
            kind: if key.is_password() { KeyKind::Password } else { KeyKind::KeyFile },
            created: key.created.timestamp(),
            in_use: store.keys().in_use() == Some(key.id),
        });
    }
    Ok(keys)
}

/// Without a source for the new secret, the user is asked for a password.
pub(crate) fn add_key(context: &Context, new: Option<KeySource>) -> Result<AddedKey> {
    let store = Stores::new(context).main()?;
    // A plain store is refused before any key file is made for it.
    store.keys().list()?;
    if new.is_none() && context.prompt.is_none() {
        return Err(Error::new(ErrorKind::Usage, "no new key or password was given").with_remedy(Remedy::GiveNewKey));
    }
    let secret = new_secret(context, new.map(KeySource::with_absolute_path).as_ref(), "New password")?;
    Ok(AddedKey { id: store.keys().add(&secret)?.to_string() })
}

/// `start` is a key's id, or its first characters.
pub(crate) fn remove_key(context: &Context, start: &str) -> Result<Removed> {
    let store = Stores::new(context).main()?;
    let id = key_named(store.keys().list()?.iter().map(|key| key.id), start)?;
    store.check_may_remove()?;
    store.keys().remove(id)?;
    if store.keys().in_use() == Some(id) {
        context.warn(Topic::Key, "that was the key in use: from now on, open the store with another");
    }
    Ok(Removed { removed: id.to_string() })
}

/// The one of `ids` that starts like this.
pub(super) fn key_named(ids: impl Iterator<Item = KeyId>, start: &str) -> Result<KeyId> {
    let matching: Vec<KeyId> = ids.filter(|id| !start.is_empty() && id.to_string().starts_with(start)).collect();
    let unclear = |kind, how_many: &str| {
        Error::new(kind, format!("{how_many} key matches \"{}\"", escape(start))).with_remedy(Remedy::ListKeys)
    };
    match matching.as_slice() {
        [only] => Ok(*only),
        [] => Err(unclear(ErrorKind::NotFound, "no")),
        _ => Err(unclear(ErrorKind::Ambiguous, "more than one")),
    }
}
