//! Comparing a snapshot with the live root, or with another snapshot.

use std::path::{Path, PathBuf};

use super::choose::{Chosen, choose};
use super::live::look;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::browse::{self, Side};
use crate::config::{Context, Sources, Stores};
use crate::report::{Change, ChangeKind, Diff, SnapshotInfo};
use crate::root::is_in_git;
use crate::snapshot::{Selector, SourceRef};

/// What is compared.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The older side. By default it is the latest snapshot.
    pub from: Selector,
    /// The newer side. By default it is the live root.
    pub to: Option<Selector>,
    /// Compare only this path and what lies beneath it. It is relative to the root, or absolute inside it.
    pub path: Option<PathBuf>,
    /// Give the lines that differ in text files.
    pub patch: bool,
}

type OnChange<'a> = &'a mut dyn FnMut(Change) -> Result<()>;

/// Hands each change to `visit`, and returns the two sides with no changes.
pub(crate) fn diff(context: &Context, source: &SourceRef, options: &DiffOptions, visit: OnChange<'_>) -> Result<Diff> {
    let sources = Sources::new(context);
    let store = Stores::new(context).main()?;
    let Chosen { trees, snapshot: from } = choose(context, &store, source, &options.from)?;
    let path = sources.relative_path(&source.name, options.path.as_deref().unwrap_or(Path::new("")))?;
    let old = Side::stored(&trees, &from.record)?;
    let mut sides = Diff { from: SnapshotInfo::of(&from), to: None, changes: Vec::new(), is_complete: true };

    let Some(selector) = &options.to else {
        if !sources.contains(&source.name) {
            return Err(sources
                .not_found(&source.name)
                .with_hint("without a live root, name two snapshots to compare"));
        }
        sides.is_complete = look(context, &trees, &sources.get(&source.name)?, &path, |live| {
            check_either_has(&old, live, &path, &sides)?;
            compare(context, &old, live, &path, options, visit)
        })?;
        return Ok(sides);
    };
    // Naming the host that was settled on keeps the user from being told about it twice. A safety snapshot is this
    // host's, though, whichever host the other side is from.
    let mut second_source = source.clone();
    if !from.listing.version.is_safety() && !selector.is_safety() {
        second_source.host = Some(from.source.host.clone());
    }
    let to = choose(context, &store, &second_source, selector)?.snapshot;
    let new = Side::stored(&trees, &to.record)?;
    sides.to = Some(SnapshotInfo::of(&to));
    check_either_has(&old, &new, &path, &sides)?;
    sides.is_complete = compare(context, &old, &new, &path, options, visit)?;
    Ok(sides)
}

/// A mistyped path must not read as "no changes".
fn check_either_has(old: &Side<'_>, new: &Side<'_>, path: &RelPath, sides: &Diff) -> Result<()> {
    if old.find(path)?.is_some() || new.find(path)?.is_some() {
        return Ok(());
    }
    let to = sides.to.as_ref().map_or("the live root".to_owned(), SnapshotInfo::version_text);
    Err(Error::new(ErrorKind::NotFound, format!("{path} is in neither {} nor {to}", sides.from.version_text()))
        .with_path(path.to_path())
        .with_remedy(Remedy::SeeHistory))
}

/// Returns whether every path could be read on both sides.
fn compare(
    context: &Context,
    old: &Side<'_>,
    new: &Side<'_>,
    path: &RelPath,
    options: &DiffOptions,
    visit: OnChange<'_>,
) -> Result<bool> {
    // In a project, git's own files would drown the changes that matter.
    let hides_git = context.is_about_checkpoints() && !is_in_git(path);
    let mut all_were_read = true;
    browse::diff(old, new, path, &mut |difference| {
        if hides_git && difference.path.parent().is_some_and(|parent| is_in_git(&parent)) {
            return Ok(());
        }
        let patch = if options.patch { browse::patch(old, new, &difference)? } else { None };
        let change = Change::new(difference, patch);
        all_were_read &= change.change != ChangeKind::Unreadable;
        visit(change)
    })?;
    Ok(all_were_read)
}
