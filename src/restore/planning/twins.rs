//! Planning for a disk that ignores case. Twins are names that differ only in case or in Unicode normalisation.
//! There they are taken for one name, as they are on APFS.
//!
//! A live path gives way to its twin in the snapshot, so that the snapshot's spelling comes back. If
//! anything of it has to stay, the twin is restored under the live spelling instead.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::permission::Permission;
use super::planner::Planner;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::Entry;
use crate::manifest::{CompiledRules, LeftOut};
use crate::root::{Limitation, Scan, Selection, Unmet};
use crate::snapshot::{Next, walk};

/// Adds the live spellings of the selected paths, so that a walk finds what has their names.
pub(super) fn with_live_spellings(selection: Selection, scan: &Scan, compiled: &CompiledRules) -> Result<Selection> {
    let mut live = HashMap::new();
    scan.each(&mut |dir, found| {
        let path = dir.join(&found.name);
        live.insert(compiled.comparable(&path).into_owned(), path);
    });
    Ok(match selection {
        Selection::All => Selection::All,
        Selection::Beneath(paths) => Selection::Beneath(add_spellings(&paths, &live, compiled)?),
        Selection::Exactly(paths) => Selection::Exactly(add_spellings(&paths, &live, compiled)?),
    })
}

/// `live` has the spelling of each path in the root, by the path as the disk compares it.
fn add_spellings(
    paths: &BTreeSet<RelPath>,
    live: &HashMap<RelPath, RelPath>,
    compiled: &CompiledRules,
) -> Result<BTreeSet<RelPath>> {
    let mut spellings = paths.clone();
    for path in paths {
        for ancestor in path.ancestors() {
            if let Some(twin) = live.get(&*compiled.comparable(&ancestor)) {
                let rest = &path.bytes()[ancestor.bytes().len()..];
                spellings.insert(RelPath::new([&twin.bytes(), rest].concat())?);
            }
        }
    }
    Ok(spellings)
}

impl Planner<'_> {
    /// Deals with the twins in one directory, before the comparison meets its names one by one.
    pub fn settle_twins(&mut self, dir: &RelPath, wanted: &Entry) -> Result<()> {
        let live = self.live_paths_in(dir);
        let live_by_folded: HashMap<RelPath, &RelPath> = live.iter().map(|path| (path.folded(), path)).collect();
        let mut wanted_by_folded: BTreeMap<RelPath, Vec<(RelPath, Entry)>> = BTreeMap::new();
        for child in self.restore.trees.children(wanted.tree())? {
            let (name, entry) = child?;
            let path = dir.join(&name);
            if self.selection.reaches(&path) {
                wanted_by_folded.entry(path.folded()).or_default().push((path, entry));
            }
        }
        for (folded, mut twins) in wanted_by_folded {
            // If the snapshot itself has twins, the one that is there now gets the name, or else the first.
            let chosen = twins.iter().position(|(path, _)| live.contains(path)).unwrap_or(0);
            let (path, entry) = twins.remove(chosen);
            for (other, entry) in twins {
                // If both are there now, this directory tells case apart although the one above it does not.
                if !live.contains(&other) && !matches!(self.permission(&other, entry.is_dir()), Permission::Denied(_)) {
                    self.plan.unmet.push(Unmet { path: other.clone(), what: Limitation::NameTaken });
                    self.settled_twins.insert(other);
                }
            }
            if let Some(twin) = live_by_folded.get(&folded)
                && !live.contains(&path)
            {
                self.settle_pair(twin, &path, &entry)?;
            }
        }
        Ok(())
    }

    /// What the walk found in `dir`, whether it took it in or left it out.
    fn live_paths_in(&self, dir: &RelPath) -> BTreeSet<RelPath> {
        let mut paths = BTreeSet::new();
        let Some(scan) = self.live.map(|live| &live.scan) else { return paths };
        if let Some(directory) = scan.directory(dir) {
            paths.extend(directory.children.iter().map(|found| dir.join(&found.name)));
        }
        paths.extend(left_out_within(scan, dir).filter(|path| path.parent().as_ref() == Some(dir)).cloned());
        paths
    }

    /// Decides between the live spelling `twin` and the snapshot's spelling `path`.
    fn settle_pair(&mut self, twin: &RelPath, path: &RelPath, wanted: &Entry) -> Result<()> {
        let Some(captured) = self.live else { return Ok(()) };
        let live = self.restore.trees.find(&captured.root, twin)?;
        if let Some(live) = &live
            && left_out_within(&captured.scan, twin).next().is_none()
            && self.can_go(twin, live)?
            && self.can_come_whole(path, wanted)?
        {
            self.giving_way.insert(twin.clone());
            return Ok(());
        }
        self.compare(twin, live.as_ref(), Some(wanted))?;
        if !wanted.is_gap() && !self.left_alone.contains(twin) && self.selection.covers(path) {
            self.plan.unmet.push(Unmet {
                path: path.clone(),
                what: Limitation::Other(format!("the spelling of the name (it stays {twin})")),
            });
        }
        self.settled_twins.extend([twin.clone(), path.clone()]);
        Ok(())
    }

    /// Whether a live path may be removed with all beneath it.
    fn can_go(&self, top: &RelPath, live: &Entry) -> Result<bool> {
        self.all_within(top, live, &|path, entry| {
            self.permission(path, entry.is_dir()) == Permission::Granted
                && (path == top || !self.is_spared(path, entry))
                && !self.live_stat(path).is_some_and(|stat| stat.mount)
        })
    }

    /// Whether all of the snapshot's path is restored. At a gap or a path that is not restored, the live file has to
    /// stay.
    fn can_come_whole(&self, top: &RelPath, wanted: &Entry) -> Result<bool> {
        self.all_within(top, wanted, &|path, entry| {
            !entry.is_gap() && self.permission(path, entry.is_dir()) == Permission::Granted
        })
    }

    fn all_within(&self, top: &RelPath, entry: &Entry, test: &dyn Fn(&RelPath, &Entry) -> bool) -> Result<bool> {
        let mut all = true;
        walk(self.restore.trees, top, entry, &mut |path, entry| {
            all = all && test(path, entry);
            Ok(if all { Next::Descend } else { Next::Skip })
        })?;
        Ok(all)
    }
}

fn left_out_within<'s>(scan: &'s Scan, top: &'s RelPath) -> impl Iterator<Item = &'s RelPath> {
    let start = scan.left_out.partition_point(|left_out| left_out.path < *top);
    scan.left_out[start..].iter().map(|LeftOut { path, .. }| path).take_while(|path| path.starts_with(top))
}
