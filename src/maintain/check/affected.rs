//! From damaged files to the snapshots and paths that cannot be restored.
//!
//! An object counts as lost only once every copy of it has been tried.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::base::error::{ErrorKind, Result};
use crate::base::path::{RelPath, check_depth};
use crate::base::threads::lock;
use crate::format::snapshot::{Content, Entry, Extent, Origin, Tree, check_list_depth};
use crate::format::store::{Change, Listing, Version};
use crate::format::{FileName, HistoryId, Label, ObjectId};
use crate::maintain::needs::Needs;
use crate::snapshot::Trees;
use crate::store::{Index, is_damage};

/// How many paths a report names in all, which bounds its size when every file of many snapshots is affected.
const MOST_NAMED: usize = 100_000;

/// How many paths it may name for each snapshot, however many snapshots there are.
const FEWEST_NAMED: usize = 10;

/// A snapshot that cannot be restored in full.
#[derive(Clone, Debug)]
pub(crate) struct Affected {
    pub source: Label,
    pub host: Label,
    /// `None` unless it is an ordinary snapshot.
    pub version: Option<u64>,
    /// The selector that picks it.
    pub selector: String,
    pub id: String,
    /// Files, and directories whose entries are lost. The root stands for the whole snapshot.
    pub paths: Vec<RelPath>,
    /// How many paths are affected. If there are very many, that is more than `paths` holds.
    pub path_count: u64,
}

/// The needed objects that cannot be read, given that `suspects` may hold wrong bytes.
pub(super) fn lost_objects(trees: &Trees, needs: &Needs, suspects: &BTreeSet<FileName>) -> Result<HashSet<ObjectId>> {
    let reader = trees.reader();
    let index = reader.index();
    let marks: Vec<Change> = suspects.iter().copied().map(Change::MarkDamaged).collect();
    let without_suspects = Index::open(reader.store(), Arc::new(index.state().after(&marks)))?;

    // What is present without the suspects is safe. The rest is tried, in the order of the packs, so that each block
    // is decoded once.
    let mut doubtful = Vec::new();
    for (id, _) in needs.absent_from(&without_suspects)? {
        let place = index.copies(&id)?.first().map(|row| (row.pack, row.offset));
        doubtful.push((place, id));
    }
    doubtful.sort_unstable();
    let ids: Vec<ObjectId> = doubtful.into_iter().map(|(_, id)| id).collect();

    let lost = Mutex::new(needs.unreadable.iter().copied().collect::<HashSet<_>>());
    let io_errors_last = !reader.store().has_transient_errors();
    reader.get_many(&ids, |batch| {
        for (position, bytes) in batch {
            match bytes {
                Ok(_) => {}
                Err(error) if is_damage(error) || (io_errors_last && error.kind() == ErrorKind::Io) => {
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
pub(in crate::maintain) fn affected(
    trees: &Trees,
    lost: &HashSet<ObjectId>,
    snapshots: &[(&HistoryId, &Listing)],
) -> Result<Vec<Affected>> {
    if lost.is_empty() || snapshots.is_empty() {
        return Ok(Vec::new());
    }
    let mut search = LossSearch {
        trees,
        lost,
        searched_trees: HashMap::new(),
        searched_lists: HashMap::new(),
        named: Vec::new(),
        most_named: (MOST_NAMED / snapshots.len()).max(FEWEST_NAMED),
    };
    let mut affected = Vec::new();
    for (source, listing) in snapshots {
        let path_count = search.count_in_snapshot(listing.id)?;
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

/// Walks snapshots, and counts and names the paths that need a lost object.
struct LossSearch<'a> {
    trees: &'a Trees,
    lost: &'a HashSet<ObjectId>,
    /// For each tree that was searched, how many paths beneath it are affected.
    searched_trees: HashMap<ObjectId, u64>,
    /// For each list that was searched, whether it needs a lost object.
    searched_lists: HashMap<ObjectId, bool>,
    /// The affected paths of the current snapshot, up to `most_named`.
    named: Vec<RelPath>,
    most_named: usize,
}

impl LossSearch<'_> {
    fn has_room(&self) -> bool {
        self.named.len() < self.most_named
    }

    /// Names an affected path if there is room. Returns what it adds to the count.
    fn note_affected(&mut self, path: &RelPath) -> u64 {
        // A directory that is split into shards comes once for each shard that is lost.
        if self.has_room() && self.named.last() != Some(path) {
            self.named.push(path.clone());
        }
        1
    }

    fn count_in_snapshot(&mut self, id: ObjectId) -> Result<u64> {
        let root = RelPath::root();
        if self.lost.contains(&id) {
            return Ok(self.note_affected(&root));
        }
        let record = self.trees.record(&id)?;
        // Without its list of the paths that the restore changed, a safety snapshot cannot be put back at all.
        if let Origin::Safety(paths) = &record.origin
            && self.needs_lost_object(paths, 0)?
        {
            return Ok(self.note_affected(&root));
        }
        self.count_in_entry(&root, &record.root)
    }

    fn count_in_entry(&mut self, path: &RelPath, entry: &Entry) -> Result<u64> {
        if let Some(content) = entry.content()
            && self.needs_lost_object(content, 0)?
        {
            return Ok(self.note_affected(path));
        }
        match entry.tree() {
            Some(id) => self.count_in_tree(path, id),
            None => Ok(0),
        }
    }

    fn count_in_tree(&mut self, path: &RelPath, id: ObjectId) -> Result<u64> {
        if self.lost.contains(&id) {
            return Ok(self.note_affected(path));
        }
        // A tree is searched again only if that would name more paths.
        if let Some(&count) = self.searched_trees.get(&id)
            && (count == 0 || !self.has_room())
        {
            return Ok(count);
        }
        check_depth(path)?;
        self.trees.system().check_interrupt()?;
        let mut count = 0u64;
        match self.trees.tree(&id)? {
            Tree::Leaf(entries) => {
                for (name, entry) in &entries {
                    count = count.saturating_add(self.count_in_entry(&path.join(name), entry)?);
                }
            }
            Tree::Split(shards) => {
                for shard in &shards {
                    count = count.saturating_add(self.count_in_tree(path, shard.leaf)?);
                }
            }
        }
        self.searched_trees.insert(id, count);
        Ok(count)
    }

    /// `depth` is the number of lists that `content` is nested in.
    fn needs_lost_object(&mut self, content: &Content, depth: usize) -> Result<bool> {
        for extent in &content.0 {
            if extent.id().is_some_and(|id| self.lost.contains(&id)) {
                return Ok(true);
            }
            if let Extent::List(id, size) = *extent
                && self.list_needs_lost_object(id, size, depth)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list_needs_lost_object(&mut self, id: ObjectId, size: u64, depth: usize) -> Result<bool> {
        if let Some(&answer) = self.searched_lists.get(&id) {
            return Ok(answer);
        }
        check_list_depth(depth)?;
        let answer = self.needs_lost_object(&self.trees.list(&id, size)?, depth + 1)?;
        self.searched_lists.insert(id, answer);
        Ok(answer)
    }
}

/// The version or, as a salvaged snapshot has none, the start of the id.
pub(in crate::maintain) fn selector_of(listing: &Listing) -> String {
    match listing.version {
        Version::Salvaged => format!("{:.12}", listing.id),
        version => version.to_string(),
    }
}
