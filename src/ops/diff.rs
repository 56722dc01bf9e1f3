//! Comparing a snapshot with the live root, or with another snapshot.

use std::path::{Path, PathBuf};

use super::choose::{Chosen, choose};
use super::live::look;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::browse::{self, Difference, Side};
use crate::config::{Context, Source, Sources, Stores};
use crate::format::Label;
use crate::report::{Change, ChangeKind, Diff, SnapshotInfo};
use crate::root::is_in_git;
use crate::snapshot::{Selector, Snapshot, SourceRef, Trees, in_other_root, in_snapshot, other_roots_path};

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
    let mut sides = Diff { from: SnapshotInfo::of(&from), to: None, changes: Vec::new(), is_complete: true };

    let Some(selector) = &options.to else {
        if !sources.contains(&source.name) {
            return Err(sources
                .not_found(&source.name)
                .with_hint("without a live root, name two snapshots to compare"));
        }
        sides.is_complete =
            compare_with_live(context, &trees, &from, &sources.get(&source.name)?, &path, options, visit)?;
        return Ok(sides);
    };
    // Naming the host that was settled on keeps the user from being told about it twice. A safety snapshot is this
    // host's, though, whichever host the other side is from.
    let mut second_source = source.clone();
    if !from.listing.version.is_safety() && !selector.is_safety() {
        second_source.host = Some(from.source.host.clone());
    }
    let to = choose(context, &store, &second_source, selector)?.snapshot;
    let old = Side::stored(&trees, &from.record)?;
    let new = Side::stored(&trees, &to.record)?;
    sides.to = Some(SnapshotInfo::of(&to));
    check_either_has(&old, &new, &path, &from, &to.listing.version_text())?;
    sides.is_complete = compare(context, (&old, &new), None, &path, options, visit)?;
    Ok(sides)
}

/// Compares root by root. Returns whether every path could be read on both sides.
fn compare_with_live(
    context: &Context,
    trees: &Trees,
    from: &Snapshot,
    source: &Source,
    path: &RelPath,
    options: &DiffOptions,
    visit: OnChange<'_>,
) -> Result<bool> {
    let mut stored = trees.other_roots(from)?;
    let in_others = !stored.is_empty() && path.starts_with(&other_roots_path());
    let mut all_were_read = true;
    let mut was_compared = false;
    for root in source.each_root() {
        let name = root.root_name.as_ref();
        let (snapshot, inside) = match name {
            None if in_others => continue,
            None => (from.clone(), path.clone()),
            Some(name) => {
                let whole = if path.depth() <= usize::from(in_others) { Some(RelPath::root()) } else { None };
                // A restore would not touch a root that the snapshot lacks, so that is no difference.
                let Some(pair) = stored.remove(name).zip(in_other_root(name, path).or(whole)) else { continue };
                pair
            }
        };
        was_compared = true;
        let old = Side::of_root(trees, &snapshot.record, name)?;
        if name.is_some() && !root.root.exists() {
            all_were_read &=
                compare(context, (&old, &Side::gone(trees, &snapshot.record)?), name, &inside, options, visit)?;
            continue;
        }
        all_were_read &= look(context, trees, root, &inside, |live| {
            check_either_has(&old, live, &inside, from, "the live root")?;
            // The directory around single files is no part of the source.
            let around = in_snapshot(name, &RelPath::root());
            let mut visit_own =
                |change: Change| if root.files.is_empty() || change.path != around { visit(change) } else { Ok(()) };
            compare(context, (&old, live), name, &inside, options, &mut visit_own)
        })?;
    }
    if !was_compared {
        return Err(in_neither(path, from, "the live root"));
    }
    Ok(all_were_read)
}

/// A mistyped path must not read as "no changes".
fn check_either_has(old: &Side<'_>, new: &Side<'_>, path: &RelPath, from: &Snapshot, to: &str) -> Result<()> {
    if old.find(path)?.is_some() || new.find(path)?.is_some() {
        return Ok(());
    }
    Err(in_neither(path, from, to))
}

fn in_neither(path: &RelPath, from: &Snapshot, to: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("{path} is in neither {} nor {to}", from.listing.version_text()))
        .with_path(path.to_path())
        .with_remedy(Remedy::SeeHistory)
}

/// Returns whether every path could be read on both sides.
pub(super) fn compare(
    context: &Context,
    (old, new): (&Side<'_>, &Side<'_>),
    root_name: Option<&Label>,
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
        let change = Change::new(Difference { path: &in_snapshot(root_name, difference.path), ..difference }, patch);
        all_were_read &= change.change != ChangeKind::Unreadable;
        visit(change)
    })?;
    Ok(all_were_read)
}
