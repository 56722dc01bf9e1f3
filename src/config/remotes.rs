//! Adding remotes to the config and removing them. A remote is saved only once its store has been opened,
//! and with all that it takes to open it again where only `HOME` is set.

use std::ffi::OsStr;

use toml_edit::{Item, Table, value};

use super::config::Config;
use super::edit::{path_text, remove_from, section};
use super::{Machine, RemoteConfig, StoreSpec, check_lasting_command, is_one_time};
use crate::backend::Address;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::Label;
use crate::store::Store;

/// A remote that is to be added.
pub(crate) struct NewRemote<'a> {
    pub store: &'a OsStr,
    /// Make the store, instead of joining one.
    pub create: bool,
    pub encrypt: bool,
    /// Each beats its `AWS_*` variable.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub aws_profile: Option<String>,
}

impl Machine {
    pub fn add_remote(&mut self, name: &Label, new: NewRemote<'_>) -> Result<(Store, StoreSpec)> {
        check_name_is_free(&self.config, name)?;
        let NewRemote { store, create, encrypt, endpoint, region, aws_profile } = new;
        let given = RemoteConfig { endpoint, region, aws_profile, ..RemoteConfig::default() };
        let mut spec = self.spec_of(Address::parse(store)?, &given, true)?;
        spec.key = self.settings.key.clone();
        if create && encrypt && !spec.key.is_set() {
            spec.key.file = Some(self.places.config.join(format!("{name}.key")));
        }
        // What the config cannot hold is refused before any store is made.
        let mut table = self.remote_table(&spec)?;
        let store = if create { self.init_store(&spec, encrypt) } else { self.open_store(&spec) };
        let store = store.map_err(|error| match error.kind() {
            ErrorKind::NotFound if !create => error.with_remedy(Remedy::CreateRemote),
            ErrorKind::Conflict if error.hint().is_none() => error.with_remedy(Remedy::JoinRemote),
            _ => error,
        })?;
        if !store.is_encrypted() {
            table.retain(|key, _| !matches!(key, "key_file" | "password_command"));
        }
        self.edit_config(|config, document| {
            check_name_is_free(config, name)?;
            section(document, "remotes")?.insert(name.as_str(), Item::Table(table));
            Ok(())
        })?;
        Ok((store, spec))
    }

    fn remote_table(&self, spec: &StoreSpec) -> Result<Table> {
        let address = spec.address.to_string();
        let mut fields = vec![("store", Some(spec.address.local_path().map_or(Ok(&*address), path_text)?))];
        let s3 = &spec.access.s3;
        match spec.address {
            Address::Local(_) => {}
            Address::S3 { .. } => fields.extend([
                ("endpoint", s3.endpoint.as_deref()),
                ("region", s3.region.as_deref()),
                ("aws_profile", s3.profile.as_deref().filter(|_| s3.credentials.is_none())),
            ]),
            Address::Sftp { .. } => {
                let command = self.settings.ssh_command.as_deref();
                command.map(check_lasting_command).transpose()?;
                fields.push(("ssh_command", command));
            }
        }
        match (&spec.key.file, &spec.key.password) {
            (Some(path), _) if is_one_time(path) => {}
            (Some(path), _) => fields.push(("key_file", Some(path_text(path)?))),
            (None, Some(_)) => {}
            (None, None) => {
                let command = spec.key.command.as_deref().filter(|command| check_lasting_command(command).is_ok());
                fields.push(("password_command", command));
            }
        }
        Ok(fields.into_iter().filter_map(|(key, text)| Some((key, value(text?)))).collect())
    }

    /// Neither the store nor its key file is touched.
    pub fn remove_remote(&mut self, name: &Label) -> Result<()> {
        self.remote_config(name)?;
        self.edit_config(|_, document| remove_from(document, "remotes", name.as_str()).map(drop))
    }
}

fn check_name_is_free(config: &Config, name: &Label) -> Result<()> {
    if config.remotes.contains_key(name) {
        return Err(Error::new(ErrorKind::Conflict, format!("there is already a remote named {name}"))
            .with_hint(format!("choose another name, or first run `snapkeep remote remove {name}`")));
    }
    Ok(())
}
