//! Reading the entries and files of one snapshot.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::choose::Chosen;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::browse::Side;
use crate::config::{Context, Sources};
use crate::format::snapshot::{Content, Entry};
use crate::manifest::MAX_TEXT;
use crate::report::{EntryInfo, FileText};
use crate::snapshot::{Next, walk};

/// Which entries of a snapshot are listed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EntriesOptions {
    /// Only this file, or what lies beneath this directory. It is relative to the root, or absolute inside it.
    pub path: Option<PathBuf>,
    /// Go no more than this many levels down.
    pub depth: Option<NonZeroUsize>,
}

/// The entry at a path as the user typed it.
pub(crate) fn find_entry(context: &Context, chosen: &Chosen, typed: &Path) -> Result<(RelPath, Entry)> {
    let Chosen { trees, snapshot } = chosen;
    let path = Sources::new(context).relative_path(&snapshot.source.name, typed)?;
    let entry = Side::stored(trees, &snapshot.record)?.get(&path)?;
    Ok((path, entry))
}

/// Visits entries in path order.
pub(crate) fn each_entry(
    context: &Context,
    chosen: &Chosen,
    options: &EntriesOptions,
    visit: &mut dyn FnMut(EntryInfo) -> Result<()>,
) -> Result<()> {
    let (top, top_entry) = find_entry(context, chosen, options.path.as_deref().unwrap_or(Path::new("")))?;
    let deepest = options.depth.map_or(usize::MAX, |depth| top.depth().saturating_add(depth.get()));
    walk(&chosen.trees, &top, &top_entry, &mut |path, entry| {
        if *path != top || !entry.is_dir() {
            visit(EntryInfo::new(path, entry))?;
        }
        Ok(if path.depth() < deepest { Next::Descend } else { Next::Skip })
    })
}

/// A regular file of the snapshot.
pub(crate) fn find_file(context: &Context, chosen: &Chosen, typed: &Path) -> Result<(EntryInfo, Content)> {
    let (path, entry) = find_entry(context, chosen, typed)?;
    let info = EntryInfo::new(&path, &entry);
    if let Some(content) = entry.content() {
        return Ok((info, content.clone()));
    }
    let what = match &info.target {
        Some(target) => format!("symbolic link to {target}"),
        None => info.entry_type.to_string().replace('_', " "),
    };
    Err(Error::new(ErrorKind::Refused, format!("{path} is a {what}, not a regular file"))
        .with_path(path.to_path())
        .with_remedy(Remedy::SeeContents))
}

pub(crate) fn read_text(chosen: &Chosen, entry: &EntryInfo, content: &Content) -> Result<FileText> {
    let bytes = chosen.trees.read(content, MAX_TEXT).map_err(|error| match error.kind() {
        ErrorKind::Limit => error.with_remedy(Remedy::ReadBytes),
        _ => error,
    })?;
    match String::from_utf8(bytes) {
        Ok(content) => Ok(FileText { entry: entry.clone(), content }),
        Err(_) => Err(Error::new(ErrorKind::Invalid, "it is not UTF-8 text").with_remedy(Remedy::ReadBytes)),
    }
}
