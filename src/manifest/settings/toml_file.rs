//! Settings files in TOML. Their keys are judged and compared as JSON, and only written here.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::json_merge::KeyChange;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{escape, escape_path};
use crate::manifest::input::{BOM, parse_toml, toml_text};

pub(super) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn invalid(origin: &Path, cause: impl ToString) -> Error {
    Error::new(ErrorKind::Invalid, format!("{}: {}", escape_path(origin), escape(cause.to_string()))).with_path(origin)
}

/// The keys are sorted, so that two tables with the same keys are spelled alike.
pub(super) fn toml_to_json(bytes: &[u8], origin: &Path) -> Result<Vec<u8>> {
    let table: toml::Table = parse_toml(bytes, origin)?;
    let mut json = serde_json::to_value(table).map_err(|cause| invalid(origin, cause))?;
    json.sort_all_objects();
    Ok(json.to_string().into_bytes())
}

pub(super) fn json_to_toml(json: &[u8], origin: &Path) -> Result<Vec<u8>> {
    let table: toml::Table =
        serde_json::from_slice(json).map_err(|_| invalid(origin, "an accepted key has a number that is not finite"))?;
    Ok(table.to_string().into_bytes())
}

/// The file with these keys set or removed. Its comments, its other keys and its line ends stay.
pub(super) fn toml_with_changes(live: &[u8], changes: &[KeyChange], origin: &Path) -> Result<Vec<u8>> {
    let mut document: DocumentMut = toml_text(live, origin)?.parse().map_err(|cause| invalid(origin, cause))?;
    for KeyChange { key, new, .. } in changes {
        let names: Vec<&str> = key.split('.').collect();
        if let Some(json) = new {
            let value: toml::Value = serde_json::from_str(json).map_err(|cause| invalid(origin, cause))?;
            let value = value.to_string().parse().map_err(|cause| invalid(origin, cause))?;
            set(document.as_table_mut(), &names, value).map_err(|cause| invalid(origin, cause))?;
        } else {
            let comments = remove(document.as_table_mut(), &names);
            document.set_trailing(comments + document.trailing().as_str().unwrap_or_default());
        }
    }
    let mut text = document.to_string();
    if !live.is_empty() && !live.ends_with(b"\n") && text.ends_with('\n') {
        text.pop();
    }
    if live.windows(2).any(|pair| pair == b"\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if live.starts_with(BOM.as_bytes()) {
        text.insert_str(0, BOM);
    }
    Ok(text.into_bytes())
}

fn set(mut table: &mut dyn TableLike, names: &[&str], mut value: toml_edit::Value) -> Result<(), String> {
    let Some((last, parents)) = names.split_last() else { return Ok(()) };
    for parent in parents {
        if !table.contains_key(parent) {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            table.insert(parent, Item::Table(implicit));
        }
        table = table
            .get_mut(parent)
            .and_then(Item::as_table_like_mut)
            .ok_or_else(|| format!("cannot set `{}`, because `{parent}` is not a table", names.join(".")))?;
    }
    match (table.get_mut(last), &value) {
        (Some(Item::Value(old)), _) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        // A table keeps its header, and the comments of the keys that stay.
        (Some(Item::Table(old)), toml_edit::Value::InlineTable(new)) => {
            old.retain(|name, _| new.contains_key(name));
            for (name, inner) in new {
                set(old, &[name], inner.clone().decorated(" ", ""))?;
            }
        }
        _ => {
            table.remove(last);
            table.insert(last, Item::Value(value));
        }
    }
    Ok(())
}

/// The comments above the key go to the next key of its table. If there is none, they are returned.
fn remove(table: &mut dyn TableLike, names: &[&str]) -> String {
    let Some((first, rest)) = names.split_first() else { return String::new() };
    if !rest.is_empty() {
        let inner = table.get_mut(first).and_then(Item::as_table_like_mut);
        let Some(inner) = inner.filter(|inner| inner.contains_key(rest[0])) else { return String::new() };
        let comments = remove(inner, rest);
        // A parent goes with its last key.
        return if inner.is_empty() { remove(table, &[first]) + &comments } else { comments };
    }
    let above = match table.get_key_value(first) {
        Some((_, Item::Table(inner))) => inner.decor().prefix(),
        Some((key, _)) => key.leaf_decor().prefix(),
        None => None,
    };
    let comments = above.and_then(|raw| raw.as_str()).filter(|text| text.contains('#')).unwrap_or_default().to_owned();
    let following = table.iter().skip_while(|(name, _)| name != first).skip(1);
    let next = following.filter(|(_, item)| item.is_value()).map(|(name, _)| name.to_owned()).next();
    table.remove(first);
    match next.and_then(|next| table.key_mut(&next)) {
        Some(mut key) if !comments.is_empty() => {
            let own = key.leaf_decor().prefix().and_then(|raw| raw.as_str()).unwrap_or_default().to_owned();
            key.leaf_decor_mut().set_prefix(comments + &own);
            String::new()
        }
        _ => comments,
    }
}
