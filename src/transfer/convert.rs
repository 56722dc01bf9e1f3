//! Making a snapshot fit a store of format 1: the files in its trees become chunks, and its fields are dropped.
//!
//! The same snapshot always gives the same objects. They are kept in the reader's memory until they have been copied.

use std::collections::HashMap;

use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};
use crate::format::snapshot::{Content, Entry, Extent, Node, Tree};
use crate::format::store::Listing;
use crate::format::{Fields, HistoryId, ObjectId, codec};
use crate::snapshot::{Snapshot, Trees};

pub(super) struct Converter<'a> {
    trees: &'a Trees,
    /// The new id of each tree.
    converted: HashMap<ObjectId, ObjectId>,
    /// The size of the objects that have been made.
    pub made_bytes: usize,
}

impl<'a> Converter<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        Self { trees, converted: HashMap::new(), made_bytes: 0 }
    }

    /// The listing that a store of format 1 gets. Its record can then be read from the trees.
    pub fn convert(&mut self, source: &HistoryId, listing: &Listing) -> Result<Listing> {
        let mut id = listing.id;
        if listing.needs_format_2() {
            let mut record = Snapshot::load(self.trees, source, listing)?.record;
            self.convert_entry(&RelPath::root(), &mut record.root)?;
            id = self.remember(&codec::encode(&record));
        }
        Ok(Listing { id, fields: Fields::default(), ..listing.clone() })
    }

    fn convert_entry(&mut self, path: &RelPath, entry: &mut Entry) -> Result<()> {
        match &mut entry.node {
            Node::Dir(tree) => *tree = self.convert_tree(path, *tree, false)?,
            Node::File(Content(extents), _) => {
                for extent in extents {
                    if let Extent::Inline(bytes) = extent {
                        *extent = Extent::Chunk(self.remember(bytes), bytes.len() as u64);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn convert_tree(&mut self, path: &RelPath, id: ObjectId, is_shard: bool) -> Result<ObjectId> {
        if let Some(converted) = self.converted.get(&id) {
            return Ok(*converted);
        }
        check_depth(path)?;
        self.trees.system().check_interrupt()?;
        let mut tree = self.trees.tree(&id)?;
        match &mut tree {
            Tree::Leaf(entries) => {
                for (name, entry) in entries {
                    self.convert_entry(&path.join(name), entry)?;
                }
            }
            Tree::Split(_) if is_shard => return Err(Error::damaged(format!("tree {id:?} is split twice over"))),
            Tree::Split(shards) => {
                for shard in shards {
                    shard.leaf = self.convert_tree(path, shard.leaf, true)?;
                }
            }
        }
        let bytes = codec::encode(&tree);
        let converted = if ObjectId::of(&bytes) == id { id } else { self.remember(&bytes) };
        self.converted.insert(id, converted);
        Ok(converted)
    }

    fn remember(&mut self, bytes: &[u8]) -> ObjectId {
        let id = ObjectId::of(bytes);
        self.trees.reader().remember(id, bytes);
        self.made_bytes += bytes.len();
        id
    }
}
