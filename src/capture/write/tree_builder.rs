//! Building one directory's tree.
//!
//! A huge directory is split into shards. The hashes of its names decide where, so a change rewrites only one shard,
//! and only one is ever in memory.

use super::writer::{SnapshotWriter, unreadable};
use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::snapshot::{Entry, Extent, Node, Shard, Tree};
use crate::format::{ObjectId, ObjectKind, codec};

/// A shard has at least this many entries, so that an ordinary directory is never split.
const MIN_SHARD_ENTRIES: usize = 512;

/// Beyond those, one name in this many begins a new shard.
const NAMES_PER_BOUNDARY: u64 = 1024;

/// Keeps a shard far below the limit on objects, whatever its entries hold.
const MAX_SHARD_BYTES: usize = 2 << 20;

/// Roughly what an entry takes apart from its name, attributes and links: its status, and an id or two.
const BYTES_PER_ENTRY: usize = 64;

pub(crate) struct TreeBuilder<'a> {
    writer: &'a SnapshotWriter<'a>,
    /// The directory's tree in the previous snapshot, and that tree's shards. They serve as bases for deltas.
    previous: Option<ObjectId>,
    previous_shards: Vec<Shard>,
    /// The shards that are finished.
    shards: Vec<Shard>,
    /// The entries of the shard that is being built, and their estimated size.
    entries: Vec<(Name, Entry)>,
    bytes: usize,
}

impl SnapshotWriter<'_> {
    /// Begins a directory. `previous` is its tree in the previous snapshot, and `shards` are that tree's.
    pub fn tree(&self, previous: Option<ObjectId>, shards: &[Shard]) -> TreeBuilder<'_> {
        let previous_shards = shards.to_vec();
        TreeBuilder { writer: self, previous, previous_shards, shards: Vec::new(), entries: Vec::new(), bytes: 0 }
    }
}

impl TreeBuilder<'_> {
    /// Refuses a name that does not come after all earlier ones, as a reader would.
    pub fn push(&mut self, name: Name, entry: Entry) -> Result<()> {
        if self.entries.last().is_some_and(|(last, _)| *last >= name) {
            return Err(unreadable(format!("the name {name} repeats or is out of order")));
        }
        let is_boundary = self.entries.len() >= MIN_SHARD_ENTRIES
            && ObjectId::of(name.as_bytes()).prefix().is_multiple_of(NAMES_PER_BOUNDARY);
        if is_boundary || self.bytes >= MAX_SHARD_BYTES {
            self.end_shard()?;
        }
        self.bytes += estimated_size(&name, &entry);
        self.entries.push((name, entry));
        Ok(())
    }

    /// Stores what is left, and returns the id of the whole directory's tree.
    pub fn finish(mut self) -> Result<ObjectId> {
        let tree = if self.shards.is_empty() {
            Tree::Leaf(std::mem::take(&mut self.entries))
        } else {
            self.end_shard()?;
            Tree::Split(std::mem::take(&mut self.shards))
        };
        self.put(&tree, self.previous)
    }

    fn end_shard(&mut self) -> Result<()> {
        let Some((first, _)) = self.entries.first() else { return Ok(()) };
        let first = first.clone();
        let tree = Tree::Leaf(std::mem::take(&mut self.entries));
        let leaf = self.put(&tree, self.base_for_shard(&first))?;
        self.shards.push(Shard { first, leaf });
        self.bytes = 0;
        Ok(())
    }

    /// The previous shard in which the name `first` would lie, or the whole previous tree if that was not split.
    fn base_for_shard(&self, first: &Name) -> Option<ObjectId> {
        let at = self.previous_shards.partition_point(|shard| shard.first <= *first).saturating_sub(1);
        match self.previous_shards.get(at) {
            Some(shard) => Some(shard.leaf),
            None => self.previous,
        }
    }

    fn put(&self, tree: &Tree, base: Option<ObjectId>) -> Result<ObjectId> {
        let bytes = codec::encode(tree);
        // The decoder has a limit of its own, which only a very large tree can reach.
        if bytes.len() > MAX_SHARD_BYTES {
            codec::decode::<Tree>(&bytes, "a tree").map_err(unreadable)?;
        }
        self.writer.put(ObjectKind::Tree, &bytes, || base)
    }
}

fn estimated_size(name: &Name, entry: &Entry) -> usize {
    let xattrs: usize = entry.meta.xattrs.iter().map(|xattr| xattr.name.len() + xattr.value.len()).sum();
    let target = if let Node::Symlink(target) = &entry.node { target.len() } else { 0 };
    let link = entry.link.as_ref().map_or(0, |first| first.bytes().len());
    let inline = match entry.content().map(|content| &content.0[..]) {
        Some([Extent::Inline(bytes)]) => bytes.len(),
        _ => 0,
    };
    BYTES_PER_ENTRY + name.as_bytes().len() + xattrs + target + link + inline
}
