//! What takes the space in a snapshot, what added it, and what forgetting would free.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use super::choose::{Chosen, choose};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::browse::{Variant, VersionWalk, Versions};
use crate::config::{Context, Sources, Stores};
use crate::format::ObjectId;
use crate::format::snapshot::Entry;
use crate::maintain::Scale;
use crate::report::{EntryInfo, EntryType, Freed, Growth, PathUsage, SnapshotInfo, Usage};
use crate::snapshot::{Next, Selector, SourceRef, Trees, walk};
use crate::store::unless_damaged;

const LARGEST_FILES: usize = 10;

const RECENT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// What is measured.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UsageOptions {
    /// The directory whose entries are listed. It is relative to the root, or absolute inside it.
    pub path: Option<PathBuf>,
    /// Do not work out what forgetting would free, which walks every snapshot in the store.
    pub skip_forgetting: bool,
}

/// An entry of the directory, with all that it has been.
struct Child {
    path: RelPath,
    variants: Vec<Variant>,
}

pub(crate) fn usage(
    context: &Context,
    source: &SourceRef,
    selector: &Selector,
    options: &UsageOptions,
) -> Result<Usage> {
    let store = Stores::new(context).main()?;
    let Chosen { trees, snapshot } = choose(context, &store, source, selector)?;
    let dir = Sources::new(context).relative_path(&source.name, options.path.as_deref().unwrap_or(Path::new("")))?;
    let state = store.state();
    let versions = Versions::new(state.snapshots(&snapshot.source));
    let saved = versions.saved();
    // A safety snapshot has no earlier ones.
    let so_far = match saved.iter().position(|listing| *listing == snapshot.listing) {
        Some(position) => &saved[..=position],
        None => std::slice::from_ref(&snapshot.listing),
    };
    let infos: Vec<SnapshotInfo> = so_far.iter().map(|listing| SnapshotInfo::new(&snapshot.source, listing)).collect();

    let mut version_walk = VersionWalk::new(&trees);
    let variants = version_walk.variants_of(so_far, &dir)?;
    if variants.is_empty() {
        let message = format!("{dir} is in neither {} nor an earlier snapshot", snapshot.listing.version_text());
        return Err(Error::new(ErrorKind::NotFound, message).with_path(dir.to_path()).with_remedy(Remedy::SeeContents));
    }
    let mut children = Vec::new();
    for (name, variants) in version_walk.children(&dir, &variants)? {
        children.push(Child { path: dir.join(&name), variants });
    }
    let is_deleted = !variants.iter().any(|variant| variant.versions.contains(so_far.len() - 1));
    if !variants.iter().any(|variant| variant.entry.is_dir()) {
        children.push(Child { path: dir.clone(), variants });
    }

    let mut scale = Scale::new(&trees)?;
    let mut largest = Vec::new();
    let mut entries = Vec::new();
    for child in &children {
        entries.push(measure(&trees, &mut scale, child, so_far.len() - 1, &mut largest)?);
    }
    scale.clear();
    let mut total = empty_usage(dir, EntryType::Directory, is_deleted);
    add_growth(&mut scale, &children, &infos, &mut entries, &mut total)?;
    let mut is_complete = scale.unreadable() == 0 && version_walk.unread.is_empty();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.stored_bytes_over_time));

    let mut forgetting = Vec::new();
    if !options.skip_forgetting {
        let history: Vec<ObjectId> = saved.iter().map(|listing| listing.id).collect();
        let others =
            state.all_snapshots().filter(|(id, listing)| **id != snapshot.source || listing.version.is_safety());
        let others = others.map(|(_, listing)| listing.id).collect();
        for (freed, listing) in scale.exclusive(&history, others)?.into_iter().zip(saved) {
            let info = SnapshotInfo::new(&snapshot.source, listing);
            forgetting.push(Freed {
                version: info.selector_text(),
                created: info.created,
                alone_bytes: freed.alone,
                with_older_bytes: freed.with_older,
            });
        }
        is_complete &= scale.unreadable() == 0;
    }
    Ok(Usage { snapshot: SnapshotInfo::of(&snapshot), total, entries, largest, forgetting, complete: is_complete })
}

fn empty_usage(path: RelPath, entry_type: EntryType, deleted: bool) -> PathUsage {
    PathUsage {
        path,
        entry_type,
        deleted,
        files: 0,
        bytes: 0,
        stored_bytes: 0,
        stored_bytes_over_time: 0,
        recent_bytes: 0,
        growth: Vec::new(),
    }
}

/// What a child takes in the snapshot at `position`, which is the last.
fn measure(
    trees: &Trees,
    scale: &mut Scale<'_>,
    child: &Child,
    position: usize,
    largest: &mut Vec<EntryInfo>,
) -> Result<PathUsage> {
    let last = child.variants.iter().max_by_key(|variant| variant.versions.last()).expect("a name has a variant");
    let entry_type = EntryInfo::new(&child.path, &last.entry).entry_type;
    let mut usage = empty_usage(child.path.clone(), entry_type, last.versions.last() < position);
    if usage.deleted {
        return Ok(usage);
    }
    usage.stored_bytes = scale.add_entry(&child.path, &last.entry)?;
    // The scale has counted any damage.
    unless_damaged(walk(trees, &child.path, &last.entry, &mut |path, entry| {
        if !entry.is_dir() && !entry.is_gap() {
            usage.files += 1;
            usage.bytes = usage.bytes.saturating_add(entry.size());
            keep_if_large(largest, path, entry);
        }
        Ok(Next::Descend)
    }))?;
    Ok(usage)
}

fn keep_if_large(largest: &mut Vec<EntryInfo>, path: &RelPath, entry: &Entry) {
    let rank = largest.partition_point(|other| other.size >= entry.size());
    if rank < LARGEST_FILES && entry.size() > 0 {
        largest.insert(rank, EntryInfo::new(path, entry));
        largest.truncate(LARGEST_FILES);
    }
}

/// Puts the children on the empty scale, snapshot by snapshot, and adds them up in `total`.
fn add_growth(
    scale: &mut Scale<'_>,
    children: &[Child],
    snapshots: &[SnapshotInfo],
    entries: &mut [PathUsage],
    total: &mut PathUsage,
) -> Result<()> {
    let mut arrivals: BTreeMap<usize, Vec<(usize, &Entry)>> = BTreeMap::new();
    for (child, Child { variants, .. }) in children.iter().enumerate() {
        for variant in variants {
            arrivals.entry(variant.versions.first()).or_default().push((child, &variant.entry));
        }
    }
    let newest = snapshots[snapshots.len() - 1].created;
    let grow = |usage: &mut PathUsage, snapshot: &SnapshotInfo, added_bytes| {
        if added_bytes == 0 {
            return;
        }
        usage.growth.push(Growth { version: snapshot.selector_text(), created: snapshot.created, added_bytes });
        usage.stored_bytes_over_time += added_bytes;
        if newest.duration_since(snapshot.created) < RECENT {
            usage.recent_bytes += added_bytes;
        }
    };
    for (position, arrived) in arrivals {
        let mut added_by_all = 0;
        for (child, entry) in arrived {
            let added = scale.add_entry(&children[child].path, entry)?;
            grow(&mut entries[child], &snapshots[position], added);
            added_by_all += added;
        }
        grow(total, &snapshots[position], added_by_all);
    }
    for entry in entries {
        total.files += entry.files;
        total.bytes = total.bytes.saturating_add(entry.bytes);
        total.stored_bytes += entry.stored_bytes;
    }
    Ok(())
}
