//! Building one directory's tree. A huge one is split where its names' hashes say, so that a change
//! rewrites one shard, and only one is ever in memory.

use super::SnapshotWriter;
use super::writer::unreadable;
use crate::base::error::Result;
use crate::base::path::Name;
use crate::format::{ObjectId, ObjectKind, codec};
use crate::snapshot::{Entry, Node, Shard, Tree};

/// A shard has at least this many entries, and ends after one in `SPREAD` of the names beyond.
const MIN_ENTRIES: usize = 512;
const SPREAD: u64 = 1024;

/// Keeps a shard far below the limit on objects, whatever its entries hold.
const MAX_WEIGHT: usize = 2 << 20;

pub(crate) struct TreeBuilder<'a> {
    writer: &'a SnapshotWriter<'a>,
    earlier: Option<ObjectId>,
    earlier_shards: Vec<Shard>,
    entries: Vec<(Name, Entry)>,
    weight: usize,
    shards: Vec<Shard>,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(writer: &'a SnapshotWriter<'a>, earlier: Option<ObjectId>, earlier_shards: Vec<Shard>) -> Self {
        Self { writer, earlier, earlier_shards, entries: Vec::new(), weight: 0, shards: Vec::new() }
    }

    /// Refuses a name that does not come after all earlier ones, as a reader would.
    pub fn push(&mut self, name: Name, entry: Entry) -> Result<()> {
        if self.entries.last().is_some_and(|(last, _)| *last >= name) {
            return Err(unreadable(format!("the name {name} repeats or is out of order")));
        }
        let boundary =
            self.entries.len() >= MIN_ENTRIES && ObjectId::of(name.as_bytes()).prefix().is_multiple_of(SPREAD);
        if boundary || self.weight >= MAX_WEIGHT {
            self.end_shard()?;
        }
        self.weight += weight(&name, &entry);
        self.entries.push((name, entry));
        Ok(())
    }

    fn end_shard(&mut self) -> Result<()> {
        let Some((first, _)) = self.entries.first() else { return Ok(()) };
        let first = first.clone();
        let before = self.earlier_shards.partition_point(|shard| shard.first <= first).saturating_sub(1);
        let predecessor = self.earlier_shards.get(before).map(|shard| shard.leaf).or(self.earlier);
        let tree = Tree::Leaf(std::mem::take(&mut self.entries));
        self.shards.push(Shard { first, leaf: self.put(&tree, predecessor)? });
        self.weight = 0;
        Ok(())
    }

    fn put(&self, tree: &Tree, predecessor: Option<ObjectId>) -> Result<ObjectId> {
        let bytes = codec::encode(tree);
        // The decoder has a limit of its own, which only a very large tree can reach.
        if bytes.len() > MAX_WEIGHT {
            codec::decode::<Tree>(&bytes, "a tree").map_err(unreadable)?;
        }
        self.writer.put(ObjectKind::Tree, &bytes, || predecessor)
    }

    pub fn finish(mut self) -> Result<ObjectId> {
        let tree = if self.shards.is_empty() {
            Tree::Leaf(std::mem::take(&mut self.entries))
        } else {
            self.end_shard()?;
            Tree::Split(std::mem::take(&mut self.shards))
        };
        self.put(&tree, self.earlier)
    }
}

/// Roughly the bytes that an entry takes.
fn weight(name: &Name, entry: &Entry) -> usize {
    let xattrs: usize = entry.meta.xattrs.iter().map(|xattr| xattr.name.len() + xattr.value.len()).sum();
    let target = if let Node::Symlink(target) = &entry.node { target.len() } else { 0 };
    64 + name.as_bytes().len() + xattrs + target + entry.link.as_ref().map_or(0, |first| first.bytes().len())
}
