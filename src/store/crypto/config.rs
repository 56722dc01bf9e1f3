//! Writing, reading and authenticating the store's `config`. Either of its two copies is enough to open the store.

use tracing::debug;

use super::seal::{Key, Sealer};
use crate::backend::{Backend, Creation};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::config::{NAME, SALT, both_copies};
use crate::format::store::{StoreFormat, StoredConfig};

/// Far more than a config takes, so that one with the fields of a later format is still read whole.
const MAX_SIZE: u64 = 64 << 10;

/// The config of a new store.
pub(crate) fn new(format: StoreFormat, sealer: &Sealer) -> StoredConfig {
    StoredConfig::new(format, sealer.store_id, sealer.is_encrypted(), &file_key(sealer))
}

/// Creates the first copy, which is the moment the store comes into being, then the second.
pub(crate) fn create(backend: &dyn Backend, config: &StoredConfig) -> Result<Creation> {
    let [first, second] = both_copies(NAME);
    // If the name is taken by these very bytes, that was an earlier try of the same request.
    if backend.create(&first, config.text.as_bytes())? == Creation::Taken && read(backend, &first)? != config.text {
        return Ok(Creation::Taken);
    }
    let _: Creation = backend.create(&second, config.text.as_bytes())?;
    Ok(Creation::New)
}

/// Reads whichever copy is whole. `None` means that neither exists.
pub(crate) fn load(backend: &dyn Backend) -> Result<Option<StoredConfig>> {
    let mut damage = None;
    for name in both_copies(NAME) {
        match read(backend, &name).and_then(StoredConfig::parse) {
            Ok(config) => return Ok(Some(config)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if error.kind() == ErrorKind::Damaged => {
                debug!(file = name, "a copy of the config is damaged");
                damage = Some(error);
            }
            Err(error) => return Err(error),
        }
    }
    match damage {
        Some(error) => Err(error),
        None => Ok(None),
    }
}

/// Checks that whoever wrote the config held the master key.
pub(crate) fn authenticate(config: &StoredConfig, sealer: &Sealer) -> Result<()> {
    let wrote_it = |sealer: &Sealer| config.is_authentic(&file_key(sealer));
    if !wrote_it(sealer) && !sealer.previous.as_deref().is_some_and(wrote_it) {
        return Err(Error::new(ErrorKind::Damaged, "the store's config was altered by someone without its key"));
    }
    Ok(())
}

fn file_key(sealer: &Sealer) -> Key {
    sealer.file_key(NAME, &SALT)
}

fn read(backend: &dyn Backend, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&backend.read(name, 0..MAX_SIZE)?).into_owned())
}
