//! The keys and passwords that open an encrypted store.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::config::{Context, KeySource, Stores, new_secret};
use crate::report::{AddedKey, KeyInfo, KeyKind, Removed};

pub(crate) fn list_keys(context: &Context) -> Result<Vec<KeyInfo>> {
    let store = Stores::new(context).main()?;
    let mut keys = Vec::new();
    for key in store.keys()? {
        keys.push(KeyInfo {
            id: key.id.to_string(),
            kind: if key.is_password() { KeyKind::Password } else { KeyKind::KeyFile },
            created: key.created.timestamp(),
            in_use: store.key_in_use() == Some(key.id),
        });
    }
    Ok(keys)
}

/// Without a source for the new secret, the user is asked for a password.
pub(crate) fn add_key(context: &Context, new: Option<KeySource>) -> Result<AddedKey> {
    let store = Stores::new(context).main()?;
    // A plain store is refused before any key file is made for it.
    store.keys()?;
    if new.is_none() && context.prompt.is_none() {
        return Err(Error::new(ErrorKind::Usage, "no new key or password was given").with_remedy(Remedy::GiveNewKey));
    }
    let secret = new_secret(context, new.map(KeySource::with_absolute_path).as_ref(), "New password")?;
    Ok(AddedKey { id: store.add_key(&secret)?.to_string() })
}

/// `start` is a key's id, or its first characters.
pub(crate) fn remove_key(context: &Context, start: &str) -> Result<Removed> {
    let store = Stores::new(context).main()?;
    let mut matching = store.keys()?;
    matching.retain(|key| !start.is_empty() && key.id.to_string().starts_with(start));
    let unclear = |kind, how_many: &str| {
        Error::new(kind, format!("{how_many} key matches \"{}\"", escape(start))).with_remedy(Remedy::ListKeys)
    };
    let id = match matching.as_slice() {
        [only] => only.id,
        [] => return Err(unclear(ErrorKind::NotFound, "no")),
        _ => return Err(unclear(ErrorKind::Ambiguous, "more than one")),
    };
    store.remove_key(id)?;
    if store.key_in_use() == Some(id) {
        context.warn(Topic::Key, "that was the key in use: from now on, open the store with another");
    }
    Ok(Removed { removed: id.to_string() })
}
