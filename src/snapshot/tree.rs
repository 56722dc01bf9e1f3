//! Reading trees and content. The store is untrusted: names are valid, sorted and unique, and
//! lengths add up, or nothing is handed out. The writer makes the same checks before it stores anything.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Content, Entry, Extent};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::text::binary_size;
use crate::base::threads::lock;
use crate::format::{ObjectId, codec};
use crate::os::System;
use crate::store::{Reader, Store};

/// How many lists may lie inside one another.
const MAX_LIST_DEPTH: usize = 8;

/// One directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tree {
    Leaf(Vec<(Name, Entry)>),
    /// A huge directory, as a row of leaves.
    Split(Vec<Shard>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub first: Name,
    pub leaf: ObjectId,
}

impl Tree {
    /// Whether its names ascend, and none repeats.
    pub fn is_in_order(&self) -> bool {
        match self {
            Self::Leaf(entries) => entries.is_sorted_by(|a, b| a.0 < b.0),
            Self::Split(shards) => shards.is_sorted_by(|a, b| a.first < b.first),
        }
    }
}

impl Content {
    /// Whether it can be the list that stands for `size` bytes.
    pub fn is_list_of(&self, size: u64) -> bool {
        self.size() == size && !self.0.is_empty() && self.0.iter().all(|extent| extent.size() > 0)
    }
}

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

/// The trees and lists of a store, and those of a live root that were built without storing them.
pub(crate) struct Trees {
    reader: Arc<Reader>,
    unstored: Mutex<HashMap<ObjectId, Vec<u8>>>,
}

fn malformed(id: &ObjectId, how: &str) -> Error {
    Error::damaged(format!("tree {id:?} is malformed: {how}"))
}

impl Trees {
    pub fn new(reader: Arc<Reader>) -> Self {
        Self { reader, unstored: Mutex::default() }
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

    /// Keeps a tree or list in memory, where it can be read like any other.
    pub fn remember(&self, id: ObjectId, bytes: &[u8]) {
        lock(&self.unstored).insert(id, bytes.to_vec());
    }

    pub(super) fn get(&self, id: &ObjectId) -> Result<Vec<u8>> {
        let unstored = lock(&self.unstored).get(id).cloned();
        unstored.map_or_else(|| self.reader.get(id), Ok)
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

    /// The entries of one shard, which have to lie before the next one's.
    fn leaf(&self, shards: &[Shard], at: usize) -> Result<Vec<(Name, Entry)>> {
        let Shard { first, leaf } = &shards[at];
        let misfit = || malformed(leaf, "it does not fit the directory that it is part of");
        let Tree::Leaf(mut entries) = self.tree(leaf)? else { return Err(misfit()) };
        if let Some(next) = shards.get(at + 1) {
            // A name that release 0.1 stored twice may end one shard and begin the next. There it counts.
            entries.pop_if(|(name, _)| *name == next.first);
            if entries.last().is_some_and(|(name, _)| *name > next.first) {
                return Err(misfit());
            }
        }
        if entries.first().is_some_and(|(name, _)| name == first) { Ok(entries) } else { Err(misfit()) }
    }

    /// A directory's entries in the order of their names, with one shard in memory at a time.
    pub fn children(&self, id: Option<ObjectId>) -> Result<Children<'_>> {
        let (entries, shards) = match id.map(|id| self.tree(&id)).transpose()? {
            Some(Tree::Leaf(entries)) => (entries, Vec::new()),
            Some(Tree::Split(shards)) => (Vec::new(), shards),
            None => Default::default(),
        };
        Ok(Children { trees: self, entries: entries.into_iter(), shards, next_shard: 0 })
    }

    pub fn find(&self, root: &Entry, path: &RelPath) -> Result<Option<Entry>> {
        let mut entry = root.clone();
        for name in path.names() {
            let Some(id) = entry.tree() else { return Ok(None) };
            let mut entries = match self.tree(&id)? {
                Tree::Leaf(entries) => entries,
                Tree::Split(shards) => match shards.partition_point(|shard| shard.first <= name).checked_sub(1) {
                    Some(at) => self.leaf(&shards, at)?,
                    None => Vec::new(),
                },
            };
            let Ok(at) = entries.binary_search_by(|(other, _)| other.cmp(&name)) else { return Ok(None) };
            entry = entries.swap_remove(at).1;
        }
        Ok(Some(entry))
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
            visit(offset, *extent)?;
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
        static ZEROS: [u8; 65_536] = [0; 65_536];
        self.extents(content, &mut |_, extent| {
            self.reader.store().system().check_interrupt()?;
            match extent {
                Extent::Chunk(id, size) => take(of_size(&id, &self.get(&id)?, size)?),
                Extent::Hole(size) => (0..size)
                    .step_by(ZEROS.len())
                    .try_for_each(|done| take(&ZEROS[..(size - done).min(ZEROS.len() as u64) as usize])),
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

pub(crate) fn check_list_depth(depth: usize) -> Result<()> {
    if depth < MAX_LIST_DEPTH { Ok(()) } else { Err(Error::damaged("a file's chunk lists are nested too deeply")) }
}

/// A chunk's bytes, if they are as many as its extent says.
pub(crate) fn of_size<'a>(id: &ObjectId, bytes: &'a [u8], size: u64) -> Result<&'a [u8]> {
    if bytes.len() as u64 != size {
        return Err(Error::damaged(format!("chunk {id:?} does not have the length that its file says")));
    }
    Ok(bytes)
}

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
            self.next_shard += 1;
            self.entries = self.trees.leaf(&self.shards, self.next_shard - 1)?.into_iter();
        }
        Ok(self.entries.as_slice().first().map(|(name, _)| name))
    }

    /// Moves past `name`, and returns its entry if there is one.
    pub fn seek(&mut self, name: &Name) -> Result<Option<Entry>> {
        while self.peek()?.is_some_and(|next| next <= name) {
            if let Some((_, entry)) = self.entries.next().filter(|(next, _)| next == name) {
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
