//! Adding remotes to the config and removing them. A remote is saved only once its store has been opened,
//! and with all that it takes to open it again where only `HOME` is set.

use std::ffi::OsStr;
use std::path::PathBuf;

use toml_edit::{Item, Table, value};

use super::context::Context;
use super::edit::{edit_config, path_text, remove_from, section};
use super::file::{Config, RemoteConfig, Removable};
use super::one_time::{check_lasting_command, is_one_time};
use super::places::Places;
use super::portable::as_plain_table;
use super::removable::{note_up_to_date, remotes_at, removable_item};
use super::settings::KeySource;
use super::source_table::{path_value, policy_value};
use super::store_spec::{Precedence, StoreSpec};
use super::stores::Stores;
use crate::backend::Address;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::format::Label;
use crate::format::store::{Parity, StoreFormat};
use crate::snapshot::KeepCounts;
use crate::store::{NewStore, Stance, Store};

/// How [`Call::add_remote`](crate::Call::add_remote) reaches a store, and whether it makes one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RemoteOptions {
    /// Make a new store, instead of joining one. Without a key of the client's, it gets a new key file.
    pub create: bool,
    /// Leave the new store unencrypted.
    pub plain: bool,
    /// The new store's format.
    pub format: StoreFormat,
    /// How much parity the contents of files get in the new store.
    pub parity: Parity,
    /// The S3 server. It beats `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
    /// The bucket's region. It beats `AWS_REGION`.
    pub region: Option<String>,
    /// The profile in `~/.aws/credentials`. It beats `AWS_PROFILE`.
    pub aws_profile: Option<String>,
    /// What the nightly job keeps there. By default it forgets nothing.
    pub keep: Option<KeepCounts>,
    /// Make this machine the only one that writes the new store, for a place that has no atomic create.
    pub single_writer: bool,
    /// Only ever add to the store, and leave retention and gc to its trusted machine. A new store is append-only.
    pub append_only: bool,
    /// Its disk is not always there. That goes without saying where another remote's disk has the same address.
    pub removable: bool,
}

pub(crate) struct OpenedRemote {
    pub store: Store,
    pub spec: StoreSpec,
    /// What the config now says of it.
    pub saved: RemoteConfig,
}

pub(crate) fn add_remote(
    context: &Context,
    name: &Label,
    address: &OsStr,
    options: &RemoteOptions,
) -> Result<OpenedRemote> {
    check_name_is_free(&context.config, name)?;
    let RemoteOptions { create, plain, format, parity, endpoint, region, aws_profile, keep, append_only, .. } =
        options.clone();
    if options.single_writer && !create {
        let message = "only a new store can be given a single writer as it is added";
        return Err(Error::new(ErrorKind::Usage, message).with_remedy(Remedy::TakeOver));
    }
    let given = RemoteConfig { endpoint, region, aws_profile, append_only, ..RemoteConfig::default() };
    let mut spec = StoreSpec::at(context, Address::parse(address)?, &given, Precedence::ConfigFirst)?;
    spec.key = context.settings.key.clone();
    if create && !plain && spec.key.is_none() {
        spec.key = Some(KeySource::File(context.places.config.join(format!("{name}.key"))));
    }
    // What the config cannot hold is refused before any store is made.
    let mut saved = settings_to_save(context, &spec)?;
    saved.keep = keep.map(TryInto::try_into).transpose()?;

    let stores = Stores::new(context);
    // This may be a second disk at one mount point, which the first one's pin must neither refuse nor give way to.
    let mut other_disks = remotes_at(context, &spec.address);
    spec.is_pinned = other_disks.is_empty();
    let new = NewStore { format, parity, writers: stores.writers(options.single_writer, append_only, spec.stance)? };
    let store = if create { stores.init(&spec, !plain, &new) } else { stores.open(&spec) };
    let store = store.map_err(|error| match error.kind() {
        ErrorKind::NotFound if !create => error.with_remedy(Remedy::CreateRemote),
        // The remains of a store that has lost its config cannot be joined, and come with advice of their own.
        ErrorKind::Conflict if error.hint().is_none() => error.with_remedy(Remedy::JoinRemote),
        _ => error,
    })?;
    if !store.is_encrypted() {
        saved.key_file = None;
        saved.password_command = None;
    }
    if let Some((other, _)) = other_disks.iter().find(|(_, id)| *id == store.id() && options.removable) {
        let message = format!("that is the store of the remote {other}, or a copy which could not be told from it");
        return Err(Error::new(ErrorKind::Conflict, message).with_hint("give each disk a new store of its own"));
    }
    other_disks.retain(|(_, id)| *id != store.id());
    if options.removable || !other_disks.is_empty() {
        saved.removable = Some(Removable { store_id: store.id(), overdue_after: None });
        note_up_to_date(context, Some(store.id()));
    }
    other_disks.retain(|(other, _)| context.config.remotes[other].removable.is_none());
    edit_config(context, |config, document| {
        check_name_is_free(config, name)?;
        for (other, id) in &other_disks {
            if let Some(table) = section(document, "remotes")?.get_mut(other.as_str()).and_then(Item::as_table_like_mut)
            {
                table.insert("removable", removable_item(*id));
            }
        }
        section(document, "remotes")?.insert(name.as_str(), Item::Table(table_of(&context.places, &saved)?));
        Ok(())
    })?;
    for (other, id) in other_disks {
        note_up_to_date(context, Some(id));
        context.note(
            Topic::Store,
            format!("{other} and {name} take turns at one address; the one that is away is skipped."),
        );
    }
    Ok(OpenedRemote { store, spec, saved })
}

/// Neither the store nor its key file is touched.
pub(crate) fn remove_remote(context: &Context, name: &Label) -> Result<()> {
    // This fails, with a suggestion, if there is no such remote.
    context.config.remote(name)?;
    edit_config(context, |_, document| {
        remove_from(document, "remotes", name.as_str())?;
        Ok(())
    })
}

/// The settings with which a later call opens the store that this one has been given.
pub(crate) fn lasting_settings(context: &Context, spec: &StoreSpec) -> Result<toml::Table> {
    as_plain_table(table_of(&context.places, &settings_to_save(context, spec)?)?)
}

/// A password, or a key that can be read only once, is not saved.
fn settings_to_save(context: &Context, spec: &StoreSpec) -> Result<RemoteConfig> {
    let mut saved = RemoteConfig { store: spec.address.to_string(), ..RemoteConfig::default() };
    saved.append_only = spec.stance == Stance::Client;
    match &spec.address {
        Address::Local(path) => saved.store = path_text(path)?.to_owned(),
        Address::S3 { .. } => {
            let s3 = &spec.access.s3;
            saved.endpoint = s3.endpoint.clone();
            saved.region = s3.region.clone();
            if s3.credentials.is_none() {
                saved.aws_profile = s3.profile.clone();
            }
        }
        Address::Rclone { .. } => {}
        Address::Sftp { .. } => {
            if let Some(command) = &context.settings.ssh_command {
                check_lasting_command(command)?;
                saved.ssh_command = Some(command.clone());
            }
        }
    }
    match &spec.key {
        Some(KeySource::File(path)) if !is_one_time(path) => saved.key_file = Some(PathBuf::from(path_text(path)?)),
        Some(KeySource::Command(command)) if check_lasting_command(command).is_ok() => {
            saved.password_command = Some(command.clone());
        }
        _ => {}
    }
    Ok(saved)
}

fn table_of(places: &Places, remote: &RemoteConfig) -> Result<Table> {
    let mut table = Table::new();
    table["store"] = value(path_text(&places.shorten(remote.store.as_ref()))?);
    let fields = [
        ("endpoint", &remote.endpoint),
        ("region", &remote.region),
        ("aws_profile", &remote.aws_profile),
        ("ssh_command", &remote.ssh_command),
        ("password_command", &remote.password_command),
    ];
    for (key, text) in fields {
        if let Some(text) = text {
            table[key] = value(text);
        }
    }
    if let Some(path) = &remote.key_file {
        table["key_file"] = value(path_value(places, path)?);
    }
    if let Some(policy) = &remote.keep {
        table["keep"] = value(policy_value(policy.counts()));
    }
    if remote.append_only {
        table["append_only"] = value(true);
    }
    if let Some(removable) = remote.removable {
        table["removable"] = removable_item(removable.store_id);
    }
    Ok(table)
}

fn check_name_is_free(config: &Config, name: &Label) -> Result<()> {
    if config.remotes.contains_key(name) {
        return Err(Error::new(ErrorKind::Conflict, format!("there is already a remote named {name}"))
            .with_remedy(Remedy::RemoveRemoteFirst { name: name.to_string() }));
    }
    Ok(())
}
