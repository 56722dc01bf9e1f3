//! Writing a source's settings as its table in the config.

use std::path::Path;

use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

use super::edit::path_text;
use super::file::{RootConfig, SourceConfig};
use super::one_time::{check_lasting, check_lasting_command};
use super::places::Places;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::snapshot::KeepCounts;

/// Its paths are absolute, or as the config has them. It has no hooks, and `guards` are each the TOML of one table.
pub(super) fn table_of(places: &Places, config: &SourceConfig, guards: &[String]) -> Result<Table> {
    let mut table = Table::new();
    match &config.root {
        // The home in a sandbox is another one.
        Some(root) if config.via.is_some() => table["root"] = value(path_text(root)?),
        Some(root) => table["root"] = value(path_value(places, root)?),
        None => {}
    }
    if let Some(helper) = &config.helper {
        table["helper"] = value(path_text(helper)?);
    }
    if let Some(manifest) = &config.manifest {
        table["manifest"] = value(path_value(places, manifest)?);
    }
    if let Some(via) = &config.via {
        check_lasting_command(via)?;
        table["via"] = value(via);
    }
    if let Some(profile) = &config.profile {
        table["profile"] = value(profile);
    }
    let exclude_files = config.exclude_file.iter().map(|path| path_value(places, path)).collect::<Result<Array>>()?;
    let lists = [
        ("files", Array::from_iter(&config.files)),
        ("exclude", Array::from_iter(&config.exclude)),
        ("exclude_file", exclude_files),
        ("exclude_if_present", Array::from_iter(&config.exclude_if_present)),
        ("skip_roots", config.skip_roots.iter().map(|name| name.as_str()).collect()),
    ];
    for (key, list) in lists {
        if !list.is_empty() {
            table[key] = value(list);
        }
    }
    let switches = [
        ("exclude_caches", config.exclude_caches),
        ("one_file_system", config.one_file_system),
        ("gitignore", config.gitignore),
    ];
    for (key, is_set) in switches {
        if is_set {
            table[key] = value(true);
        }
    }
    if let Some(size) = config.exclude_larger_than {
        table["exclude_larger_than"] = value(size.0.to_string());
    }
    if let Some(policy) = &config.keep {
        table["keep"] = value(policy_value(policy.counts()));
    }
    if !config.roots.is_empty() {
        let mut roots = InlineTable::new();
        for (name, root) in &config.roots {
            roots.insert(name.as_str(), root_value(places, root)?);
        }
        roots.set_dotted(true);
        table["roots"] = value(roots);
    }
    if !guards.is_empty() {
        table["guard"] =
            Item::ArrayOfTables(guards.iter().map(|text| guard_table(text)).collect::<Result<ArrayOfTables>>()?);
    }
    Ok(table)
}

/// Makes in `table` the changes that lead from `before` to `after`. All else in it stays as the user wrote it.
pub(super) fn apply_changes(table: &mut dyn TableLike, before: &Table, after: &Table) {
    let spelling = |table: &Table, key| table.get(key).map(ToString::to_string);
    for (key, _) in before.iter().filter(|(key, _)| !after.contains_key(key)) {
        table.remove(key);
    }
    for (key, new) in after.iter().filter(|(key, _)| spelling(before, *key) != spelling(after, *key)) {
        let mut new = new.clone();
        if let (Some(Item::Value(old)), Item::Value(new)) = (table.get(key), &mut new) {
            *new.decor_mut() = old.decor().clone();
        }
        *table.entry(key).or_insert(Item::None) = new;
    }
}

pub(super) fn path_value(places: &Places, path: &Path) -> Result<Value> {
    check_lasting(path)?;
    Ok(path_text(&places.shorten(path))?.into())
}

pub(super) fn policy_value(counts: KeepCounts) -> InlineTable {
    let mut policy = InlineTable::new();
    if let Some(within) = counts.within {
        policy.insert("within", within.to_string().into());
    }
    let periods = [
        ("last", counts.last),
        ("hourly", counts.hourly),
        ("daily", counts.daily),
        ("weekly", counts.weekly),
        ("monthly", counts.monthly),
        ("yearly", counts.yearly),
    ];
    for (key, count) in periods {
        if count > 0 {
            policy.insert(key, i64::from(count).into());
        }
    }
    policy
}

fn root_value(places: &Places, root: &RootConfig) -> Result<Value> {
    let mut table = InlineTable::new();
    table.insert("root", path_value(places, &root.root)?);
    if !root.files.is_empty() {
        table.insert("files", Array::from_iter(&root.files).into());
    }
    Ok(table.into())
}

fn guard_table(text: &str) -> Result<Table> {
    match text.parse::<DocumentMut>() {
        Ok(document) => Ok(document.into_table()),
        Err(cause) => Err(Error::new(ErrorKind::Invalid, format!("a guard is not TOML: {}", escape(cause.message())))),
    }
}
