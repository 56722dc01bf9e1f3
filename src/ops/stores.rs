//! Making the main store, and adding, listing and removing remotes.

use std::ffi::OsStr;

use crate::backend::Address;
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{self, Context, RemoteOptions, StoreSpec, Stores, is_one_time, save_key_setting};
use crate::format::Label;
use crate::format::store::{Parity, StoreFormat};
use crate::report::{AddedRemote, InitReport, Recovery, RecoveryKey, RemoteInfo, Removed, Server};
use crate::snapshot::is_config_history;
use crate::store::{NewStore, Store};

/// What kind of store is made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitOptions {
    /// Encrypt it under the client's key. A key file that is absent is made.
    pub encrypt: bool,
    /// If it is the config's own store and the config has no key setting, write the key file or the password command
    /// there, so that later calls and commands need none.
    pub save_key_setting: bool,
    /// Its format.
    pub format: StoreFormat,
    /// How much parity the contents of files get.
    pub parity: Parity,
    /// Make this machine the only one that writes it, for a place that has no atomic create.
    pub single_writer: bool,
    /// Let other machines only add to it, with this one as its trusted machine.
    pub append_only: bool,
}

pub(crate) fn init(context: &Context, options: &InitOptions) -> Result<InitReport> {
    let spec = StoreSpec::main(context)?;
    let stores = Stores::new(context);
    let writers = stores.writers(options.single_writer, options.append_only, spec.stance)?;
    let store =
        stores.init(&spec, options.encrypt, &NewStore { format: options.format, parity: options.parity, writers })?;
    if !options.encrypt && spec.key.is_some() {
        let advice = context.advise(Remedy::InitEncrypted);
        context.warn(Topic::Key, format!("a key or password is set, but the store is not encrypted; {advice}"));
    }
    let mut saved_key_setting = false;
    if options.encrypt && options.save_key_setting && context.settings.store.is_none() {
        match save_key_setting(context) {
            Ok(saved) => saved_key_setting = saved,
            Err(error) => context.warn(Topic::Key, format!("the key setting was not saved: {error}")),
        }
    }
    Ok(InitReport {
        store: store.address().to_owned(),
        encrypted: options.encrypt,
        format: options.format.number(),
        saved_key_setting,
    })
}

pub(crate) fn add_remote(
    context: &Context,
    name: &Label,
    address: &OsStr,
    options: &RemoteOptions,
) -> Result<AddedRemote> {
    let added = config::add_remote(context, name, address, options)?;
    if added.store.is_encrypted() && !added.saved.has_own_key() {
        let message = "the password is not saved; for nightly runs, give the remote a `password_command` in the config";
        context.warn(Topic::Key, message);
    }
    if matches!(added.spec.address, Address::S3 { .. }) && added.spec.access.s3.credentials.is_some() {
        context.warn(Topic::Key, "the S3 credentials are not saved; for nightly runs, put them in ~/.aws/credentials");
    }
    warn_of_role(context, &added.store, options.append_only);
    Ok(AddedRemote {
        remote: RemoteInfo::new(&context.places, name, &added.saved),
        encrypted: added.store.is_encrypted(),
        is_new: options.create,
        snapshots: added.store.state().all_snapshots().filter(|(history, _)| !is_config_history(history)).count()
            as u64,
        recovery: recovery(&added.store, &added.spec),
    })
}

/// Says what stands between a new remote and what the user is likely to expect of it.
fn warn_of_role(context: &Context, store: &Store, is_client: bool) {
    if let Err(error) = store.check_may_add() {
        let error = context.reword(error);
        context.warn(Topic::Store, format!("{error}; {}", error.hint().unwrap_or_default()));
    }
    if !is_client {
        return;
    }
    if store.is_trusted_here() {
        let message = "this is the store's trusted machine, so whoever controls it can still destroy the store";
        context.warn(Topic::Store, message);
    } else if store.state().trusted_machine().is_none() {
        let advice = context.advise(Remedy::TrustAMachine);
        context.warn(Topic::Store, format!("the store has no trusted machine yet; {advice}"));
    }
}

pub(crate) fn recovery(store: &Store, spec: &StoreSpec) -> Recovery {
    let s3 = &spec.access.s3;
    let server = match spec.address {
        Address::Local(_) => None,
        Address::Sftp { .. } => Some(Server::Sftp),
        Address::Rclone { .. } => Some(Server::Rclone),
        Address::S3 { .. } => Some(Server::S3 { endpoint: s3.endpoint.clone(), region: s3.region.clone() }),
    };
    let key = match spec.key_file() {
        _ if !store.is_encrypted() => None,
        Some(path) if is_one_time(path) => Some(RecoveryKey::Piped),
        Some(path) => Some(RecoveryKey::File(path.clone())),
        None => Some(RecoveryKey::Password),
    };
    Recovery { address: store.address().to_owned(), server, key, host: None }
}

pub(crate) fn list_remotes(context: &Context) -> Vec<RemoteInfo> {
    context.config.remotes.iter().map(|(name, remote)| RemoteInfo::new(&context.places, name, remote)).collect()
}

pub(crate) fn remove_remote(context: &Context, name: &Label) -> Result<Removed> {
    config::remove_remote(context, name)?;
    Ok(Removed { removed: name.to_string() })
}
