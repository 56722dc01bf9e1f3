//! Which names of a snapshot are one file. A tree does not count them, so the whole snapshot is walked, but only once
//! such a name is looked at.
//!
//! Names are one file only if their entries are equal in all. So no store can make a name show another file's bytes.

use std::collections::HashMap;

use crate::base::error::Result;
use crate::base::path::{MAX_DEPTH, RelPath};
use crate::format::snapshot::Entry;
use crate::format::{ObjectId, codec};
use crate::snapshot::Trees;
use crate::store::unless_damaged;

/// About what a group takes in its table, beside its path.
const GROUP_SIZE: usize = 160;

#[derive(Default)]
pub(super) struct HardLinks {
    /// By the hash of the entry.
    groups: HashMap<ObjectId, Group>,
}

pub(super) struct Group {
    /// The name whose inode all of them have.
    pub first: RelPath,
    pub names: u32,
}

pub(super) fn is_linked(entry: &Entry) -> bool {
    entry.link.is_some() && !entry.is_dir()
}

fn hash_of(entry: &Entry) -> ObjectId {
    ObjectId::of(&codec::encode(entry))
}

impl HardLinks {
    /// Names in a damaged directory are not counted, as they cannot be reached either.
    pub fn find(trees: &Trees, root: &Entry) -> Result<Self> {
        let mut links = Self::default();
        let mut pending = vec![(RelPath::root(), root.tree())];
        while let Some((directory, tree)) = pending.pop() {
            trees.system().check_interrupt()?;
            let Some(children) = unless_damaged(trees.children(tree))? else { continue };
            for child in children {
                let Some((name, entry)) = unless_damaged(child)? else { continue };
                if is_linked(&entry) {
                    links.add(directory.join(&name), &entry);
                } else if entry.is_dir() && directory.depth() < MAX_DEPTH {
                    pending.push((directory.join(&name), entry.tree()));
                }
            }
        }
        Ok(links)
    }

    fn add(&mut self, path: RelPath, entry: &Entry) {
        let group = self.groups.entry(hash_of(entry)).or_insert(Group { first: path, names: 0 });
        group.names = group.names.saturating_add(1);
    }

    pub fn group_of(&self, entry: &Entry) -> Option<&Group> {
        self.groups.get(&hash_of(entry))
    }

    pub fn size_in_memory(&self) -> usize {
        GROUP_SIZE + self.groups.values().map(|group| GROUP_SIZE + group.first.bytes().len()).sum::<usize>()
    }
}
