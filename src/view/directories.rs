//! The directories inside snapshots, and the numbers of their entries.
//!
//! A leaf of a tree gets a run of numbers, one for each entry, when it is first read at some path. Snapshots that have
//! the same leaf at the same path share the run. So memory grows with the different directories that are visited, and
//! neither with their files nor with the snapshots that repeat them.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::cache::Cache;
use super::inode::ENTRY_NUMBERS;
use super::numbering::{Numbering, unknown_inode};
use super::status::Cursor;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath, check_depth};
use crate::format::ObjectId;
use crate::format::snapshot::{Entry, Extent, Node, Tree};
use crate::snapshot::{Trees, entries_of_shard};

/// Room for the decoded trees of about 100,000 files.
const TREE_CACHE: usize = 32 << 20;

/// About what the allocator and a table add to each thing that they hold.
const OVERHEAD: usize = 64;

/// A cursor has the position in a leaf in this many bits, and above them the leaf's position in its directory.
const POSITION_BITS: u32 = 32;

pub(super) struct Directories {
    trees: Arc<Trees>,
    decoded: Cache<ObjectId, Tree>,
    leaves: Numbering<PlacedLeaf>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlacedLeaf {
    directory: RelPath,
    id: ObjectId,
}

/// An entry, with where it lies.
pub(super) struct Located {
    /// 0 for a snapshot's root.
    pub number: u64,
    pub path: RelPath,
    pub entry: Entry,
}

/// The entries of a directory, or of one of its shards.
struct Leaf {
    tree: Arc<Tree>,
    /// How many of the tree's entries belong to the directory.
    count: usize,
    first_number: u64,
}

impl Leaf {
    fn entries(&self) -> &[(Name, Entry)] {
        &entries_in(&self.tree)[..self.count]
    }

    fn locate(&self, directory: &RelPath, position: usize) -> Located {
        let (name, entry) = &self.entries()[position];
        Located { number: self.first_number + position as u64, path: directory.join(name), entry: entry.clone() }
    }
}

impl Directories {
    pub fn new(trees: Arc<Trees>) -> Self {
        Self { trees, decoded: Cache::new(TREE_CACHE, size_in_memory), leaves: Numbering::new(ENTRY_NUMBERS) }
    }

    /// The directory of the entry that has this number, which is known without reading the store.
    pub fn directory_of(&self, number: u64) -> Option<RelPath> {
        Some(self.leaves.find(number).ok()?.0.directory.clone())
    }

    pub fn entry(&self, number: u64) -> Result<Located> {
        let (leaf, position) = self.leaves.find(number)?;
        let tree = self.tree(&leaf.id)?;
        let (name, entry) = entries_in(&tree).get(position).ok_or_else(unknown_inode)?;
        Ok(Located { number, path: leaf.directory.join(name), entry: entry.clone() })
    }

    /// Of a split directory, only the shard that could hold the name is read.
    pub fn child(&self, parent: &Located, name: &Name) -> Result<Option<Located>> {
        let Some(id) = parent.entry.tree() else { return Ok(None) };
        let top = self.tree(&id)?;
        let shard = match &*top {
            Tree::Leaf(_) => 0,
            Tree::Split(shards) => match shards.partition_point(|shard| shard.first <= *name) {
                0 => return Ok(None),
                after => after - 1,
            },
        };
        let leaf = self.leaf(&parent.path, id, &top, shard)?;
        let position = leaf.entries().binary_search_by(|(other, _)| other.cmp(name));
        Ok(position.ok().map(|position| leaf.locate(&parent.path, position)))
    }

    pub fn find(&self, root: Located, path: &RelPath) -> Result<Option<Located>> {
        let mut located = root;
        for name in path.names() {
            let Some(child) = self.child(&located, &name)? else { return Ok(None) };
            located = child;
        }
        Ok(Some(located))
    }

    /// Visits a directory's entries in the order of their names, each with the cursor that follows it.
    pub fn list(
        &self,
        parent: &Located,
        from: Cursor,
        mut visit: impl FnMut(&Name, Located, Cursor) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Some(id) = parent.entry.tree() else { return Ok(()) };
        let top = self.tree(&id)?;
        let shard_count = match &*top {
            Tree::Leaf(_) => 1,
            Tree::Split(shards) => shards.len(),
        };
        let mut start = (from.0 % (1 << POSITION_BITS)) as usize;
        for shard in (from.0 >> POSITION_BITS) as usize..shard_count {
            let leaf = self.leaf(&parent.path, id, &top, shard)?;
            for (position, (name, _)) in leaf.entries().iter().enumerate().skip(start) {
                let next = Cursor((shard as u64) << POSITION_BITS | (position as u64 + 1));
                if visit(name, leaf.locate(&parent.path, position), next)?.is_break() {
                    return Ok(());
                }
            }
            start = 0;
        }
        Ok(())
    }

    /// One shard of the directory whose tree is `top`. A directory that is not split is its own only shard.
    fn leaf(&self, directory: &RelPath, top_id: ObjectId, top: &Arc<Tree>, shard: usize) -> Result<Leaf> {
        check_depth(directory)?;
        let (id, tree, count) = match &**top {
            Tree::Leaf(entries) => (top_id, top.clone(), entries.len()),
            Tree::Split(shards) => {
                let id = shards[shard].leaf;
                let tree = self.tree(&id)?;
                let count = entries_of_shard(shards, shard, &tree)?.len();
                (id, tree, count)
            }
        };
        let placed = PlacedLeaf { directory: directory.clone(), id };
        let first_number = self.leaves.reserve(placed, entries_in(&tree).len())?;
        Ok(Leaf { tree, count, first_number })
    }

    fn tree(&self, id: &ObjectId) -> Result<Arc<Tree>> {
        self.decoded.get(*id, || self.trees.tree(id))
    }
}

fn entries_in(tree: &Tree) -> &[(Name, Entry)] {
    match tree {
        Tree::Leaf(entries) => entries,
        Tree::Split(_) => &[],
    }
}

fn size_in_memory(tree: &Tree) -> usize {
    let held: usize = match tree {
        Tree::Leaf(entries) => entries.iter().map(|(name, entry)| name.as_bytes().len() + size_of_entry(entry)).sum(),
        Tree::Split(shards) => shards.iter().map(|shard| OVERHEAD + shard.first.as_bytes().len()).sum(),
    };
    2 * OVERHEAD + held
}

pub(super) fn size_of_entry(entry: &Entry) -> usize {
    let size_of_extent = |extent: &Extent| match extent {
        Extent::Inline(bytes) => size_of::<Extent>() + bytes.len(),
        Extent::Chunk(..) | Extent::Hole(_) | Extent::List(..) => size_of::<Extent>(),
    };
    let node = match &entry.node {
        Node::File(content, _) => content.0.iter().map(size_of_extent).sum(),
        Node::Symlink(target) => target.len(),
        Node::Gap(reason) => reason.len(),
        Node::Dir(_) | Node::Fifo | Node::CharDevice(_) | Node::BlockDevice(_) => 0,
    };
    let xattrs: usize = entry.meta.xattrs.iter().map(|xattr| OVERHEAD + xattr.name.len() + xattr.value.len()).sum();
    let link = entry.link.as_ref().map_or(0, |path| path.bytes().len());
    OVERHEAD + size_of::<Entry>() + node + xattrs + link
}
