//! The previous snapshot: finding its entries, and using one again for a file that has not changed.
//!
//! The previous snapshot only saves work. Where it is damaged or its objects are gone, the files are read again.

use tracing::debug;

use super::outcome::PathOutcome;
use super::request::Capture;
use super::round::Round;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::format::ObjectId;
use crate::format::snapshot::{Entry, Shard};
use crate::os::Stat;
use crate::snapshot::{Children, Trees};
use crate::store::unless_damaged;

/// One directory of the previous snapshot, which is read from its first name to its last.
pub(super) struct PreviousDirectory<'a> {
    /// `None` if its tree is damaged.
    children: Option<Children<'a>>,
}

impl<'a> PreviousDirectory<'a> {
    /// `tree` is `None` if the previous snapshot has no directory at `path`.
    pub fn open(trees: &'a Trees, path: &RelPath, tree: Option<ObjectId>) -> Result<Self> {
        let children = unless_damaged(trees.children(tree))?;
        if children.is_none() {
            debug!(%path, "reading all beneath it: its tree in the previous snapshot is damaged");
        }
        Ok(Self { children })
    }

    pub fn shards(&self) -> &[Shard] {
        match &self.children {
            Some(children) => children.shards(),
            None => &[],
        }
    }

    /// Names have to be asked for in ascending order.
    pub fn entry(&mut self, name: &Name) -> Result<Option<Entry>> {
        let Some(children) = &mut self.children else { return Ok(None) };
        Ok(unless_damaged(children.seek(name))?.flatten())
    }
}

/// Looks up scattered paths in the previous snapshot. A tree is read once, and only if a path leads through it.
pub(super) struct PreviousSnapshot<'a> {
    trees: &'a Trees,
    root: Option<ObjectId>,
    /// The ancestors of the last path that was looked up, starting with the root.
    open: Vec<(RelPath, PreviousDirectory<'a>)>,
}

impl<'a> PreviousSnapshot<'a> {
    pub fn of(capture: &Capture<'a>) -> Self {
        Self { trees: capture.writer.trees, root: capture.previous.and_then(Entry::tree), open: Vec::new() }
    }

    /// Paths have to be asked for in the order of a walk.
    pub fn entry(&mut self, path: &RelPath) -> Result<Option<Entry>> {
        if self.open.is_empty() {
            self.enter(RelPath::root(), self.root)?;
        }
        while self.open.last().is_some_and(|(ancestor, _)| !path.starts_with(ancestor)) {
            self.open.pop();
        }
        let mut names = path.names().skip(self.open.len() - 1).peekable();
        while let Some(name) = names.next()
            && let Some((parent, directory)) = self.open.last_mut()
        {
            let entry = directory.entry(&name)?;
            if names.peek().is_none() {
                return Ok(entry);
            }
            let ancestor = parent.join(&name);
            self.enter(ancestor, entry.as_ref().and_then(Entry::tree))?;
        }
        Ok(None)
    }

    fn enter(&mut self, path: RelPath, tree: Option<ObjectId>) -> Result<()> {
        let directory = PreviousDirectory::open(self.trees, &path, tree)?;
        self.open.push((path, directory));
        Ok(())
    }
}

/// What reading a file found. The stat cache binds this to the file's status, so a hit proves that the file still holds
/// what this very entry says.
pub(super) fn findings(entry: &Entry) -> impl serde::Serialize + '_ {
    (&entry.node, &entry.meta.xattrs)
}

/// The outcome for a file that still holds what its `previous` entry says. `None` if it has to be read all the same,
/// because the store has lost some of its objects.
pub(super) fn reuse(round: &Round<'_>, path: &RelPath, stat: &Stat, previous: &Entry) -> Result<Option<PathOutcome>> {
    let Some(content) = previous.content() else { return Ok(None) };
    if !round.trusts_previous && !round.capture.writer.can_reuse(content)? {
        debug!(%path, "reading: it is unchanged, but the store no longer has all of it");
        return Ok(None);
    }
    round.system.progress.advance(stat.size);
    Ok(Some(PathOutcome::stored(stat, Ok(previous.meta.xattrs.clone()), previous.node.clone())))
}
