//! Walking two trees side by side. Equal entries are passed over, and equal subtrees never read.

use super::trees::Trees;
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};
use crate::format::snapshot::Entry;

/// Whether to look inside a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Descend,
    Skip,
}

/// Is given a path with its old entry and its new one.
pub(crate) type PairVisitor<'a> = dyn FnMut(&RelPath, Option<&Entry>, Option<&Entry>) -> Result<Next> + 'a;

/// Visits `path` and each path beneath it whose entries differ, in path order.
pub(crate) fn compare(
    trees: &Trees,
    path: &RelPath,
    old: Option<&Entry>,
    new: Option<&Entry>,
    visit: &mut PairVisitor<'_>,
) -> Result<()> {
    if old == new || visit(path, old, new)? == Next::Skip {
        return Ok(());
    }
    let old_tree = old.and_then(Entry::tree);
    let new_tree = new.and_then(Entry::tree);
    if old_tree == new_tree {
        return Ok(());
    }
    check_depth(path)?;
    trees.system().check_interrupt()?;
    let in_directory = |error| in_directory(error, path);
    let mut old_children = trees.children(old_tree).map_err(in_directory)?;
    let mut new_children = trees.children(new_tree).map_err(in_directory)?;
    loop {
        let next_old = old_children.peek().map_err(in_directory)?;
        let next_new = new_children.peek().map_err(in_directory)?;
        let name = match (next_old, next_new) {
            (Some(old), Some(new)) => old.min(new).clone(),
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (None, None) => return Ok(()),
        };
        let old = old_children.seek(&name)?;
        let new = new_children.seek(&name)?;
        if old != new {
            compare(trees, &path.join(&name), old.as_ref(), new.as_ref(), visit)?;
        }
    }
}

/// Says which directory could not be read. An error that is about a file of the store keeps that file's path.
fn in_directory(error: Error, path: &RelPath) -> Error {
    let error = error.within(format!("directory {path}"));
    if error.path().is_some() { error } else { error.with_path(path.to_path()) }
}

/// Visits `path`, whose entry is `entry`, and all beneath it, in path order.
pub(crate) fn walk(
    trees: &Trees,
    path: &RelPath,
    entry: &Entry,
    visit: &mut dyn FnMut(&RelPath, &Entry) -> Result<Next>,
) -> Result<()> {
    compare(trees, path, None, Some(entry), &mut |path, _, entry| match entry {
        Some(entry) => visit(path, entry),
        None => Ok(Next::Skip),
    })
}
