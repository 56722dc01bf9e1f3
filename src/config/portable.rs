//! The config as it is saved for another machine: with the files that it names, and with `~/` for the home.
//!
//! It holds no key and no password. Comments are dropped too, since nobody knows what they hold.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use super::context::Context;
use super::file::{SourceConfig, read_config};
use super::links::real_path;
use super::places::Places;
use super::source_table::table_of;
use super::sources::Sources;
use super::stores::Stores;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::StoreId;
use crate::manifest::{MAX_TEXT, parse_toml};

const CONFIG: &str = "config.toml";
const HOMES: &str = "homes.json";
const REMOTE_IDS: &str = "remote-ids.json";

/// The keys that name a program, at the top of the config, in a source or in a remote.
pub(crate) const COMMAND_KEYS: [&str; 9] =
    ["password_command", "ssh_command", "on_success", "on_failure", "via", "helper", "before", "after", "guard"];

#[derive(Clone, Default)]
pub(crate) struct PortableConfig {
    pub table: Table,
    /// The home that it is from, as it was spelled and with its links followed.
    pub homes: Vec<String>,
    /// The id of each remote's store, by which it is known on a machine where its disk has another path.
    pub remote_ids: BTreeMap<String, StoreId>,
    /// The manifests and exclude files, by the names that [`manifest_name`] and [`exclude_file_name`] give.
    pub files: BTreeMap<String, Vec<u8>>,
}

pub(crate) fn manifest_name(source: &str) -> String {
    format!("{source}.manifest.toml")
}

pub(crate) fn exclude_file_name(source: &str, position: usize) -> String {
    format!("{source}.{}.exclude", position + 1)
}

impl PortableConfig {
    /// This machine's. A file that cannot be read is left out, and its source's snapshot reports that.
    pub fn of(context: &Context) -> Result<Self> {
        let places = &context.places;
        let path = places.config_file();
        let mut table: Table = parse_toml(&read_config(&context.system.disk, &path)?, &path)?;
        // Another machine has to file its snapshots under a label of its own.
        table.remove("host");
        shorten_store(places, &mut table);
        for (_, remote) in tables_in(&mut table, "remotes") {
            shorten_store(places, remote);
        }
        // It may be a remote's name, which is no path.
        if let Some(name) = &context.config.store
            && context.config.remote_named(name.as_ref()).is_some()
        {
            table.insert("store".to_owned(), name.as_str().into());
        }
        let mut files = BTreeMap::new();
        for (name, source) in tables_in(&mut table, "sources") {
            let mut copy = |path: &Value, name: String| {
                let path = places.resolve(path.as_str().unwrap_or_default());
                if path.is_file() {
                    files.extend(context.system.disk.read(&path, MAX_TEXT).ok().map(|bytes| (name, bytes)));
                }
            };
            if let Some(manifest) = source.get("manifest") {
                copy(manifest, manifest_name(name));
            }
            for (position, file) in
                source.get("exclude_file").and_then(Value::as_array).into_iter().flatten().enumerate()
            {
                copy(file, exclude_file_name(name, position));
            }
            if !source.contains_key("root")
                && let Ok(loaded) = name.parse().and_then(|name| Sources::new(context).get(&name))
            {
                source.insert("root".to_owned(), loaded.root.to_string_lossy().as_ref().into());
            }
            shorten_source(places, source);
        }
        let mut remote_ids = BTreeMap::new();
        for name in context.config.remotes.keys() {
            remote_ids.extend(Stores::new(context).last_seen_of(name).map(|pin| (name.to_string(), pin.store_id)));
        }
        let homes = [&places.home, &real_path(&places.home)]
            .iter()
            .filter_map(|home| home.to_str().map(str::to_owned))
            .collect();
        Ok(Self { table, homes, remote_ids, files })
    }

    pub fn from_files(mut files: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let table = parse_toml(&files.remove(CONFIG).unwrap_or_default(), Path::new("the saved config"))?;
        let homes = files.remove(HOMES).and_then(|homes| serde_json::from_slice(&homes).ok()).unwrap_or_default();
        let remote_ids = files.remove(REMOTE_IDS).and_then(|ids| serde_json::from_slice(&ids).ok()).unwrap_or_default();
        Ok(Self { table, homes, remote_ids, files })
    }

    pub fn into_files(mut self) -> BTreeMap<String, Vec<u8>> {
        self.files.insert(CONFIG.to_owned(), self.table.to_string().into_bytes());
        self.files.insert(REMOTE_IDS.to_owned(), serde_json::to_vec(&self.remote_ids).expect("plain fields"));
        self.files.insert(HOMES.to_owned(), serde_json::to_vec(&self.homes).expect("plain fields"));
        self.files
    }

    /// Takes out every setting that names a program, and returns whether there was one. Its arguments may hold a token.
    pub fn remove_commands(&mut self) -> bool {
        let mut has_any = false;
        let mut remove = |table: &mut Table| {
            for key in COMMAND_KEYS {
                has_any |= table.remove(key).is_some();
            }
        };
        remove(&mut self.table);
        for (_, source) in tables_in(&mut self.table, "sources") {
            // Without its command, a root in a sandbox would pass for one on the machine.
            if source.contains_key("via") {
                source.remove("root");
            }
            remove(source);
        }
        for (_, remote) in tables_in(&mut self.table, "remotes") {
            remove(remote);
        }
        has_any
    }

    /// The table of each source, by its name.
    pub fn sources(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.table.get("sources").and_then(Value::as_table).into_iter().flatten()
    }

    /// Adds a source that the saved config does not know of.
    pub fn add_source(&mut self, places: &Places, name: &str, config: &SourceConfig) -> Result<()> {
        let source = as_plain_table(table_of(places, config, &[])?)?;
        let sources = self.table.entry("sources").or_insert(Table::new().into());
        if let Some(sources) = sources.as_table_mut() {
            sources.insert(name.to_owned(), source.into());
        }
        Ok(())
    }
}

pub(super) fn as_plain_table(table: toml_edit::Table) -> Result<Table> {
    let text = toml_edit::DocumentMut::from(table).to_string();
    text.parse().map_err(|cause: toml::de::Error| Error::new(ErrorKind::Invalid, cause.message()))
}

/// The tables in a section, such as each source's.
pub(crate) fn tables_in<'a>(
    table: &'a mut Table,
    section: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Table)> + use<'a> {
    let entries = table.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten();
    entries.filter_map(|(name, value)| Some((name, value.as_table_mut()?)))
}

/// For the top of the config, or for a remote.
fn shorten_store(places: &Places, table: &mut Table) {
    if let Some(store) = table.get_mut("store").filter(|store| !store.as_str().is_some_and(|text| text.contains("://")))
    {
        shorten_path(places, store);
    }
    if let Some(key_file) = table.get_mut("key_file") {
        shorten_path(places, key_file);
    }
    // Such a command does not fetch the password: it is the password.
    let command = table.get("password_command").and_then(Value::as_str).unwrap_or_default();
    let mut programs =
        command.split(|character| " \t\n'\"`;|&(".contains(character)).filter_map(|word| word.rsplit('/').next());
    if command.contains("<<") || programs.any(|program| matches!(program, "echo" | "printf")) {
        table.remove("password_command");
        // A recovery still has to know that the store was encrypted.
        table.entry("key_file").or_insert("~/.config/snapkeep/password".into());
    }
    shorten_hooks(places, table, ["on_success", "on_failure"]);
}

fn shorten_source(places: &Places, source: &mut Table) {
    let is_local = !source.contains_key("via");
    for (key, value) in source.iter_mut() {
        match (key.as_str(), value) {
            ("root", path) if is_local => shorten_path(places, path),
            ("manifest", path) => shorten_path(places, path),
            ("exclude_file", Value::Array(paths)) => {
                for path in paths {
                    shorten_path(places, path);
                }
            }
            ("exclude", Value::Array(patterns)) if is_local => {
                for pattern in patterns {
                    shorten_start(places, pattern);
                }
            }
            _ => {}
        }
    }
    for (_, other) in tables_in(source, "roots") {
        if let Some(root) = other.get_mut("root") {
            shorten_path(places, root);
        }
    }
    shorten_hooks(places, source, ["before", "after"]);
}

fn shorten_hooks(places: &Places, table: &mut Table, keys: [&str; 2]) {
    for key in keys {
        if let Some(program) = table.get_mut(key).and_then(|argv| argv.get_mut(0)) {
            shorten_start(places, program);
        }
    }
}

fn shorten_path(places: &Places, value: &mut Value) {
    if let Value::String(path) = value {
        *path = places.shorten(&places.resolve(&*path)).to_string_lossy().into_owned();
    }
}

/// For text that may start with the home, and may as well be no path.
fn shorten_start(places: &Places, value: &mut Value) {
    if let Value::String(text) = value
        && let Some(rest) = places.home.to_str().and_then(|home| text.strip_prefix(home.trim_end_matches('/')))
        && rest.starts_with('/')
        && places.home.parent().is_some()
    {
        *text = format!("~{rest}");
    }
}
