//! Which snapshots of a history hold what the patterns match. A tree that several share is read once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::patterns::Patterns;
use crate::base::error::Result;
use crate::base::path::{RelPath, check_depth};
use crate::capture::Totals;
use crate::format::snapshot::{Entry, Record};
use crate::format::store::Listing;
use crate::format::{HistoryId, ObjectId};
use crate::snapshot::{Next, Trees, walk};

/// What is taken out beneath one directory.
#[derive(Default)]
pub(crate) struct Removal {
    /// How many entries match.
    matches: u64,
    /// Those entries, and all that is beneath them.
    pub totals: Totals,
    /// The hard links that stay although the first of their names goes: that name, and their own. In path order.
    pub(super) stranded_links: Vec<(RelPath, RelPath)>,
}

impl Removal {
    pub(super) fn is_empty(&self) -> bool {
        self.matches == 0 && self.stranded_links.is_empty()
    }
}

/// A snapshot that has to be written again.
pub(crate) struct Affected {
    pub listing: Listing,
    pub removal: Arc<Removal>,
}

pub(crate) struct RewritePlan<'a> {
    pub(super) trees: &'a Trees,
    pub(super) patterns: &'a Patterns,
    pub(super) source: &'a HistoryId,
    /// Every snapshot that was looked at.
    pub(super) seen: Vec<Listing>,
    pub affected: Vec<Affected>,
    /// The outermost paths that are taken out, each with whether it is a directory.
    pub paths: BTreeMap<RelPath, bool>,
    /// The hard links that stay, and have the bytes of a file that is taken out.
    pub other_names: BTreeSet<RelPath>,
    /// For each directory that was searched, by its path and its tree.
    removals: HashMap<(RelPath, ObjectId), Arc<Removal>>,
}

impl<'a> RewritePlan<'a> {
    pub fn make(trees: &'a Trees, source: &'a HistoryId, patterns: &'a Patterns) -> Result<Self> {
        Self::of(trees, source, patterns, trees.reader().index().state().snapshots(source))
    }

    /// The plan for these snapshots, whether or not they are listed.
    pub fn of(trees: &'a Trees, source: &'a HistoryId, patterns: &'a Patterns, snapshots: &[Listing]) -> Result<Self> {
        let mut plan = Self {
            trees,
            patterns,
            source,
            seen: snapshots.to_vec(),
            affected: Vec::new(),
            paths: BTreeMap::new(),
            other_names: BTreeSet::new(),
            removals: HashMap::new(),
        };
        for listing in plan.seen.clone() {
            let version = listing.version;
            plan.add_snapshot(listing).map_err(|error| error.within(format!("{source} {version}")))?;
        }
        Ok(plan)
    }

    fn add_snapshot(&mut self, listing: Listing) -> Result<()> {
        let record = self.trees.record(&listing.id)?;
        let Some(root) = record.root.tree() else { return Ok(()) };
        let removal = self.search(&RelPath::root(), root)?;
        // A safety snapshot that found the path absent would have an undo delete it.
        let in_scope = self.covered_in_scope(&record)?;
        if !removal.is_empty() || !in_scope.is_empty() {
            self.affected.push(Affected { listing, removal });
        }
        Ok(())
    }

    /// The paths that go from the scope of a safety snapshot.
    pub(super) fn covered_in_scope(&self, record: &Record) -> Result<BTreeSet<RelPath>> {
        let mut covered = BTreeSet::new();
        for path in self.trees.safety_scope(record)?.into_iter().flat_map(|scope| scope.paths) {
            if self.patterns.cover(&path, true) {
                let entry = self.trees.find(&record.root, &path)?;
                if self.patterns.cover(&path, entry.is_some_and(|entry| entry.is_dir())) {
                    covered.insert(path);
                }
            }
        }
        Ok(covered)
    }

    /// `None` if the directory has nothing to take out.
    pub(super) fn removal_in(&self, dir: &RelPath, tree: ObjectId) -> Option<&Removal> {
        self.removals.get(&(dir.clone(), tree)).map(|removal| &**removal).filter(|removal| !removal.is_empty())
    }

    fn search(&mut self, dir: &RelPath, tree: ObjectId) -> Result<Arc<Removal>> {
        if let Some(known) = self.removals.get(&(dir.clone(), tree)) {
            return Ok(known.clone());
        }
        check_depth(dir)?;
        self.trees.system().check_interrupt()?;
        let mut removal = Removal::default();
        for child in self.trees.children(Some(tree))? {
            let (name, entry) = child?;
            let path = dir.join(&name);
            if self.patterns.cover(&path, entry.is_dir()) {
                self.take_out(path, &entry, &mut removal)?;
            } else if let Some(tree) = entry.tree() {
                let beneath = self.search(&path, tree)?;
                removal.matches += beneath.matches;
                removal.totals.add(beneath.totals.clone());
                removal.stranded_links.extend_from_slice(&beneath.stranded_links);
            } else if let Some(first) = entry.link.filter(|first| self.patterns.cover(first, false)) {
                self.other_names.insert(path.clone());
                removal.stranded_links.push((first, path));
            }
        }
        let removal = Arc::new(removal);
        self.removals.insert((dir.clone(), tree), removal.clone());
        Ok(removal)
    }

    fn take_out(&mut self, path: RelPath, entry: &Entry, removal: &mut Removal) -> Result<()> {
        removal.matches += 1;
        walk(self.trees, &path, entry, &mut |_, entry| {
            removal.totals.count(entry);
            self.other_names.extend(entry.link.clone().filter(|first| !self.patterns.cover(first, false)));
            Ok(Next::Descend)
        })?;
        self.paths.insert(path, entry.is_dir());
        Ok(())
    }
}
