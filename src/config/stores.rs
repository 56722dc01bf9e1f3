//! Opening and making the stores that the config names.

use std::path::Path;
use std::sync::OnceLock;

use tracing::debug;

use super::context::Context;
use super::file::RemoteConfig;
use super::host::host_for_writing;
use super::secrets::{existing_secret, new_secret};
use super::store_spec::{StoreSpec, names_address};
use crate::backend;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::threads::lock;
use crate::format::Label;
use crate::format::store::Pin;
use crate::format::store::StoreFormat;
use crate::store::last_seen;
use crate::store::{Location, NewStore, Secret, Stance, Store, Writers, check_never_pinned};

/// The stores of one call.
pub(crate) struct Stores<'a> {
    context: &'a Context,
    digest_will_do: bool,
}

/// What to do where a store's directory is missing.
#[derive(Clone, Copy)]
enum IfMissing {
    Fail,
    Make,
}

impl<'a> Stores<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, digest_will_do: false }
    }

    /// For a caller that only adds a snapshot. Of the ordinary snapshots, its stores may list only those that have a
    /// name and the latest.
    pub fn for_one_create(context: &'a Context) -> Self {
        Self { context, digest_will_do: true }
    }

    /// Opens the main store, which has to exist.
    pub fn main(&self) -> Result<Store> {
        self.open(&StoreSpec::main(self.context)?)
    }

    /// Opens the main store and, if it is append-only, passes over all that a client should not have done to it.
    pub fn main_vetted(&self) -> Result<Store> {
        self.open(&StoreSpec { stance: Stance::Wary, ..StoreSpec::main(self.context)? })
    }

    /// Opens the main store to save something in it. The default store is made on first use.
    pub fn main_for_writing(&self) -> Result<Store> {
        let context = self.context;
        let spec = StoreSpec::main(context)?;
        let store = if self.is_default(&spec) { self.open_or_make_default(&spec)? } else { self.open(&spec)? };
        // A remote without a key setting of its own may be what the key is for.
        let key_is_for_main = spec.key.is_some() && context.config.remotes.values().all(RemoteConfig::has_own_key);
        if key_is_for_main && !store.is_encrypted() {
            let advice = context.advise(Remedy::InitEncrypted);
            let message = format!("a key is set, but the store at {} is not encrypted; {advice}", store.address());
            context.warn(Topic::Key, message);
        }
        Ok(store)
    }

    /// The main store; `None` if that is the default one and nothing has been saved yet.
    pub fn main_if_any(&self) -> Result<Option<Store>> {
        let spec = StoreSpec::main(self.context)?;
        match self.open(&spec) {
            Ok(store) => Ok(Some(store)),
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_default(&spec) => {
                self.check_never_used(&spec)?;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn remote(&self, name: &Label) -> Result<Store> {
        self.open(&StoreSpec::remote(self.context, name)?)
    }

    pub fn open(&self, spec: &StoreSpec) -> Result<Store> {
        let address = spec.shown();
        let ask = || existing_secret(self.context, spec.key.as_ref(), &address);
        let Some(known) = &self.context.known_secrets else { return self.open_with(spec, &ask) };
        let used = OnceLock::new();
        let opened = self.open_with(spec, &|| {
            let remembered = used.get().or(lock(known).get(&address)).cloned();
            let secret = remembered.map_or_else(ask, Ok)?;
            Ok(used.get_or_init(|| secret).clone())
        });
        if opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Key) {
            // It opens the store no longer, so the next call asks again.
            lock(known).remove(&address);
        } else if let Some(secret) = used.into_inner() {
            lock(known).insert(address, secret);
        }
        opened
    }

    /// Opens a store with another secret than that of `spec`.
    pub fn open_with(&self, spec: &StoreSpec, secret: &dyn Fn() -> Result<Secret>) -> Result<Store> {
        let opened = self.locate(spec, IfMissing::Fail).and_then(|location| self.open_at(&location, secret));
        match opened {
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_default(spec) => {
                let message = format!("nothing has been saved yet: there is no store at {}", spec.shown());
                Err(Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SaveSomethingFirst))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // A new store where one has been seen would lie on the wrong disk, and hide that the right one is away.
                match self.check_never_used(spec) {
                    Ok(()) if spec.removable.is_none() => {
                        Err(error.with_remedy(Remedy::InitStore { address: spec.address.to_string() }))
                    }
                    _ => Err(error.with_remedy(Remedy::AttachStore)),
                }
            }
            other => other,
        }
    }

    /// Makes a store. A key file that is named but absent is made too.
    pub fn init(&self, spec: &StoreSpec, encrypt: bool, new: &NewStore) -> Result<Store> {
        if new.format == StoreFormat::One && !new.parity.is_none() {
            return Err(Error::new(ErrorKind::Usage, "a store of format 1 has no parity"));
        }
        if new.format == StoreFormat::One && new.writers != Writers::Many {
            return Err(Error::new(
                ErrorKind::Usage,
                "a store of format 1 is neither append-only nor has a single writer",
            ));
        }
        let store = self.make(spec, encrypt, new)?;
        if !store.backend().can_sync() {
            let message =
                format!("{} cannot be asked to sync, so its power cut may cost the newest snapshots", store.address());
            self.context.warn(Topic::Store, message);
        }
        Ok(store)
    }

    /// Who writes a new store that has been asked to be so. A client leaves it to another machine to become trusted.
    pub fn writers(&self, single_writer: bool, append_only: bool, stance: Stance) -> Result<Writers> {
        Ok(match (single_writer, append_only) {
            (true, true) => {
                let message = "an append-only store has two writers, its client and its trusted machine";
                return Err(Error::new(ErrorKind::Usage, message));
            }
            (true, false) => Writers::Single(host_for_writing(self.context)?),
            (false, true) if stance == Stance::Client => Writers::AppendOnly { trusted: None },
            (false, true) => Writers::AppendOnly { trusted: Some(host_for_writing(self.context)?) },
            (false, false) => Writers::Many,
        })
    }

    /// Writes a store's config again if both copies are lost, and returns whether it did.
    pub fn restore_config(&self, spec: &StoreSpec) -> Result<bool> {
        let Some(location) = self.locate(spec, IfMissing::Fail).optional()? else { return Ok(false) };
        location.restore_config(&|| existing_secret(self.context, spec.key.as_ref(), &location.address))
    }

    /// Opens the main store, and also gives the secret that opened it, if it is encrypted.
    pub fn main_with_secret(&self) -> Result<(Store, Option<Secret>)> {
        let spec = StoreSpec::main(self.context)?;
        let given = OnceLock::new();
        let store = self.open_with(&spec, &|| {
            let secret = existing_secret(self.context, spec.key.as_ref(), &spec.shown())?;
            Ok(given.get_or_init(|| secret).clone())
        })?;
        Ok((store, given.into_inner()))
    }

    fn make(&self, spec: &StoreSpec, encrypt: bool, new: &NewStore) -> Result<Store> {
        if let Some(location) = self.locate(spec, IfMissing::Fail).optional()? {
            location.check_vacant()?;
        }
        if !encrypt {
            self.check_may_be_plain(spec)?;
            return self.locate(spec, IfMissing::Make)?.init(None, new);
        }
        if spec.key_file().is_some_and(|path| !path.exists()) {
            // No key file is made for a place that cannot hold a store.
            self.locate(spec, IfMissing::Make)?.prove_fit_for(&new.writers)?;
        }
        let secret = new_secret(self.context, spec.key.as_ref(), "Password for the new store")?;
        self.locate(spec, IfMissing::Make)?.init(Some(&secret), new)
    }

    fn open_or_make_default(&self, spec: &StoreSpec) -> Result<Store> {
        let location = self.locate(spec, IfMissing::Make)?;
        let secret = &|| existing_secret(self.context, spec.key.as_ref(), &location.address);
        if let Some(store) = self.open_at(&location, secret).optional()? {
            return Ok(store);
        }
        self.check_may_be_plain(spec)?;
        match self.check_never_used(spec).and_then(|()| location.init(None, &NewStore::default())) {
            Ok(store) => Ok(store),
            // Another first run may have been quicker.
            Err(error) => self.open_at(&location, secret).optional()?.ok_or(error),
        }
    }

    fn open_at(&self, location: &Location, secret: &dyn Fn() -> Result<Secret>) -> Result<Store> {
        let context = self.context;
        debug!("opening the store at {}", location.address);
        let store = location.open(secret)?;
        if let Some(number) = store.log().lost.first() {
            let message = format!(
                "log entry {number} in {} is missing or damaged, so snapshots may be unlisted; {}",
                store.address(),
                context.advise(Remedy::RepairLog)
            );
            context.warn(Topic::Damage, message);
        }
        Ok(store)
    }

    fn locate(&self, spec: &StoreSpec, if_missing: IfMissing) -> Result<Location> {
        let Context { places, settings, config, system, .. } = self.context;
        let backend = match if_missing {
            IfMissing::Fail => backend::connect(&spec.address, &spec.access, system)?,
            IfMissing::Make => {
                // In a user's home it is that user's, even if root makes it. Anywhere else it is its maker's.
                let is_users = |path: &&Path| path.starts_with(&places.home) || path.starts_with(&places.data);
                if let Some(path) = spec.address.local_path().filter(is_users) {
                    system.disk.make_private_dirs(path).at("make the store", path)?;
                }
                backend::connect_new(&spec.address, &spec.access, system)?
            }
        };
        let id_if_removable_here = |remote: &RemoteConfig| {
            remote
                .removable
                .filter(|_| names_address(self.context, &remote.store, &spec.address))
                .map(|disk| disk.store_id)
        };
        Ok(Location {
            address: spec.shown(),
            system: system.clone(),
            state_dir: places.state.clone(),
            cache_dir: places.cache.join("stores"),
            compression: settings.compression.or(config.compression).unwrap_or_default(),
            accept_change: settings.accept_store_change,
            // Only this user's own processes write that store, and deleting it is the way to start afresh.
            is_pinned: spec.is_pinned && !spec.holds_checkpoints(self.context),
            digest_will_do: self.digest_will_do,
            stance: spec.stance,
            taking_turns: config.remotes.values().filter_map(id_if_removable_here).collect(),
            is_proven: false,
            wanted: spec.removable,
            backend,
        })
    }

    /// Whether it is a store that is made on first use.
    fn is_default(&self, spec: &StoreSpec) -> bool {
        spec.address.local_path() == Some(&self.context.places.default_store()) || spec.holds_checkpoints(self.context)
    }

    /// Refuses to make a plain store when a key was given. A warning would not do, since a program that embeds the
    /// library may show it to nobody.
    fn check_may_be_plain(&self, spec: &StoreSpec) -> Result<()> {
        if spec.key.is_none() || self.context.settings.key_may_be_for_remote {
            return Ok(());
        }
        let message = format!("a key is set, but the new store at {} would not be encrypted", spec.shown());
        Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::InitEncrypted))
    }

    /// What this machine last saw of a remote, without opening it.
    pub fn last_seen_of(&self, remote: &Label) -> Option<Pin> {
        let spec = StoreSpec::remote(self.context, remote).ok()?;
        last_seen(&self.context.system.disk, &self.context.places.state, &spec.shown(), spec.removable)
    }

    /// Fails if a store has been seen at this address, so that none is made or assumed in its place by accident.
    fn check_never_used(&self, spec: &StoreSpec) -> Result<()> {
        let context = self.context;
        if context.settings.accept_store_change {
            return Ok(());
        }
        check_never_pinned(&context.system.disk, &context.places.state, &spec.shown())
    }
}
