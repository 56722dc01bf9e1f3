//! Secret paths never go to a store that is both on another machine and unencrypted.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::manifest::CompiledRules;
use crate::root::Scan;
use crate::store::Store;

/// Whether a snapshot with secret paths may be written to this store.
pub(crate) fn takes_secrets(store: &Store) -> bool {
    store.is_encrypted() || !store.is_on_another_machine()
}

/// `what` names the secret path, or the snapshot that has one.
pub(crate) fn secret_refusal(store: &Store, what: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("{what} is secret, and the store at {} is not encrypted", store.address()))
        .with_remedy(Remedy::UseEncryptedRemote)
}

/// Refuses a walk that has a secret path, unless the store takes secrets.
pub(crate) fn check_secrets(store: &Store, compiled: &CompiledRules, scan: &Scan) -> Result<()> {
    if takes_secrets(store) {
        return Ok(());
    }
    let mut first_secret = None;
    scan.each(&mut |dir, found| {
        if first_secret.is_none() && !found.stat.is_dir() {
            let path = dir.join(&found.name);
            if compiled.traits(&path, false).secret {
                first_secret = Some(path);
            }
        }
    });
    match first_secret {
        Some(path) => Err(secret_refusal(store, &path.to_string()).with_path(path.to_path())),
        None => Ok(()),
    }
}
