//! Secret paths never go to a store that is both on another machine and unencrypted.
//!
//! There is one exception, so that a backup which worked does not stop: such a store goes on taking what is only
//! presumed to be secret, if it holds that source's history already.

use std::sync::Mutex;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::threads::lock;
use crate::format::HistoryId;
use crate::manifest::{CompiledRules, Secrecy};
use crate::root::Scan;
use crate::snapshot::latest;
use crate::store::Store;

/// Whether a snapshot with secret paths may be written to this store.
pub(crate) fn takes_secrets(store: &Store) -> bool {
    store.is_encrypted() || !store.is_on_another_machine()
}

/// Decides which paths of one history may go to one store.
pub(crate) struct SecretsGate<'a> {
    store: &'a Store,
    /// The most secret that a path may be.
    limit: Secrecy,
    /// The first path that passed by the exception.
    excepted: Mutex<Option<String>>,
}

impl<'a> SecretsGate<'a> {
    pub fn new(store: &'a Store, history: &HistoryId) -> Self {
        let mut gate = Self::refusing_known_secrets(store);
        if gate.limit == Secrecy::Presumed && latest(store.state().snapshots(history)).is_none() {
            gate.limit = Secrecy::Public;
        }
        gate
    }

    /// For a safety snapshot, which goes beside the history that is being restored.
    pub fn refusing_known_secrets(store: &'a Store) -> Self {
        let limit = if takes_secrets(store) { Secrecy::Known } else { Secrecy::Presumed };
        Self { store, limit, excepted: Mutex::default() }
    }

    /// Whether it lets everything pass.
    pub fn is_open(&self) -> bool {
        self.limit == Secrecy::Known
    }

    /// `what` names the path, or the snapshot that has it.
    pub fn check(&self, secrecy: Secrecy, what: impl FnOnce() -> String) -> Result<()> {
        if secrecy > self.limit {
            let message = format!("{} is secret, and the store at {} is not encrypted", what(), self.store.address());
            return Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::UseEncryptedRemote));
        }
        if secrecy == Secrecy::Presumed && !self.is_open() {
            lock(&self.excepted).get_or_insert_with(what);
        }
        Ok(())
    }

    pub fn check_file(&self, compiled: &CompiledRules, path: &RelPath) -> Result<()> {
        if self.is_open() {
            return Ok(());
        }
        self.check(compiled.secrecy(path, false), || path.to_string()).map_err(|error| error.with_path(path.to_path()))
    }

    pub fn check_walk(&self, compiled: &CompiledRules, scan: &Scan) -> Result<()> {
        let mut outcome = Ok(());
        if !self.is_open() {
            scan.each(&mut |dir, found| {
                if outcome.is_ok() && !found.stat.is_dir() {
                    outcome = self.check_file(compiled, &dir.join(&found.name));
                }
            });
        }
        outcome
    }

    /// What the user has to be told, if a path has passed by the exception.
    pub fn warning(&self) -> Option<String> {
        let what = lock(&self.excepted).clone()?;
        Some(format!(
            "{what} may hold secrets, and goes to the unencrypted store at {} only because that has earlier snapshots \
             of this source; move to an encrypted one",
            self.store.address()
        ))
    }
}
