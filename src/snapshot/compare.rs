//! Walking two trees side by side. Equal entries are passed over, and equal subtrees never read.

use super::{Entry, Trees};
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};

/// Whether to look inside a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Descend,
    Skip,
}

pub(crate) type Visitor<'a> = dyn FnMut(&RelPath, Option<&Entry>, Option<&Entry>) -> Result<Next> + 'a;

/// Visits `path` and each path beneath it whose entries differ, in path order.
pub(crate) fn compare(
    trees: &Trees,
    path: &RelPath,
    old: Option<&Entry>,
    new: Option<&Entry>,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    if old == new || visit(path, old, new)? == Next::Skip {
        return Ok(());
    }
    let (old, new) = (old.and_then(Entry::tree), new.and_then(Entry::tree));
    if old == new {
        return Ok(());
    }
    check_depth(path)?;
    trees.system().check_interrupt()?;
    let placed = |error: Error| error.within(format!("directory {path}"));
    let (mut old, mut new) = (trees.children(old).map_err(placed)?, trees.children(new).map_err(placed)?);
    loop {
        let heads = [old.peek().map_err(placed)?, new.peek().map_err(placed)?];
        let Some(name) = heads.into_iter().flatten().min().cloned() else { return Ok(()) };
        let (before, after) = (old.seek(&name)?, new.seek(&name)?);
        if before != after {
            compare(trees, &path.join(&name), before.as_ref(), after.as_ref(), visit)?;
        }
    }
}

/// Visits `path`, whose entry is `entry`, and all beneath it, in path order.
pub(crate) fn walk(
    trees: &Trees,
    path: &RelPath,
    entry: &Entry,
    visit: &mut dyn FnMut(&RelPath, &Entry) -> Result<Next>,
) -> Result<()> {
    compare(trees, path, None, Some(entry), &mut |path, _, entry| {
        entry.map_or(Ok(Next::Skip), |entry| visit(path, entry))
    })
}
