//! Which store is meant: from a name or an address to all that it takes to open it. Nothing is opened here.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::file::RemoteConfig;
use super::links::real_path;
use super::settings::KeySource;
use crate::backend::{Access, Address, S3Access};
use crate::base::error::Result;
use crate::base::text::escape;
use crate::format::Label;
use crate::format::store::StoreId;
use crate::os::{self, FileId};
use crate::snapshot::Retention;
use crate::store::Stance;

/// All that it takes to open one store.
#[derive(Clone)]
pub(crate) struct StoreSpec {
    pub address: Address,
    pub access: Access,
    pub key: Option<KeySource>,
    pub stance: Stance,
    /// Which store is meant, if it is on a disk that is not always there.
    pub removable: Option<StoreId>,
    /// Whether this machine remembers what it last saw there.
    pub is_pinned: bool,
}

/// Whether the config's S3 settings or the `AWS_*` variables count where both are set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precedence {
    /// For a remote, since the variables cannot be about every remote at once.
    ConfigFirst,
    VariablesFirst,
}

impl StoreSpec {
    /// The store that the call is about.
    pub fn main(context: &Context) -> Result<Self> {
        if context.is_about_checkpoints() {
            let address = Address::Local(context.places.checkpoint_store());
            return Ok(Self {
                address,
                access: Access::default(),
                key: None,
                stance: Stance::default(),
                removable: None,
                is_pinned: true,
            });
        }
        Self::of_sources(context)
    }

    /// The store that the settings or the config name, or else the default one.
    fn of_sources(context: &Context) -> Result<Self> {
        let config = &context.config;
        let given = context.settings.store.as_deref();
        let name = given.or(config.store.as_deref().map(OsStr::new));
        let mut spec = match name.and_then(|name| config.remote_named(name)) {
            Some(remote) => Self::of_remote(context, remote)?,
            None => {
                let address = match (given, &config.store) {
                    (Some(given), _) => Address::parse(given)?,
                    (None, Some(configured)) => configured_address(context, configured)?,
                    (None, None) => Address::Local(context.places.default_store()),
                };
                Self::at(context, address, &config.main_store(), Precedence::VariablesFirst)?
            }
        };
        spec.key = context.settings.key.clone().or(spec.key);
        Ok(spec)
    }

    /// A remote. Its own key setting comes first, as the settings are about the main store.
    pub fn remote(context: &Context, name: &Label) -> Result<Self> {
        let mut spec = Self::of_remote(context, context.config.remote(name)?)?;
        spec.key = spec.key.or(context.settings.key.clone());
        Ok(spec)
    }

    /// A second store: a remote, or an address that the main store's key opens.
    pub fn other(context: &Context, name: &OsStr) -> Result<Self> {
        let main = Self::main(context)?;
        let mut spec = match context.config.remote_named(name) {
            Some(remote) => Self::of_remote(context, remote)?,
            None => Self::at(context, Address::parse(name)?, &RemoteConfig::default(), Precedence::VariablesFirst)?,
        };
        spec.key = spec.key.or(main.key);
        Ok(spec)
    }

    fn of_remote(context: &Context, remote: &RemoteConfig) -> Result<Self> {
        Self::at(context, configured_address(context, &remote.store)?, remote, Precedence::ConfigFirst)
    }

    pub(super) fn at(context: &Context, address: Address, saved: &RemoteConfig, order: Precedence) -> Result<Self> {
        let Context { settings, config, .. } = context;
        let ssh_command = settings.ssh_command.as_ref().or(saved.ssh_command.as_ref()).or(config.ssh_command.as_ref());
        let access = Access {
            s3: s3_access(context, saved, order),
            ssh_command: ssh_command.map(|command| os::split_command_line(command)).transpose()?,
            batch: context.prompt.is_none(),
            limit_rate: settings.limit_rate.or(config.limit_rate).map(|rate| rate.bytes_per_second()),
        };
        let key = match &saved.key_file {
            Some(path) => Some(KeySource::File(context.places.resolve(path))),
            None => saved.password_command.clone().map(KeySource::Command),
        };
        let stance = if saved.append_only { Stance::Client } else { Stance::default() };
        let removable = saved.removable.map(|removable| removable.store_id);
        Ok(Self { address, access, key, stance, removable, is_pinned: true })
    }

    pub fn holds_checkpoints(&self, context: &Context) -> bool {
        self.address.local_path() == Some(&context.places.checkpoint_store())
    }

    pub fn key_file(&self) -> Option<&PathBuf> {
        self.key.as_ref().and_then(KeySource::file)
    }

    /// The address, safe to print.
    pub(super) fn shown(&self) -> String {
        escape(self.address.to_string())
    }
}

fn s3_access(context: &Context, saved: &RemoteConfig, order: Precedence) -> S3Access {
    let variable = |name: &str| context.variables.get(name)?.to_str().map(str::to_owned);
    let pick = |saved: &Option<String>, variable: Option<String>| match order {
        Precedence::ConfigFirst => saved.clone().or(variable),
        Precedence::VariablesFirst => variable.or(saved.clone()),
    };
    let mut s3 = S3Access::from_variables(&variable, &context.places.home);
    s3.endpoint = pick(&saved.endpoint, s3.endpoint);
    s3.region = pick(&saved.region, s3.region);
    s3.profile = pick(&saved.aws_profile, s3.profile);
    if order == Precedence::ConfigFirst && saved.aws_profile.is_some() {
        s3.credentials = None;
    }
    s3
}

/// In the config, a relative path starts at the config's directory and not at the working directory.
fn configured_address(context: &Context, text: &str) -> Result<Address> {
    if Address::names_a_server(text) {
        Address::parse(text.as_ref())
    } else {
        Ok(Address::Local(context.places.resolve(text)))
    }
}

/// The policy for a source in the store in use. A source's own applies to a remote only if the config makes
/// that remote the main store.
pub(crate) fn retention_of(context: &Context, source: &Label) -> Option<Retention> {
    let config = &context.config;
    let in_use = StoreSpec::main(context).ok()?.address;
    let is_in_use = |store: &str| names_address(context, store, &in_use);
    let own_policy = config.sources.get(source).and_then(|source| source.keep);
    let Some(remote) = config.remotes.values().find(|remote| is_in_use(&remote.store)) else { return own_policy };
    if config.store.as_deref().is_some_and(is_in_use) { remote.keep.or(own_policy) } else { remote.keep }
}

/// Whether a `store` of the config, which may be a remote's name, leads to `address`.
pub(crate) fn names_address(context: &Context, store: &str, address: &Address) -> bool {
    let store = context.config.remote_named(store.as_ref()).map_or(store, |remote| &remote.store);
    let Ok(named) = configured_address(context, store) else { return false };
    match (named.local_path(), address.local_path()) {
        (Some(one), Some(other)) => real_path(one) == real_path(other),
        _ => named.to_string() == address.to_string(),
    }
}

/// snapkeep's own directories, and those of the local stores. They need not exist.
pub(crate) fn own_directories(context: &Context) -> Vec<PathBuf> {
    let Context { places, config, .. } = context;
    let mut directories = vec![
        places.config.clone(),
        places.state.clone(),
        places.cache.clone(),
        places.default_store(),
        places.checkpoints(),
        places.checkpoint_store(),
    ];
    for store in config.remotes.values().map(|remote| &remote.store).chain(&config.store) {
        if let Ok(Address::Local(path)) = configured_address(context, store) {
            directories.push(path);
        }
    }
    if let Ok(StoreSpec { address: Address::Local(path), .. }) = StoreSpec::of_sources(context) {
        directories.push(path);
    }
    directories
}

/// The files that hold the keys of the stores. They need not exist.
pub(super) fn key_files(context: &Context) -> Vec<PathBuf> {
    let Context { places, config, settings, .. } = context;
    let configured = config.remotes.values().map(|remote| &remote.key_file).chain([&config.key_file]).flatten();
    configured.map(|path| places.resolve(path)).chain(settings.key_file().cloned()).collect()
}

/// What no walk takes in: snapkeep's own directories, the local stores, and the files that hold their keys.
pub(crate) fn own_files(context: &Context) -> Result<Vec<FileId>> {
    let disk = &context.system.disk;

    let mut files = Vec::new();
    for path in own_directories(context) {
        if let Ok(stat) = disk.open_dir(&path).and_then(|dir| dir.as_file().stat()) {
            files.push(stat.identity());
        }
    }

    let identity = |path: &Path| Some(disk.open_dir(path.parent()?).ok()?.stat(path.file_name()?).ok()?.identity());
    for path in key_files(context) {
        // A key's name may be a link, which a restore must not remove either.
        for name in [real_path(&path), path] {
            if let Some(identity) = identity(&name) {
                files.push(identity);
            }
        }
    }
    Ok(files)
}
