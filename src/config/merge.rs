//! Adding settings from elsewhere to the config. Whatever that has already stays as it is.

use std::path::Path;

use toml::Table;
use toml_edit::{DocumentMut, Item, TableLike};

use super::context::Context;
use super::edit::{edit_config, save_unless_present, section};
use super::file::{Config, read_config};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::manifest::parse_toml;

/// The sections that have a table for each name.
const NAMED_SECTIONS: [&str; 2] = ["sources", "remotes"];

/// The config as it would be with these additions. Nothing is saved.
pub(crate) fn config_with(context: &Context, additions: &Table) -> Result<Config> {
    let path = context.places.config_file();
    let current: Table = parse_toml(&read_config(&context.system.disk, &path)?, &path)?;
    let mut document = document_of(&current)?;
    merge(&mut document, additions)?;
    parse_toml(document.to_string().as_bytes(), Path::new("the saved config"))
}

/// Whether the config file has this key at its top, so that no addition would take its place.
pub(crate) fn config_has(context: &Context, key: &str) -> Result<bool> {
    let path = context.places.config_file();
    let current: Table = parse_toml(&read_config(&context.system.disk, &path)?, &path)?;
    Ok(current.contains_key(key))
}

pub(crate) fn add_to_config(context: &Context, additions: &Table) -> Result<()> {
    edit_config(context, |_, document| merge(document, additions))
}

/// Writes a file that the config is to name. One that is there already has to have these very bytes.
pub(crate) fn save_named_file(context: &Context, path: &Path, bytes: &[u8]) -> Result<()> {
    if save_unless_present(&context.system.disk, path, bytes).at("write", path)? != bytes {
        return Err(Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(path))).with_path(path));
    }
    Ok(())
}

fn document_of(table: &Table) -> Result<DocumentMut> {
    table.to_string().parse().map_err(|cause: toml_edit::TomlError| Error::new(ErrorKind::Invalid, cause.message()))
}

fn merge(document: &mut DocumentMut, additions: &Table) -> Result<()> {
    for (key, item) in document_of(additions)?.into_table() {
        match item {
            Item::Table(named) if NAMED_SECTIONS.contains(&key.as_str()) => {
                let section = section(document, &key)?;
                for (name, table) in named {
                    match (section.get_mut(&name).and_then(Item::as_table_like_mut), table) {
                        (Some(existing), Item::Table(table)) => {
                            for (key, item) in table {
                                add_if_absent(existing, &key, item);
                            }
                        }
                        (_, table) => add_if_absent(section, &name, table),
                    }
                }
            }
            item => add_if_absent(document.as_table_mut(), &key, item),
        }
    }
    Ok(())
}

fn add_if_absent(table: &mut dyn TableLike, key: &str, mut item: Item) {
    if !table.contains_key(key) {
        forget_positions(&mut item);
        table.insert(key, item);
    }
}

/// A table remembers where it stood in the document that it was parsed from, and would go there in this one too.
fn forget_positions(item: &mut Item) {
    let tables: Vec<&mut toml_edit::Table> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        Item::None | Item::Value(_) => Vec::new(),
    };
    for table in tables {
        table.set_position(None);
        table.decor_mut().clear();
        for (_, inner) in table.iter_mut() {
            forget_positions(inner);
        }
    }
}
