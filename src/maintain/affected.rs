//! From damaged files to the snapshots and paths that cannot be restored.
//!
//! An object counts as lost only once every copy of it has been tried.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::needs::Needs;
use crate::base::error::{ErrorKind, Result};
use crate::base::path::{RelPath, check_depth};
use crate::base::threads::lock;
use crate::format::{FileName, Label, ObjectId, SourceId};
use crate::snapshot::{Content, Entry, Extent, Origin, Record, Tree, Trees, check_list_depth};
use crate::store::{Change, Index, Listing, Version, is_damage};

/// How many paths are named in all, though at least [`FEWEST_NAMED`] for each snapshot.
const MOST_NAMED: usize = 100_000;
const FEWEST_NAMED: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Affected {
    pub source: Label,
    pub host: Label,
    /// `None` unless it is an ordinary snapshot.
    pub version: Option<u64>,
    /// What picks it on the command line.
    pub selector: String,
    pub id: String,
    /// Files, and directories whose entries are lost. The root stands for the whole snapshot.
    pub paths: Vec<RelPath>,
    /// More than `paths` holds, if there are very many.
    pub path_count: u64,
}

/// The needed objects that cannot be read, given that `suspects` may hold wrong bytes.
pub(super) fn lost_objects(trees: &Trees, needs: &Needs, suspects: &BTreeSet<FileName>) -> Result<HashSet<ObjectId>> {
    let (reader, index) = (trees.reader(), trees.reader().index());
    let marks: Vec<Change> = suspects.iter().copied().map(Change::MarkDamaged).collect();
    let sound = Index::open(reader.store(), Arc::new(index.state().after(&marks)))?;
    let mut doubtful = Vec::new();
    for (id, _) in needs.absent_from(&sound)? {
        doubtful.push((index.copies(&id)?.first().map(|row| (row.pack, row.offset)), id));
    }
    doubtful.sort_unstable();
    let ids: Vec<ObjectId> = doubtful.into_iter().map(|(_, id)| id).collect();
    let lost = Mutex::new(needs.unreadable.iter().copied().collect::<HashSet<_>>());
    let local = !reader.store().backend().is_remote();
    reader.get_many(&ids, |batch| {
        for (position, bytes) in batch {
            match bytes {
                Ok(_) => {}
                Err(error) if is_damage(error) || (local && error.kind() == ErrorKind::Io) => {
                    lock(&lost).insert(ids[*position]);
                }
                Err(error) => return Err(error.clone()),
            }
        }
        Ok(())
    })?;
    Ok(std::mem::take(&mut *lock(&lost)))
}

/// Those of `snapshots` that need a `lost` object.
pub(super) fn affected(
    trees: &Trees,
    lost: &HashSet<ObjectId>,
    snapshots: &[(&SourceId, &Listing)],
) -> Result<Vec<Affected>> {
    let mut search = Search { trees, lost, hits: HashMap::new(), lists: HashMap::new(), named: Vec::new(), room: 0 };
    let mut affected = Vec::new();
    for (source, listing) in snapshots.iter().filter(|_| !lost.is_empty()) {
        search.room = (MOST_NAMED / snapshots.len()).max(FEWEST_NAMED);
        let path_count = search.snapshot(listing.id)?;
        if path_count > 0 {
            affected.push(Affected {
                source: source.name.clone(),
                host: source.host.clone(),
                version: if let Version::Saved(number) = listing.version { Some(number) } else { None },
                selector: selector_of(listing),
                id: listing.id.to_string(),
                paths: std::mem::take(&mut search.named),
                path_count,
            });
        }
    }
    Ok(affected)
}

struct Search<'a> {
    trees: &'a Trees,
    lost: &'a HashSet<ObjectId>,
    /// For each tree that was searched, how many paths beneath it are hit.
    hits: HashMap<ObjectId, u64>,
    /// For each list that was searched, whether it is hit.
    lists: HashMap<ObjectId, bool>,
    named: Vec<RelPath>,
    room: usize,
}

impl Search<'_> {
    fn hit(&mut self, path: &RelPath) -> u64 {
        if self.named.len() < self.room && self.named.last() != Some(path) {
            self.named.push(path.clone());
        }
        1
    }

    fn snapshot(&mut self, id: ObjectId) -> Result<u64> {
        let record = (!self.lost.contains(&id)).then(|| Record::load(self.trees, &id)).transpose()?;
        match record {
            Some(Record { origin: Origin::Safety(paths), .. }) if self.is_hit(&paths, 0)? => {
                Ok(self.hit(&RelPath::root()))
            }
            Some(record) => self.entry(&RelPath::root(), &record.root),
            None => Ok(self.hit(&RelPath::root())),
        }
    }

    fn entry(&mut self, path: &RelPath, entry: &Entry) -> Result<u64> {
        match (entry.content(), entry.tree()) {
            (Some(content), _) if self.is_hit(content, 0)? => Ok(self.hit(path)),
            (_, Some(id)) => self.tree(path, id),
            _ => Ok(0),
        }
    }

    fn tree(&mut self, path: &RelPath, id: ObjectId) -> Result<u64> {
        if self.lost.contains(&id) {
            return Ok(self.hit(path));
        }
        if let Some(&hits) = self.hits.get(&id).filter(|hits| **hits == 0 || self.named.len() >= self.room) {
            return Ok(hits);
        }
        check_depth(path)?;
        self.trees.system().check_interrupt()?;
        let mut hits = 0u64;
        match self.trees.tree(&id)? {
            Tree::Leaf(entries) => {
                for (name, entry) in &entries {
                    hits = hits.saturating_add(self.entry(&path.join(name), entry)?);
                }
            }
            Tree::Split(shards) => {
                for shard in &shards {
                    hits = hits.saturating_add(self.tree(path, shard.leaf)?);
                }
            }
        }
        self.hits.insert(id, hits);
        Ok(hits)
    }

    fn is_hit(&mut self, content: &Content, depth: usize) -> Result<bool> {
        for extent in &content.0 {
            let hit = match *extent {
                _ if extent.id().is_some_and(|id| self.lost.contains(&id)) => true,
                Extent::List(id, _) if self.lists.contains_key(&id) => self.lists[&id],
                Extent::List(id, size) => {
                    check_list_depth(depth)?;
                    let hit = self.is_hit(&self.trees.list(&id, size)?, depth + 1)?;
                    *self.lists.entry(id).or_insert(hit)
                }
                _ => false,
            };
            if hit {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The version or, as a salvaged snapshot has none, the start of the id.
pub(crate) fn selector_of(listing: &Listing) -> String {
    if listing.version == Version::Salvaged { format!("{:.12}", listing.id) } else { listing.version.to_string() }
}
