//! Making a store, and opening one.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::config::Config;
use super::keys::{self, Slot};
use super::pin::{self, Pin};
use super::seal::{Key, Sealer};
use super::{Cache, Compression, Inner, KeyId, Secret, Store};
use crate::backend::{Backend, Creation, UNFINISHED};
use crate::base::error::{Error, ErrorKind, Result};
use crate::os::System;

/// A place where a store is or will be, and what this machine keeps about it.
#[derive(Clone)]
pub(crate) struct Location {
    pub backend: Arc<dyn Backend>,
    /// Printable, and the same whenever the place is.
    pub address: String,
    pub system: System,
    pub state_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub compression: Compression,
    /// Take the store as it is, whatever was last seen here.
    pub accept_change: bool,
}

impl Location {
    /// Opens the store, asking for `secret` only if it is encrypted. `NotFound` means that there is none.
    pub fn open(&self, secret: &dyn Fn() -> Result<Secret>) -> Result<Store> {
        let pin = self.pin()?;
        let config = Config::load(&*self.backend).map_err(|error| error.within(&self.address))?;
        let config =
            config.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no store at {}", self.address)))?;
        pin.as_ref().map_or(Ok(()), |pin| pin.check_identity(&config))?;
        let unlocked = config.encrypted.then(|| {
            // A key file that is missing must not pass for a store that is.
            let secret = secret().map_err(|error| error.with_kind(ErrorKind::Key))?;
            keys::unlock(&*self.backend, config.id, &secret)
        });
        let (key, master) = unlocked.transpose()?.unzip();
        let sealer = Sealer { store_id: config.id, master };
        config.authenticate(&sealer)?;
        let store = self.store(config, sealer, key);
        store.read_pinned_log(pin.as_ref())?;
        match key {
            Some(key) if store.state().removed_keys.contains(&key) => {
                Err(Error::new(ErrorKind::Key, format!("key {key} was removed from the store")))
            }
            _ => Ok(store),
        }
    }

    /// Fails with `Conflict` if there is a store here, or the remains of one.
    pub fn check_vacant(&self) -> Result<()> {
        if Config::load(&*self.backend).map_err(|error| error.within(&self.address))?.is_some() {
            return Err(self.taken());
        }
        if !self.backend.list(super::LOG, "")?.is_empty()
            || !self.backend.list(crate::format::Folder::Packs.name(), "")?.is_empty()
        {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("{} holds a store that has lost its config", self.address),
            )
            .with_hint("put `config` back from a copy of the store, or choose another place"));
        }
        Ok(())
    }

    /// Makes a store, encrypted if there is a secret.
    pub fn init(&self, secret: Option<&Secret>) -> Result<Store> {
        self.check_vacant()?;
        self.prove_create_if_absent()?;
        let master = secret.map(|_| Key::new(self.system.random_bytes()));
        let sealer = Sealer { store_id: self.system.random_bytes(), master };
        // The key goes first: a store must never exist without one. A loser's key opens nothing.
        let key = secret.map(|secret| Slot::create(&*self.backend, &sealer, secret, &self.system)).transpose()?;
        let config = Config::new(&sealer);
        if config.create(&*self.backend)? == Creation::Taken {
            return Err(self.taken());
        }
        let store = self.store(config, sealer, key);
        store.save_pin(&store.log());
        Ok(store)
    }

    fn taken(&self) -> Error {
        Error::new(ErrorKind::Conflict, format!("there is already a store at {}", self.address))
    }

    /// Commits rest on this one ability, and some servers only pretend to have it.
    pub fn prove_create_if_absent(&self) -> Result<()> {
        let name = format!("{UNFINISHED}/probe-{}", hex::encode(self.system.random_bytes::<16>()));
        let _: Creation = self.backend.create(&name, b"first")?;
        let second = self.backend.create(&name, b"second");
        let kept = self.backend.read(&name, 0..16);
        self.backend.delete(&name)?;
        if second? == Creation::New || kept? != b"first" {
            let message = format!("{} overwrites a file when asked to create it only if absent", self.address);
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("snapkeep cannot commit safely there; an S3 provider must honour `If-None-Match: *`"));
        }
        Ok(())
    }

    fn pin(&self) -> Result<Option<Pin>> {
        if self.accept_change {
            return Ok(None);
        }
        Pin::load(&self.system.disk, &pin::path_for(&self.state_dir, &self.address), &self.address)
    }

    fn store(&self, config: Config, sealer: Sealer, key: Option<KeyId>) -> Store {
        let place = blake3::Hasher::new().update(&config.id).update(self.address.as_bytes()).finalize();
        Store(Arc::new(Inner {
            backend: self.backend.clone(),
            address: self.address.clone(),
            system: self.system.clone(),
            compression: self.compression,
            config,
            sealer,
            key,
            cache: Cache::new(self.system.disk.clone(), self.cache_dir.join(format!("{:.32}", place.to_hex()))),
            pin_path: pin::path_for(&self.state_dir, &self.address),
            log: Mutex::default(),
            segments: Mutex::default(),
            requests: OnceLock::new(),
        }))
    }
}
