//! Writing a plan's snapshots again, and putting them in the place of the old ones in one commit.

use std::collections::{HashMap, HashSet};

use super::plan::{Affected, Removal, RewritePlan};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::capture::SnapshotWriter;
use crate::format::snapshot::{Node, Origin, Record};
use crate::format::store::{Change, History, Listing, Rewrite, State, Version};
use crate::format::{HistoryId, ObjectId};
use crate::snapshot::add_excludes;

/// For each first name of a hard link that goes, the name that takes its place; none if only one is left.
type NewFirstNames = HashMap<RelPath, Option<RelPath>>;

/// Carries out a plan. Returns the new listing of each snapshot that it affects, in the plan's order.
pub(crate) fn rewrite(plan: &RewritePlan<'_>) -> Result<Vec<Listing>> {
    // What is taken out may be just what has filled the disk.
    plan.trees.store().making_room(|| write_and_commit(plan))
}

fn write_and_commit(plan: &RewritePlan<'_>) -> Result<Vec<Listing>> {
    let mut rewriter = Rewriter { plan, writer: SnapshotWriter::new(plan.trees)?, written: HashMap::new() };
    let mut rewritten = Vec::new();
    for affected in &plan.affected {
        let record = rewriter.new_record(affected)?;
        let Record { files, bytes, gaps, .. } = record;
        rewritten.push(Listing {
            id: rewriter.writer.store_record(&record)?,
            files,
            bytes,
            gaps,
            ..affected.listing.clone()
        });
    }
    let records: Vec<ObjectId> = rewritten.iter().map(|listing| listing.id).collect();
    let by_old_id = plan.affected.iter().map(|affected| affected.listing.id).zip(&rewritten).collect();
    rewriter.writer.commit_records(&records, |pending| changes(plan, &by_old_id, pending.state))?;
    Ok(rewritten)
}

struct Rewriter<'a> {
    plan: &'a RewritePlan<'a>,
    writer: SnapshotWriter<'a>,
    /// The new tree of each directory that was written, by its path and its old tree.
    written: HashMap<(RelPath, ObjectId), ObjectId>,
}

impl Rewriter<'_> {
    fn new_record(&mut self, affected: &Affected) -> Result<Record> {
        let RewritePlan { trees, patterns, .. } = *self.plan;
        let mut record = trees.record(&affected.listing.id)?;
        if let Some(mut scope) = trees.safety_scope(&record)? {
            let covered = self.plan.covered_in_scope(&record)?;
            let mut notes = scope.notes()?;
            notes.retain(|path, _| !covered.contains(path));
            scope.paths.retain(|path| !covered.contains(path));
            record.origin = Origin::Safety(self.writer.store_scope(&scope.paths, notes)?);
        }
        if let Node::Dir(root) = &mut record.root.node {
            *root = self.new_tree(&RelPath::root(), *root, &new_first_names(&affected.removal))?;
        }
        let removed = &affected.removal.totals;
        record.files = record.files.saturating_sub(removed.files);
        record.bytes = record.bytes.saturating_sub(removed.bytes);
        record.gaps = record.gaps.saturating_sub(removed.gaps);
        add_excludes(&mut record, patterns.texts())?;
        Ok(record)
    }

    fn new_tree(&mut self, dir: &RelPath, tree: ObjectId, first_names: &NewFirstNames) -> Result<ObjectId> {
        let plan = self.plan;
        let Some(removal) = plan.removal_in(dir, tree) else { return Ok(tree) };
        // Which name of a hard link comes first depends on the rest of the snapshot.
        if removal.stranded_links.is_empty()
            && let Some(written) = self.written.get(&(dir.clone(), tree))
        {
            return Ok(*written);
        }
        plan.trees.system().check_interrupt()?;
        let children = plan.trees.children(Some(tree))?;
        let shards = children.shards().to_vec();
        let mut entries = Vec::new();
        for child in children {
            let (name, mut entry) = child?;
            let path = dir.join(&name);
            if plan.patterns.cover(&path, entry.is_dir()) {
                continue;
            }
            if let Node::Dir(tree) = &mut entry.node {
                *tree = self.new_tree(&path, *tree, first_names)?;
            }
            if let Some(first) = entry.link.as_ref().and_then(|first| first_names.get(first)) {
                entry.link = first.clone();
            }
            entries.push((name, entry));
        }
        let mut builder = self.writer.tree(Some(tree), &shards);
        for (name, entry) in entries {
            builder.push(name, entry)?;
        }
        let written = builder.finish()?;
        self.written.insert((dir.clone(), tree), written);
        Ok(written)
    }
}

fn new_first_names(removal: &Removal) -> NewFirstNames {
    let mut groups: HashMap<&RelPath, Vec<&RelPath>> = HashMap::new();
    for (first, name) in &removal.stranded_links {
        groups.entry(first).or_default().push(name);
    }
    groups.into_iter().map(|(first, names)| (first.clone(), (names.len() > 1).then(|| names[0].clone()))).collect()
}

fn changes(plan: &RewritePlan<'_>, rewritten: &HashMap<ObjectId, &Listing>, state: &State) -> Result<Vec<Change>> {
    let RewritePlan { trees, source, patterns, .. } = *plan;
    let Some(history) = state.histories.get(source) else { return Ok(Vec::new()) };
    trees.system().check_interrupt()?;
    let seen: HashSet<ObjectId> = plan.seen.iter().map(|listing| listing.id).collect();
    if let Some(newer) = history.snapshots.iter().find(|listing| !seen.contains(&listing.id)) {
        return Err(Error::new(
            ErrorKind::Busy,
            format!("{source} {} is not in the plan, as it is newer", newer.version),
        )
        .with_hint("nothing was changed; rewrite again"));
    }
    // The time is not that of a snapshot which is dated ahead, since all made until then would count as earlier too.
    let rewrite = Rewrite { time: trees.system().clock.now().into(), patterns: patterns.texts().to_vec() };
    Ok(record_of_rewrite(source, history, rewrite, rewritten, |_| true))
}

/// The changes that put the `rewritten` snapshots, which are given by their old ids, in place.
///
/// Every listing that `is_earlier` than the rewrite gets the patterns. A snapshot from before the path existed would otherwise
/// have a restore delete it.
pub(in crate::maintain) fn record_of_rewrite(
    source: &HistoryId,
    history: &History,
    rewrite: Rewrite,
    rewritten: &HashMap<ObjectId, &Listing>,
    is_earlier: impl Fn(&Listing) -> bool,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for old in history.snapshots.iter().filter(|listing| is_earlier(listing)) {
        let mut new = old.clone();
        let mut taken_out = old.fields.get(&Listing::TAKEN_OUT).unwrap_or_default();
        taken_out.retain(|pattern| !rewrite.patterns.contains(pattern));
        taken_out.extend_from_slice(&rewrite.patterns);
        new.fields.set(&Listing::TAKEN_OUT, &taken_out);
        if let Some(&&Listing { id, files, bytes, gaps, .. }) = rewritten.get(&old.id) {
            new.fields.set(&Listing::ORIGINAL_ID, &old.original_id());
            new = Listing { id, files, bytes, gaps, ..new };
            if old.version == Version::Saved(history.last_saved) {
                changes.push(Change::SetOnHistory(source.clone(), History::LAST_CREATED.set_to(&old.created)));
            }
        }
        changes.push(Change::Relist(source.clone(), old.id, new));
    }
    let mut rewrites = history.rewrites();
    rewrites.push(rewrite);
    changes.push(Change::SetOnHistory(source.clone(), History::REWRITES.set_to(&rewrites)));
    changes
}
