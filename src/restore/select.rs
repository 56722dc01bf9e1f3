//! Which paths a restore of only some paths takes. Those that go together are never parted.

use std::collections::BTreeSet;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::format::snapshot::Entry;
use crate::manifest::{CompiledRules, Membership, PathSet};
use crate::root::{JOURNAL_SUFFIXES, Selection};
use crate::snapshot::{Next, Trees, walk};

/// The paths, each of which has to be in the snapshot, with all that must not be parted from them.
pub(crate) fn select_paths(
    trees: &Trees,
    root: &Entry,
    paths: &[RelPath],
    rule_sets: &[&CompiledRules],
) -> Result<Selection> {
    for path in paths {
        trees.find(root, path)?.ok_or_else(|| not_in_snapshot(path))?;
    }
    select_paths_or_absences(trees, root, paths, rule_sets)
}

/// Puts the snapshot's paths that a glob matches in its place. A path that the snapshot has is never read as a glob.
pub(crate) fn expand_globs(trees: &Trees, root: &Entry, paths: &[RelPath]) -> Result<Vec<RelPath>> {
    let mut expanded = Vec::new();
    for path in paths {
        let before = expanded.len();
        if trees.find(root, path)?.is_none()
            && let Ok(Some(glob)) = PathSet::of_glob(path)
        {
            walk(trees, &RelPath::root(), root, &mut |found, _| {
                let membership = glob.membership(found);
                if membership == Membership::Inside {
                    expanded.push(found.clone());
                }
                Ok(if membership == Membership::OnTheWay { Next::Descend } else { Next::Skip })
            })?;
        }
        if expanded.len() == before {
            expanded.push(path.clone());
        }
    }
    Ok(expanded)
}

/// As [`select_paths`], for paths that need not be in the snapshot.
pub(super) fn select_paths_or_absences(
    trees: &Trees,
    root: &Entry,
    paths: &[RelPath],
    rule_sets: &[&CompiledRules],
) -> Result<Selection> {
    let mut selected = paths.to_vec();
    for path in paths {
        let Some(entry) = trees.find(root, path)? else { continue };
        selected.extend(rule_sets.iter().flat_map(|compiled| compiled.companions(path)));
        if entry.content().is_none() {
            continue;
        }
        // A database that was imported, or was corrupt, has its journals beside it in the snapshot.
        for suffix in JOURNAL_SUFFIXES {
            let journal = path.with_suffix(suffix)?;
            if trees.find(root, &journal)?.is_some() {
                selected.push(journal);
            }
        }
    }
    Ok(Selection::beneath(selected))
}

/// Those of a safety snapshot's paths that `paths` select. It speaks for absent ones too, and for no others.
pub(super) fn select_saved_paths(
    mut saved: BTreeSet<RelPath>,
    paths: &[RelPath],
    rule_sets: &[&CompiledRules],
) -> Result<Selection> {
    let mut selected = paths.to_vec();
    for path in paths {
        // What lies beneath a path sorts directly after it.
        if !saved.range(path..).next().is_some_and(|next| next.starts_with(path)) {
            return Err(not_in_snapshot(path));
        }
        selected.extend(rule_sets.iter().flat_map(|compiled| compiled.companions(path)));
        selected.extend(JOURNAL_SUFFIXES.iter().filter_map(|suffix| path.with_suffix(suffix).ok()));
    }
    let selected = Selection::beneath(selected);
    saved.retain(|path| selected.covers(path));
    Ok(Selection::Exactly(saved))
}

fn not_in_snapshot(path: &RelPath) -> Error {
    Error::new(ErrorKind::NotFound, format!("{path} is not in this snapshot"))
        .with_path(path.to_path())
        .with_remedy(Remedy::SeeContentsAndHistory)
}
