//! Secret paths never go to a store that is both on another machine and unencrypted.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::manifest::CompiledRules;
use crate::root::Scan;
use crate::store::Store;

/// Whether a snapshot with secret paths may be written to this store.
pub(crate) fn takes_secrets(store: &Store) -> bool {
    store.is_encrypted() || !store.backend().is_remote()
}

/// `what` names the secret path, or the snapshot that has one.
pub(crate) fn secret_refusal(store: &Store, what: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("{what} is secret, and the store at {} is not encrypted", store.address()))
        .with_remedy(Remedy::UseEncryptedRemote)
}

pub(crate) fn check_secrets(store: &Store, compiled: &CompiledRules, scan: &Scan) -> Result<()> {
    let mut secret = None;
    if !takes_secrets(store) {
        scan.each(&mut |dir, found| {
            if secret.is_none() && !found.stat.is_dir() {
                secret = Some(dir.join(&found.name)).filter(|path| compiled.traits(path, false).secret);
            }
        });
    }
    secret.map_or(Ok(()), |path| Err(secret_refusal(store, &path.to_string())))
}
