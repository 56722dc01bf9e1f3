//! Which store is meant, how it is reached, and what opens it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{KeySetting, Machine, RemoteConfig, real_path};
use crate::backend::{self, Access, Address, S3Access};
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, nearest, shell_word};
use crate::format::Label;
use crate::os::FileId;
use crate::snapshot::Retention;
use crate::store::{Location, Store};

/// All that it takes to open one store.
#[derive(Clone)]
pub(crate) struct StoreSpec {
    pub address: Address,
    pub access: Access,
    pub key: KeySetting,
}

/// What a command is going to do with the store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Open {
    /// Nothing is made if there is no store.
    Existing,
    /// The default store is made on first use.
    ToWrite,
}

impl Machine {
    /// The store that `--store`, its variable or the config names, or else the default one.
    pub fn store_spec(&self) -> Result<StoreSpec> {
        let config = &self.config;
        let configured = RemoteConfig {
            store: config.store.clone().unwrap_or_default(),
            key_file: config.key_file.clone(),
            password_command: config.password_command.clone(),
            endpoint: config.endpoint.clone(),
            region: config.region.clone(),
            aws_profile: config.aws_profile.clone(),
            ssh_command: None,
            keep: None,
        };
        let named = self.settings.store.as_deref().or(config.store.as_deref().map(OsStr::new));
        let mut spec = match (named.and_then(|name| self.remote_named(name)), &self.settings.store) {
            (Some(remote), _) => self.spec_of(self.configured_address(&remote.store)?, remote, true)?,
            (None, Some(address)) => self.spec_of(Address::parse(address)?, &configured, false)?,
            (None, None) if config.store.is_some() => {
                self.spec_of(self.configured_address(&configured.store)?, &configured, false)?
            }
            (None, None) => self.spec_of(Address::Local(self.places.default_store()), &configured, false)?,
        };
        spec.key = self.settings.key.clone().or(spec.key);
        Ok(spec)
    }

    pub(super) fn remote_config(&self, name: &Label) -> Result<&RemoteConfig> {
        self.config.remotes.get(name).ok_or_else(|| {
            let known = nearest(name.as_str(), self.config.remotes.keys().map(Label::as_str));
            let hint = known.map_or(format!("add it with `snapkeep remote add {name} STORE`"), |known| {
                format!("did you mean `{known}`?")
            });
            Error::new(ErrorKind::NotFound, format!("there is no remote named {name}")).with_hint(hint)
        })
    }

    /// A remote. Its own key setting comes first, as the flags are about the main store.
    pub fn remote_spec(&self, name: &Label) -> Result<StoreSpec> {
        let remote = self.remote_config(name)?;
        let mut spec = self.spec_of(self.configured_address(&remote.store)?, remote, true)?;
        spec.key = spec.key.or(self.settings.key.clone());
        Ok(spec)
    }

    /// A second store: a remote, or an address that the key in force opens.
    pub fn other_spec(&self, name: &OsStr) -> Result<StoreSpec> {
        let main = self.store_spec()?;
        let mut spec = match self.remote_named(name) {
            Some(remote) => self.spec_of(self.configured_address(&remote.store)?, remote, true)?,
            None => self.spec_of(Address::parse(name)?, &RemoteConfig::default(), false)?,
        };
        spec.key = spec.key.or(main.key);
        Ok(spec)
    }

    /// The policy for a source in the store in use. A source's own applies to a remote only if the config makes
    /// that remote the main store.
    pub fn retention_of(&self, source: &Label) -> Option<Retention> {
        let address_of = |store: &str| {
            self.configured_address(self.remote_named(store.as_ref()).map_or(store, |remote| &remote.store))
        };
        let in_use = self.store_spec().ok()?.address;
        let is_in_use = |store: &str| match (address_of(store), in_use.local_path()) {
            (Ok(Address::Local(path)), Some(other)) => real_path(&path) == real_path(other),
            (address, _) => address.is_ok_and(|address| address.to_string() == in_use.to_string()),
        };
        let own = self.config.sources.get(source).and_then(|source| source.keep);
        match self.config.remotes.values().find(|remote| is_in_use(&remote.store)) {
            Some(remote) => remote.keep.or(own.filter(|_| self.config.store.as_deref().is_some_and(is_in_use))),
            None => own,
        }
    }

    pub fn remote_named(&self, name: &OsStr) -> Option<&RemoteConfig> {
        self.config.remotes.get(&name.to_str()?.parse().ok()?)
    }

    fn configured_address(&self, text: &str) -> Result<Address> {
        if text.contains("://") { Address::parse(text.as_ref()) } else { Ok(Address::Local(self.places.resolve(text))) }
    }

    /// A remote's `own` settings beat the variables, which cannot be about every remote at once.
    pub fn spec_of(&self, address: Address, saved: &RemoteConfig, own: bool) -> Result<StoreSpec> {
        let variable = |name: &str| self.user.variable(name)?.into_string().ok();
        let mut s3 = S3Access::from_variables(&variable, &self.places.home);
        let pick = |saved: &Option<String>, set: Option<String>| {
            if own { saved.clone().or(set) } else { set.or(saved.clone()) }
        };
        s3.endpoint = pick(&saved.endpoint, s3.endpoint);
        s3.region = pick(&saved.region, s3.region);
        s3.profile = pick(&saved.aws_profile, s3.profile);
        s3.credentials = s3.credentials.filter(|_| !own || saved.aws_profile.is_none());
        let ssh =
            self.settings.ssh_command.as_ref().or(saved.ssh_command.as_ref()).or(self.config.ssh_command.as_ref());
        let access = Access {
            s3,
            ssh_command: ssh.map(|command| crate::os::command::words(command)).transpose()?,
            batch: self.settings.unattended,
            limit_rate: self.settings.limit_rate.or(self.config.limit_rate.map(|rate| rate.0)),
        };
        let file = saved.key_file.as_ref().map(|path| self.places.resolve(path));
        Ok(StoreSpec {
            address,
            access,
            key: KeySetting { file, password: None, command: saved.password_command.clone() },
        })
    }

    fn site(&self, spec: &StoreSpec, make: bool) -> Result<Location> {
        let connect = if make { backend::connect_new } else { backend::connect };
        Ok(Location {
            backend: connect(&spec.address, &spec.access, &self.system)?,
            address: escape(spec.address.to_string()),
            system: self.system.clone(),
            state_dir: self.places.state.clone(),
            cache_dir: self.places.cache.join("stores"),
            compression: self.settings.compression.or(self.config.compression).unwrap_or_default(),
            accept_change: self.settings.accept_store_change,
        })
    }

    fn is_default(&self, spec: &StoreSpec) -> bool {
        spec.address.local_path() == Some(&self.places.default_store())
    }

    /// Opens the main store.
    pub fn store(&self, open: Open) -> Result<Store> {
        let spec = self.store_spec()?;
        let store = if open == Open::ToWrite && self.is_default(&spec) {
            self.default_store(&spec)?
        } else {
            self.open_store(&spec)?
        };
        // A remote without a key setting of its own may be what the key is for.
        let has_own_key = |remote: &RemoteConfig| remote.key_file.is_some() || remote.password_command.is_some();
        let is_for_this = spec.key.is_set() && self.config.remotes.values().all(has_own_key);
        if open == Open::ToWrite && is_for_this && !store.is_encrypted() {
            self.user.warn(&format!(
                "a key is set, but the store at {} is not encrypted; `snapkeep init --encrypt` makes one that is",
                store.address()
            ));
        }
        Ok(store)
    }

    /// Opens the default store, which is made if there has never been one.
    fn default_store(&self, spec: &StoreSpec) -> Result<Store> {
        let site = self.site(spec, true)?;
        let open = || site.open(&|| self.secret(&spec.key, &site.address));
        if let Some(store) = open().optional()? {
            return Ok(store);
        }
        let made = self.check_never_used(spec).and_then(|()| site.init(None));
        // Another first run may have been quicker.
        made.or_else(|error| open().optional()?.ok_or(error))
    }

    /// The main store; `None` if that is the default one and nothing has been saved yet.
    pub fn store_if_any(&self) -> Result<Option<Store>> {
        let spec = self.store_spec()?;
        let opened = self.open_store(&spec);
        match opened {
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_default(&spec) => {
                self.check_never_used(&spec).map(|()| None)
            }
            opened => opened.map(Some),
        }
    }

    /// Fails if a store has been seen at this address, so that none is made or assumed in its place by accident.
    fn check_never_used(&self, spec: &StoreSpec) -> Result<()> {
        if self.settings.accept_store_change {
            return Ok(());
        }
        crate::store::check_never_pinned(&self.system.disk, &self.places.state, &escape(spec.address.to_string()))
    }

    pub fn open_store(&self, spec: &StoreSpec) -> Result<Store> {
        let opened = self.site(spec, false).and_then(|site| site.open(&|| self.secret(&spec.key, &site.address)));
        let warn_of_losses = |store: &Store| {
            if let Some(number) = store.log().lost.first() {
                self.user.warn(&format!(
                    "log entry {number} in {} is missing or damaged, so snapshots may be unlisted until `snapkeep repair`",
                    store.address()
                ));
            }
        };
        opened.inspect(warn_of_losses).map_err(|error| match error.kind() {
            ErrorKind::NotFound if self.is_default(spec) => {
                let message =
                    format!("nothing has been saved yet: there is no store at {}", escape(spec.address.to_string()));
                Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::SaveSomethingFirst)
            }
            ErrorKind::NotFound => error.with_hint(format!(
                "check the address, and that its disk is mounted; `snapkeep init --store {}` makes a new store",
                shell_word(spec.address.to_string())
            )),
            _ => error,
        })
    }

    /// Makes a store. A key file that is named but absent is made too.
    pub fn init_store(&self, spec: &StoreSpec, encrypt: bool) -> Result<Store> {
        if let Some(site) = self.site(spec, false).optional()? {
            site.check_vacant()?;
        }
        if encrypt && spec.key.file.as_ref().is_some_and(|path| !path.exists()) {
            // No key file is made for a place that cannot hold a store.
            self.site(spec, true)?.prove_create_if_absent()?;
        }
        let secret = encrypt.then(|| self.new_secret(&spec.key, "Password for the new store")).transpose()?;
        self.site(spec, true)?.init(secret.as_ref())
    }

    /// The identities of what no walk takes in: our own directories, local stores, and the files that hold their keys.
    pub fn own_files(&self) -> Result<Vec<FileId>> {
        let places = &self.places;
        let mut paths = vec![places.config.clone(), places.state.clone(), places.cache.clone(), places.default_store()];
        let remotes = self.config.remotes.values().map(|remote| &remote.store).chain(&self.config.store);
        let addresses =
            remotes.filter_map(|store| self.configured_address(store).ok()).chain([self.store_spec()?.address]);
        paths.extend(addresses.filter_map(|address| address.local_path().map(Path::to_owned)));
        let keys = self.config.remotes.values().map(|remote| &remote.key_file).chain([&self.config.key_file]);
        let keys = keys.flatten().map(|path| places.resolve(path)).chain(self.settings.key.file.clone());
        let disk = &self.system.disk;
        let directories = paths.iter().filter_map(|path| disk.open_dir(path).and_then(|dir| dir.as_file().stat()).ok());
        let key_file = |path: PathBuf| disk.open_dir(path.parent()?).ok()?.stat(path.file_name()?).ok();
        // A key's name may be a link, which has to stay as well.
        let keys = keys.flat_map(|path| [real_path(&path), path]).filter_map(key_file);
        Ok(directories.chain(keys).map(|stat| stat.identity()).collect())
    }
}
