//! The tree beside a file or a folder. It is open along the path that is looked at.

use std::num::NonZeroUsize;
use std::path::Path;

use maud::{Markup, html};
use snapkeep::options::EntriesOptions;
use snapkeep::report::{EntryInfo, EntryType};
use snapkeep::{OpenSnapshot, Result};

use crate::cli::web::link::Link;
use crate::cli::web::parts::{icon, name_in, number};

/// Of a larger folder, only so many entries around the open one are shown.
const NEIGHBOURS: usize = 24;

/// What a folder has directly in it, the folders first.
pub(super) fn entries_in(snapshot: &OpenSnapshot, dir: &Path) -> Result<Vec<EntryInfo>> {
    let mut options = EntriesOptions::default();
    options.path = Some(dir.to_owned());
    options.depth = Some(NonZeroUsize::MIN);
    let mut entries = snapshot.entries(&options)?;
    entries.sort_by_key(|entry| entry.entry_type != EntryType::Directory);
    Ok(entries)
}

/// `link` leads to the snapshot's files. `path` is in the snapshot.
pub(super) fn tree(snapshot: &OpenSnapshot, dir: &Path, path: &Path, link: &Link) -> Result<Markup> {
    let entries = entries_in(snapshot, dir)?;
    let open = entries.iter().position(|entry| path.starts_with(entry.path.to_path()));
    let start = open.unwrap_or(0).saturating_sub(NEIGHBOURS / 2).min(entries.len().saturating_sub(NEIGHBOURS));
    let end = entries.len().min(start + NEIGHBOURS);
    let more = |hidden: usize| {
        html! {
            @if hidden > 0 { li { a.muted href=(link.clone().with("path", dir)) { (number(hidden)) " more…" } } }
        }
    };
    Ok(html! {
        ul {
            (more(start))
            @for (at, entry) in (start..).zip(&entries[start..end]) {
                @let here = entry.path.to_path();
                li {
                    a class=(icon(entry.entry_type)) href=(link.clone().with("path", &*here))
                        aria-current=[(here == path).then_some("page")] { (name_in(&here)) }
                    @if open == Some(at) && here != path { (tree(snapshot, &here, path, link)?) }
                }
            }
            (more(entries.len() - end))
        }
    })
}
