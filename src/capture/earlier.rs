//! Looking up many paths in the previous snapshot, with each of its trees read once.

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::snapshot::{Children, Entry, Trees};
use crate::store::unless_damaged;

pub(super) struct Earlier<'a> {
    trees: &'a Trees,
    /// The directories on the way to the last path, outermost first. A damaged tree only means that its files
    /// are read again, so it is `None`.
    open: Vec<(RelPath, Option<Children<'a>>)>,
}

impl<'a> Earlier<'a> {
    pub fn new(trees: &'a Trees, root: Option<&Entry>) -> Result<Self> {
        let children = unless_damaged(trees.children(root.and_then(Entry::tree)))?;
        Ok(Self { trees, open: vec![(RelPath::root(), children)] })
    }

    /// Paths have to come in the order of a walk.
    pub fn entry(&mut self, path: &RelPath) -> Result<Option<Entry>> {
        while self.open.pop_if(|(dir, _)| !path.starts_with(dir)).is_some() {}
        let mut names = path.names().skip(self.open.len() - 1).peekable();
        while let (Some(name), Some((dir, Some(children)))) = (names.next(), self.open.last_mut()) {
            let entry = unless_damaged(children.seek(&name))?.flatten();
            if names.peek().is_none() {
                return Ok(entry);
            }
            let inner = dir.join(&name);
            self.open.push((inner, unless_damaged(self.trees.children(entry.as_ref().and_then(Entry::tree)))?));
        }
        Ok(None)
    }
}
