//! The settings at the top of a saved config, and its remotes.
//!
//! The store that is recovered from is reached as the user has just reached it, and never as the saved config says.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::approvals::{Approvals, key_of};
use crate::base::error::{At, Result};
use crate::config::{Context, PortableConfig, StoreSpec, config_has, lasting_settings, names_address, save_named_file};
use crate::format::Label;
use crate::manifest::MAX_TEXT;
use crate::store::Store;

const HARMLESS: [&str; 5] = ["threads", "limit_rate", "compression", "hook_timeout", "password_timeout"];

/// These run a program or, as a small budget for checkpoints does, have this machine forget something.
const HELD: [&str; 4] = ["on_success", "on_failure", "ssh_command", "checkpoints"];

/// These say where the main store is and how it is reached, and come or stay away together.
const OF_MAIN_STORE: [&str; 5] = ["store", "key_file", "endpoint", "region", "aws_profile"];

/// What is added to the config, but for the sources.
#[derive(Default)]
pub(super) struct StoreSettings {
    pub additions: Table,
    /// The key file that the user gave, and its place beside the config. It may be on a stick that is pulled out later.
    key_copy: Option<(PathBuf, PathBuf)>,
    /// The lost machine's own store was encrypted, so the new one is made so too.
    pub encrypts_main: bool,
}

impl StoreSettings {
    pub fn vet(
        context: &Context,
        store: &Store,
        saved: &PortableConfig,
        approvals: &mut Approvals<'_, '_>,
    ) -> Result<Self> {
        let spec = StoreSpec::main(context)?;
        let here = context.without_given_store();
        let is_given = |table: &Table| {
            table.get("store").and_then(Value::as_str).is_some_and(|store| names_address(&here, store, &spec.address))
        };
        let is_known = StoreSpec::main(&here)?.address.to_string() == spec.address.to_string()
            || context.config.remotes.values().any(|remote| names_address(&here, &remote.store, &spec.address));
        let has_main_store = context.config.store.is_some() || context.places.default_store().exists();

        let mut settings = Self::default();
        let has_given_id = |name: &str| saved.remote_ids.get(name) == Some(&store.id());
        let mut saved = saved.table.clone();
        let mut remotes =
            saved.remove("remotes").and_then(|remotes| remotes.try_into::<Table>().ok()).unwrap_or_default();
        // A main store that is a remote's name counts as that remote.
        let main_remote =
            saved.get("store").and_then(Value::as_str).filter(|name| remotes.contains_key(*name)).map(str::to_owned);
        // Disks that take turns have one address, and copies of a store have one id.
        let likeness = |name: &String| (remotes[name].as_table().is_some_and(is_given), has_given_id(name));
        let given_remote = remotes
            .keys()
            .rev()
            .filter(|name| likeness(name) != (false, false))
            .max_by_key(|name| likeness(name))
            .cloned();
        let mut carried_over: Table =
            given_remote.as_ref().and_then(|name| remotes.remove(name)?.try_into().ok()).unwrap_or_default();
        let is_same_disk = given_remote.as_deref().is_some_and(has_given_id);
        carried_over.retain(|key, _| key == "keep" || key == "append_only" || (key == "removable" && is_same_disk));
        let was_main = if main_remote.is_some() { main_remote == given_remote } else { is_given(&saved) };

        let mut new_remotes = Table::new();
        if !is_known && was_main && given_remote.is_none() && !has_main_store {
            let table = settings.given_store(context, &spec, store, "store")?;
            settings.additions.extend(table);
        } else if !is_known {
            let is_taken =
                |name: &Label| context.config.remotes.contains_key(name) || remotes.contains_key(name.as_str());
            let name = Label::unused(given_remote.as_deref().unwrap_or("recovered"), is_taken)?;
            let mut table = settings.given_store(context, &spec, store, name.as_str())?;
            table.extend(carried_over);
            new_remotes.insert(name.to_string(), table.into());
            if was_main && !has_main_store {
                settings.additions.insert("store".to_owned(), name.as_str().into());
            }
        }
        for (name, remote) in remotes {
            if context.config.remote_named(name.as_ref()).is_none()
                && approvals.allows(&key_of(["remotes", &name]), &remote)?
            {
                new_remotes.insert(name, remote);
            }
        }

        if was_main || has_main_store {
            saved.retain(|key, _| !OF_MAIN_STORE.contains(&key) && key != "password_command");
        } else {
            let is_left_out = main_remote.is_some_and(|name| !new_remotes.contains_key(&name));
            settings.vet_main_store(context, &mut saved, is_left_out, approvals)?;
        }
        for (key, value) in saved {
            if HARMLESS.contains(&key.as_str())
                || (HELD.contains(&key.as_str()) && !config_has(context, &key)? && approvals.allows(&key, &value)?)
            {
                settings.additions.entry(key).or_insert(value);
            }
        }
        if !new_remotes.is_empty() {
            settings.additions.insert("remotes".to_owned(), new_remotes.into());
        }
        Ok(settings)
    }

    /// The settings of the store that is recovered from. Its key file, if it has one, gets the name `name.key`.
    fn given_store(&mut self, context: &Context, spec: &StoreSpec, store: &Store, name: &str) -> Result<Table> {
        let mut table = lasting_settings(context, spec)?;
        if !store.is_encrypted() {
            table.retain(|key, _| key != "key_file" && key != "password_command");
        }
        if let Some(given) =
            spec.key_file().filter(|given| table.contains_key("key_file") && !given.starts_with(&context.places.config))
        {
            let is_other_key = |path: &Path| path.exists() && std::fs::read(path).ok() != std::fs::read(given).ok();
            let name = Label::unused(name, |name| is_other_key(&key_path(context, name.as_str())))?;
            let copy = key_path(context, name.as_str());
            table.insert("key_file".to_owned(), in_config(context, &copy));
            self.key_copy = Some((given.clone(), copy));
        }
        Ok(table)
    }

    /// For a main store that is not the one recovered from. Unless it is approved, the default one takes its place.
    fn vet_main_store(
        &mut self,
        context: &Context,
        saved: &mut Table,
        is_left_out: bool,
        approvals: &mut Approvals<'_, '_>,
    ) -> Result<()> {
        let mut main = Table::new();
        for key in OF_MAIN_STORE.into_iter().chain(["password_command"]) {
            main.extend(saved.remove(key).map(|value| (key.to_owned(), value)));
        }
        if main.contains_key("store") && !is_left_out && approvals.allows("store", &main.clone().into())? {
            self.additions.extend(main);
            return Ok(());
        }
        let command = main.remove("password_command");
        self.encrypts_main = command.is_some() || main.contains_key("key_file");
        if let Some(command) = command
            && approvals.allows("password_command", &command)?
        {
            self.additions.insert("password_command".to_owned(), command);
        } else if self.encrypts_main {
            self.additions.insert("key_file".to_owned(), in_config(context, &key_path(context, "store")));
        }
        Ok(())
    }

    pub fn copy_key(&self, context: &Context) -> Result<()> {
        let Some((given, copy)) = &self.key_copy else { return Ok(()) };
        let key = zeroize::Zeroizing::new(context.system.disk.read(given, MAX_TEXT).at("read the key file", given)?);
        save_named_file(context, copy, &key)
    }
}

fn key_path(context: &Context, name: &str) -> PathBuf {
    context.places.config.join(format!("{name}.key"))
}

/// A path as the config spells it.
pub(super) fn in_config(context: &Context, path: &Path) -> Value {
    context.places.shorten(path).to_string_lossy().as_ref().into()
}
