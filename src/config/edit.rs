//! Changing `config.toml`. The user's comments, order and line ends stay, and two edits never lose each other.

use std::io;
use std::path::Path;
use std::time::Duration;

use toml_edit::{DocumentMut, Item, RawString, Table, TableLike};

use super::context::Context;
use super::file::{Config, read_config};
use super::one_time::check_lasting;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::manifest::{BOM, MAX_TEXT, parse_toml};
use crate::os::Disk;

/// Another edit holds the lock only for as long as one small file takes to write.
const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(5);

/// Applies `edit` to the file as it is now, which it is also given parsed.
pub(super) fn edit_config(context: &Context, edit: impl FnOnce(&Config, &mut DocumentMut) -> Result<()>) -> Result<()> {
    let Context { places, system, .. } = context;
    let path = places.config_file();
    let dir = system.disk.make_private_dirs(&places.config).at("make", &places.config)?;
    system.wait_for_lock(dir.as_file(), LOCK_RETRY_PAUSE)?;
    let bytes = read_config(&system.disk, &path)?;
    let current: Config = parse_toml(&bytes, &path)?;
    let edited = edit_text(&String::from_utf8_lossy(&bytes), &path, |document| edit(&current, document))?;
    // Nothing is saved that the next call could not read.
    parse_toml::<Config>(edited.as_bytes(), &path)?;
    // A config that is a link, into a repository of dotfiles say, stays one.
    let target = std::fs::canonicalize(&path).unwrap_or(path);
    system.disk.save(&target, edited.as_bytes()).at("write", &target)
}

fn edit_text(text: &str, path: &Path, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let (mut edited, body) = match text.strip_prefix(BOM) {
        Some(body) => (BOM.to_owned(), body),
        None => (String::new(), text),
    };
    let invalid = |cause| Error::new(ErrorKind::Invalid, format!("{}: {cause}", escape_path(path))).with_path(path);
    let mut document: DocumentMut = body.replace("\r\n", "\n").parse().map_err(invalid)?;
    // With nothing else in the file, comments would be taken for its end and come after what is added.
    if document.is_empty() {
        let comments = std::mem::take(&mut document).to_string();
        if !comments.trim().is_empty() {
            edited += comments.trim_end();
            edited += "\n\n";
        }
    }
    edit(&mut document)?;
    edited += &document.to_string();
    let edited = format!("{}\n", edited.trim_end());
    Ok(if body.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// Makes a file unless another process is quicker, and returns what it holds either way.
pub(super) fn save_unless_present(disk: &Disk, path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
    match disk.save_new(path, bytes.as_ref()) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => disk.read(path, MAX_TEXT),
    }
}

/// The table that holds all sources, or all remotes.
pub(super) fn section<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let section = document.entry(name).or_insert(Item::Table(implicit));
    // Tables cannot be added to one that is written inline.
    if let Some(inline) = section.as_inline_table() {
        *section = Item::Table(inline.clone().into_table());
    }
    section
        .as_table_like_mut()
        .ok_or_else(|| Error::new(ErrorKind::Invalid, format!("`{name}` in the config is not a table")))
}

/// Removes a source or a remote, and returns whether it was there. The comments above it stay in their place.
pub(super) fn remove_from(document: &mut DocumentMut, section_name: &str, name: &str) -> Result<bool> {
    let Some(removed) = section(document, section_name)?.remove(name) else { return Ok(false) };
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    if let Some(table) = removed.as_table().filter(|table| text(table.decor().prefix()).contains('#')) {
        let comments = text(table.decor().prefix());
        match header_after(document, table.position()) {
            Some(next) => {
                let prefix = format!("{}\n\n{}", comments.trim_end(), text(next.decor().prefix()).trim_start());
                next.decor_mut().set_prefix(prefix);
            }
            None => document.set_trailing(comments + &text(Some(document.trailing()))),
        }
    }
    Ok(true)
}

/// The first table at or beneath `table` whose header comes after `position` in the file.
fn header_after(table: &mut Table, position: Option<isize>) -> Option<&mut Table> {
    if !table.is_implicit() && table.position() > position {
        return Some(table);
    }
    let inner = table.iter_mut().filter_map(|(_, item)| header_after(item.as_table_mut()?, position));
    inner.min_by_key(|table| table.position())
}

/// A path as the config can hold it.
pub(super) fn path_text(path: &Path) -> Result<&str> {
    check_lasting(path)?;
    path.to_str().ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("{} is not valid UTF-8, so the config cannot hold it", escape_path(path)))
            .with_path(path)
            .with_hint("make a symbolic link to it, and name that")
    })
}
