//! Making a store, and opening one. A store is handed out only once its config, its key and its pin have been checked.

use std::path::PathBuf;
use std::sync::Arc;

use tracing::debug;

use super::cache::Cache;
use super::crypto::{Key, Sealer, Secret, config, slots};
use super::gate::Gate;
use super::handle::Store;
use super::log::Stance;
use super::machine::ThisMachine;
use super::pack::Compression;
use super::pin::{PinFile, check_identity};
use super::probe::Probe;
use super::storage::Storage;
use crate::backend::{Backend, Creation};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::{Change, KeyId, Parity, Pin, State, StoreFormat, StoreId, StoredConfig, log};
use crate::format::{Folder, Label};
use crate::os::System;

/// A place where a store is or will be, and what this machine keeps about it.
#[derive(Clone)]
pub(crate) struct Location {
    pub backend: Arc<dyn Backend>,
    /// It is safe to print, and one place always has the same address.
    pub address: String,
    pub system: System,
    pub state_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub compression: Compression,
    /// Take the store as it is, whatever was last seen here.
    pub accept_change: bool,
    /// Whether this machine remembers what it last saw here.
    pub is_pinned: bool,
    /// The store is opened only to add a snapshot, so its state may lack the listings that do not bear on that.
    pub digest_will_do: bool,
    pub stance: Stance,
    /// Whether the place is known to create atomically, without a probe.
    pub is_proven: bool,
    /// The stores on the disks that take turns at this address. Each has a pin of its own.
    pub taking_turns: Vec<StoreId>,
    /// The one of those that is meant, if one is.
    pub wanted: Option<StoreId>,
}

/// What kind of store is made.
#[derive(Clone, Default)]
pub(crate) struct NewStore {
    pub format: StoreFormat,
    pub parity: Parity,
    pub writers: Writers,
}

/// Who writes a new store. A label is this machine's.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Writers {
    #[default]
    Many,
    Single(Label),
    AppendOnly {
        trusted: Option<Label>,
    },
}

impl Location {
    /// Opens the store, asking for `secret` only if it is encrypted. `NotFound` means that there is no store.
    pub fn open(&self, secret: &dyn Fn() -> Result<Secret>) -> Result<Store> {
        let Some(config) = self.load_config()? else {
            // The config is looked for again, since another process may have made the store just now.
            if self.has_remains()? && self.load_config()?.is_none() {
                return Err(self.config_is_lost(ErrorKind::Damaged));
            }
            return Err(Error::new(ErrorKind::NotFound, format!("there is no store at {}", self.address)));
        };
        if self.wanted.is_some_and(|wanted| wanted != config.id) {
            return Err(self.another_disk(config.id));
        }
        let pin = match self.pin_file(Some(config.id)) {
            Some(file) if !self.accept_change => file.load()?,
            _ => None,
        };
        if let Some(pin) = &pin {
            check_identity(pin, &config)?;
        }
        self.unlock(config.id, config.encrypted, secret, |key, sealer| {
            config::authenticate(&config, &sealer)?;
            self.load(config.clone(), sealer, key, pin.as_ref())
        })
    }

    fn another_disk(&self, found: StoreId) -> Error {
        if self.taking_turns.contains(&found) {
            return Error::new(ErrorKind::NotFound, format!("the store at {} is that of another remote", self.address));
        }
        Error::new(
            ErrorKind::StoreChanged,
            format!("the store at {} is on none of the disks that are known there", self.address),
        )
        .with_hint("check that the right disk is mounted, or add this one as a remote of its own")
    }

    /// Gives `open` the means to open the files of the store with this id, as [`slots::unlock`] does.
    pub(super) fn unlock(
        &self,
        id: StoreId,
        is_encrypted: bool,
        secret: &dyn Fn() -> Result<Secret>,
        open: impl Fn(Option<KeyId>, Sealer) -> Result<Store>,
    ) -> Result<Store> {
        if !is_encrypted {
            return open(None, Sealer::new(id, None));
        }
        // Callers take `NotFound` to mean that there is no store, and may make one. A missing key file has that
        // kind too, so every failure to get the secret is reported as a problem with the key.
        let secret = secret().map_err(|error| error.with_kind(ErrorKind::Key))?;
        slots::unlock(&*self.backend, id, &secret, |key, sealer| open(Some(key), sealer))
    }

    fn load(&self, config: StoredConfig, sealer: Sealer, key: Option<KeyId>, pin: Option<&Pin>) -> Result<Store> {
        let store = self.assemble(config, sealer, key);
        store.commit_log().load(pin, self.digest_will_do)?;
        if let Some(key) = key
            && store.state().removed_keys.contains(&key)
        {
            return Err(Error::new(ErrorKind::Key, format!("key {key} was removed from the store")));
        }
        debug!(encrypted = store.is_encrypted(), head = store.log().head, "opened a store");
        Ok(store)
    }

    /// Fails with `Conflict` if there is a store here, or the remains of one.
    pub fn check_vacant(&self) -> Result<()> {
        if self.load_config()?.is_some() {
            return Err(self.taken());
        }
        if self.has_remains()? { Err(self.config_is_lost(ErrorKind::Conflict)) } else { Ok(()) }
    }

    fn has_remains(&self) -> Result<bool> {
        for folder in [log::FOLDER, Folder::Packs.name()] {
            if !self.backend.list(folder, "")?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn config_is_lost(&self, kind: ErrorKind) -> Error {
        Error::new(kind, format!("{} holds a store that has lost its config", self.address))
            .with_remedy(Remedy::RepairConfig)
    }

    /// Makes a store, encrypted if there is a secret.
    pub fn init(&self, secret: Option<&Secret>, new: &NewStore) -> Result<Store> {
        self.check_vacant()?;
        self.prove_fit_for(&new.writers)?;
        let master = if secret.is_some() { Some(Key::new(self.system.random_bytes())) } else { None };
        let sealer = Sealer::new(self.system.random_bytes(), master);
        // The key is written before the config, so that an encrypted store never exists without one. If another
        // process makes a store here first, our key stays behind, and is ignored because it has another store id.
        let key = match secret {
            Some(secret) => Some(slots::create(&*self.backend, &sealer, secret, false, &self.system)?),
            None => None,
        };
        let config = config::new(new.format, &sealer);
        if config::create(&*self.backend, &config)? == Creation::Taken {
            return Err(self.taken());
        }
        let store = self.assemble(config, sealer, key);
        store.commit_log().save_pin(&store.log());
        set_up(&store, new)?;
        debug!(encrypted = store.is_encrypted(), "made a store");
        Ok(store)
    }

    /// Tests that the place can do what these writers need of it.
    pub fn prove_fit_for(&self, writers: &Writers) -> Result<()> {
        let probe = self.probe();
        match writers {
            Writers::Many => probe.prove_create_if_absent(&*self.backend, true),
            Writers::Single(_) => {
                self.backend.write_as_only_writer();
                probe.prove_right_to_delete(&*self.backend)
            }
            Writers::AppendOnly { trusted: None } => probe.prove_create_if_absent(&*self.backend, false),
            Writers::AppendOnly { trusted: Some(_) } => {
                probe.prove_create_if_absent(&*self.backend, true)?;
                probe.prove_right_to_delete(&*self.backend)
            }
        }
    }

    fn machine(&self) -> ThisMachine {
        ThisMachine::new(&self.system, &self.state_dir)
    }

    fn probe(&self) -> Probe {
        Probe::new(&self.address, self.backend.endpoint(), self.machine(), &self.system)
    }

    fn taken(&self) -> Error {
        Error::new(ErrorKind::Conflict, format!("there is already a store at {}", self.address))
    }

    pub(super) fn load_config(&self) -> Result<Option<StoredConfig>> {
        config::load(&*self.backend).map_err(|error| error.within(&self.address))
    }

    /// The pin for the store with this id, if that is known.
    pub(super) fn pin_file(&self, id: Option<StoreId>) -> Option<PinFile> {
        let removable = id.filter(|id| self.taking_turns.contains(id));
        self.is_pinned.then(|| PinFile::new(&self.system.disk, &self.state_dir, &self.address, removable))
    }

    pub(super) fn assemble(&self, config: StoredConfig, sealer: Sealer, key: Option<KeyId>) -> Store {
        // A copy of a store has the same id and may then go its own way, so the address is part of the cache's name.
        let cache_name = blake3::Hasher::new().update(&config.id).update(self.address.as_bytes()).finalize();
        let cache = Cache::new(self.system.disk.clone(), self.cache_dir.join(format!("{:.32}", cache_name.to_hex())));
        let gate = Gate::new(self.backend.clone(), &self.address, self.probe(), self.is_proven);
        let storage = Storage::new(gate, self.machine(), self.address.clone(), self.system.clone(), sealer, key, cache);
        let pin = self.pin_file(Some(config.id));
        Store::new(storage, config, pin, self.stance, self.compression)
    }
}

/// Commits the settings of a new store as its first entry, if it has any.
fn set_up(store: &Store, new: &NewStore) -> Result<()> {
    let empty = State::default();
    let mut changes = match &new.writers {
        Writers::Many => Vec::new(),
        Writers::Single(name) => empty.naming_writer(Some(&store.this_machine(name.clone())?)),
        Writers::AppendOnly { trusted } => {
            empty.naming_trusted(trusted.clone().map(|name| store.this_machine(name)).transpose()?)
        }
    };
    if !new.parity.is_none() {
        changes.push(Change::SetOnStore(State::PARITY.set_to(&new.parity)));
    }
    if changes.is_empty() {
        return Ok(());
    }
    let commit = || store.commit(|_| Ok(changes.clone())).map(drop);
    match new.writers {
        Writers::Single(_) => store.taking_over(commit),
        Writers::AppendOnly { trusted: Some(_) } => commit().and_then(|()| store.vet_from_here()),
        _ => commit(),
    }
}
