//! Changing `config.toml`. The user's comments, order and line ends stay, and two edits never lose each other.

use std::path::Path;
use std::time::Duration;

use toml_edit::{DocumentMut, Item, RawString, Table, TableLike};

use super::Machine;
use super::config::{self, Config};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::manifest::BOM;
use crate::manifest::parse_toml;
use crate::os::Lock;

impl Machine {
    /// Applies `edit` to the file as it is now, which is also given parsed.
    pub fn edit_config(&mut self, edit: impl FnOnce(&Config, &mut DocumentMut) -> Result<()>) -> Result<()> {
        let (disk, path) = (&self.system.disk, self.places.config_file());
        let dir = disk.make_dirs(&self.places.config, 0o700).at("make", &self.places.config)?;
        while !dir.as_file().try_lock(Lock::Exclusive).unwrap_or(true) {
            self.system.check_interrupt()?;
            self.system.clock.sleep(Duration::from_millis(5));
        }
        let bytes = config::read(disk, &path)?;
        let current = parse_toml(&bytes, &path)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mark, body) = text.strip_prefix(BOM).map_or(("", &*text), |body| (BOM, body));
        let invalid = |cause| Error::new(ErrorKind::Invalid, format!("{}: {cause}", escape_path(&path)));
        let mut document: DocumentMut = body.replace("\r\n", "\n").parse().map_err(invalid)?;
        // With nothing else in the file, comments would be taken for its end and come after what we add.
        let heading = if document.is_empty() { document.to_string() } else { String::new() };
        if !heading.is_empty() {
            document = DocumentMut::new();
        }
        edit(&current, &mut document)?;
        let edited =
            format!("{mark}{}{}{document}", heading.trim_end(), if heading.trim().is_empty() { "" } else { "\n\n" });
        let edited = edited.trim_end().to_owned() + "\n";
        let edited = if body.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited };
        self.config = parse_toml(edited.as_bytes(), &path)?;
        // A config that is a link, into a repository of dotfiles say, stays one.
        let target = std::fs::canonicalize(&path).unwrap_or(path);
        disk.save(&target, edited.as_bytes()).at("write", &target)
    }
}

/// The table that holds all sources, or all remotes.
pub(crate) fn section<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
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
pub(crate) fn remove_from(document: &mut DocumentMut, section_name: &str, name: &str) -> Result<bool> {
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
pub(crate) fn path_text(path: &Path) -> Result<&str> {
    super::check_lasting(path)?;
    path.to_str().ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("{} is not valid UTF-8, so the config cannot hold it", escape_path(path)))
            .with_hint("make a symbolic link to it, and name that")
    })
}
