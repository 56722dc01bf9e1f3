//! Reading records, trees and content. The store is untrusted: names are valid, sorted and unique, and
//! lengths add up, or nothing is handed out. The writer makes the same checks before it stores anything.

use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::text::binary_size;
use crate::format::snapshot::{Content, Entry, Extent, Record, Shard, Tree, check_list_depth};
use crate::format::{ObjectId, codec};
use crate::os::System;
use crate::store::{Reader, Store};

/// A hole is streamed in pieces of this size, so that a huge one takes no memory.
static ZEROS: [u8; 64 << 10] = [0; _];

/// Release 0.1 stored a name twice if its directory listed it twice. The first entry that is no gap counts.
fn without_repeats(entries: Vec<(Name, Entry)>) -> Vec<(Name, Entry)> {
    let mut unique: Vec<(Name, Entry)> = Vec::with_capacity(entries.len());
    for (name, entry) in entries {
        match unique.last_mut() {
            Some((last_name, last_entry)) if *last_name == name => {
                if last_entry.is_gap() {
                    *last_entry = entry;
                }
            }
            _ => unique.push((name, entry)),
        }
    }
    unique
}

/// The trees and lists of a store, and those that its reader only remembers.
pub(crate) struct Trees {
    reader: Arc<Reader>,
}

fn malformed(id: &ObjectId, how: &str) -> Error {
    Error::damaged(format!("tree {id:?} is malformed: {how}"))
}

fn misfit(shard: &Shard) -> Error {
    malformed(&shard.leaf, "it does not fit the directory that it is part of")
}

/// The entries in the tree of one shard, which have to begin with its first name and lie before the next shard's.
pub(crate) fn entries_of_shard<'a>(shards: &[Shard], at: usize, tree: &'a Tree) -> Result<&'a [(Name, Entry)]> {
    let shard = &shards[at];
    let Tree::Leaf(entries) = tree else { return Err(misfit(shard)) };
    let mut entries = entries.as_slice();
    if let Some(next) = shards.get(at + 1) {
        // A name that release 0.1 stored twice may end one shard and begin the next. The later one counts.
        if let Some(((name, _), earlier)) = entries.split_last()
            && *name == next.first
        {
            entries = earlier;
        }
        if entries.last().is_some_and(|(name, _)| *name > next.first) {
            return Err(misfit(shard));
        }
    }
    if entries.first().is_some_and(|(name, _)| *name == shard.first) { Ok(entries) } else { Err(misfit(shard)) }
}

impl Trees {
    pub fn new(reader: Arc<Reader>) -> Self {
        Self { reader }
    }

    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self::new(Reader::open(store)?.into()))
    }

    pub fn store(&self) -> &Store {
        self.reader.store()
    }

    pub fn system(&self) -> &System {
        self.store().system()
    }

    pub fn reader(&self) -> &Arc<Reader> {
        &self.reader
    }

    pub(super) fn get(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.reader.get(id)
    }

    pub fn record(&self, id: &ObjectId) -> Result<Record> {
        Record::decode(&self.get(id)?)
    }

    pub fn tree(&self, id: &ObjectId) -> Result<Tree> {
        let tree: Tree = codec::decode(&self.get(id)?, "a tree")?;
        if tree.is_in_order() {
            return Ok(tree);
        }
        let tree = match tree {
            Tree::Leaf(entries) => Tree::Leaf(without_repeats(entries)),
            split => split,
        };
        if tree.is_in_order() { Ok(tree) } else { Err(malformed(id, "its names are out of order")) }
    }

    /// The entries of one shard.
    pub fn leaf(&self, shards: &[Shard], at: usize) -> Result<Vec<(Name, Entry)>> {
        let tree = self.tree(&shards[at].leaf)?;
        let count = entries_of_shard(shards, at, &tree)?.len();
        let Tree::Leaf(mut entries) = tree else { return Err(misfit(&shards[at])) };
        entries.truncate(count);
        Ok(entries)
    }

    /// A directory's entries in the order of their names, with one shard in memory at a time.
    pub fn children(&self, id: Option<ObjectId>) -> Result<Children<'_>> {
        let mut children = Children { trees: self, entries: Vec::new().into_iter(), shards: Vec::new(), next_shard: 0 };
        if let Some(id) = id {
            match self.tree(&id)? {
                Tree::Leaf(entries) => children.entries = entries.into_iter(),
                Tree::Split(shards) => children.shards = shards,
            }
        }
        Ok(children)
    }

    /// The entry at `path` beneath `root`, if there is one.
    pub fn find(&self, root: &Entry, path: &RelPath) -> Result<Option<Entry>> {
        let mut entry = root.clone();
        for name in path.names() {
            let Some(dir) = entry.tree() else { return Ok(None) };
            let Some(child) = self.child(&dir, &name)? else { return Ok(None) };
            entry = child;
        }
        Ok(Some(entry))
    }

    /// One entry of a directory. Of a split directory, only the shard that could hold it is read.
    fn child(&self, dir: &ObjectId, name: &Name) -> Result<Option<Entry>> {
        let mut entries = match self.tree(dir)? {
            Tree::Leaf(entries) => entries,
            Tree::Split(shards) => match shards.partition_point(|shard| shard.first <= *name) {
                0 => return Ok(None),
                after => self.leaf(&shards, after - 1)?,
            },
        };
        match entries.binary_search_by(|(other, _)| other.cmp(name)) {
            Ok(at) => Ok(Some(entries.swap_remove(at).1)),
            Err(_) => Ok(None),
        }
    }

    /// The extents in a list that stands for `size` bytes.
    pub fn list(&self, id: &ObjectId, size: u64) -> Result<Content> {
        let list: Content = codec::decode(&self.get(id)?, "a chunk list")?;
        if !list.is_list_of(size) {
            return Err(Error::damaged(format!("chunk list {id:?} does not have the length that its file says")));
        }
        Ok(list)
    }

    /// Visits every extent with its offset in the file, in order. A list comes before what it holds.
    pub fn extents(&self, content: &Content, visit: &mut dyn FnMut(u64, Extent) -> Result<()>) -> Result<()> {
        self.extents_from(content, 0, 0, visit)
    }

    fn extents_from(
        &self,
        content: &Content,
        mut offset: u64,
        depth: usize,
        visit: &mut dyn FnMut(u64, Extent) -> Result<()>,
    ) -> Result<()> {
        for extent in &content.0 {
            visit(offset, extent.clone())?;
            if let Extent::List(id, size) = extent {
                check_list_depth(depth)?;
                self.extents_from(&self.list(id, *size)?, offset, depth + 1, visit)?;
            }
            offset = offset.saturating_add(extent.size());
        }
        Ok(())
    }

    /// Gives a file's bytes to `take` in order, holes as zeros.
    pub fn stream(&self, content: &Content, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.extents(content, &mut |_, extent| {
            self.system().check_interrupt()?;
            match extent {
                Extent::Chunk(id, size) => take(of_size(&id, &self.get(&id)?, size)?),
                Extent::Inline(bytes) => take(&bytes),
                Extent::Hole(size) => stream_zeros(size, take),
                Extent::List(..) => Ok(()),
            }
        })
    }

    /// A whole file, if it is no larger than `limit`.
    pub fn read(&self, content: &Content, limit: u64) -> Result<Vec<u8>> {
        if content.size() > limit {
            let message = format!("the file is larger than the limit of {}", binary_size(limit));
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut bytes = Vec::new();
        self.stream(content, &mut |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }
}

fn stream_zeros(size: u64, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut left = size;
    while left > 0 {
        let count = left.min(ZEROS.len() as u64);
        take(&ZEROS[..count as usize])?;
        left -= count;
    }
    Ok(())
}

/// A chunk's bytes, if they are as many as its extent says.
pub(crate) fn of_size<'a>(id: &ObjectId, bytes: &'a [u8], size: u64) -> Result<&'a [u8]> {
    if bytes.len() as u64 != size {
        return Err(Error::damaged(format!("chunk {id:?} does not have the length that its file says")));
    }
    Ok(bytes)
}

/// The entries of a directory. After a shard that cannot be read, it goes on with the next one.
pub(crate) struct Children<'a> {
    trees: &'a Trees,
    entries: std::vec::IntoIter<(Name, Entry)>,
    shards: Vec<Shard>,
    next_shard: usize,
}

impl Children<'_> {
    /// The shards of a split directory; none for a leaf.
    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    /// The name of the next entry.
    pub fn peek(&mut self) -> Result<Option<&Name>> {
        if self.entries.len() == 0 && self.next_shard < self.shards.len() {
            let shard = self.next_shard;
            self.next_shard += 1;
            self.entries = self.trees.leaf(&self.shards, shard)?.into_iter();
        }
        Ok(self.entries.as_slice().first().map(|(name, _)| name))
    }

    /// Moves past `name`, and returns its entry if there is one.
    pub fn seek(&mut self, name: &Name) -> Result<Option<Entry>> {
        while self.peek()?.is_some_and(|next| next <= name) {
            if let Some((next, entry)) = self.entries.next()
                && next == *name
            {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

impl Iterator for Children<'_> {
    type Item = Result<(Name, Entry)>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.peek() {
            Err(error) => Some(Err(error)),
            Ok(_) => self.entries.next().map(Ok),
        }
    }
}
