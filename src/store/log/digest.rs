//! The digest: as much of the state as a new snapshot needs, kept in the local cache. With it, a create takes no longer
//! beside 100,000 snapshots than beside ten.
//!
//! A view that starts from a digest lacks most listings. So it only ever adds: before any other change is read or
//! decided, and before a summary is written, it gives way to the full state.

use tracing::debug;

use super::files::LogFiles;
use super::view::{LogView, Step};
use crate::format::store::{Change, History, Listing, State, StoreFormat, Summary, Version};
use crate::store::cache::Cache;

const CACHE_NAME: &str = "digest/state";

/// With fewer snapshots, the full state is read about as quickly.
const WORTH_A_DIGEST: usize = if cfg!(test) { 2 } else { 500 };

/// The view that the cache has. Whether the store's log continues it has yet to be checked.
pub(super) fn load(cache: &Cache, files: &LogFiles) -> Option<LogView> {
    let file = cache.get(CACHE_NAME)?;
    let (head, sealed) = file.split_first_chunk()?;
    let head = u64::from_le_bytes(*head);
    let mut view = LogView::empty(StoreFormat::Two);
    view.advance([(head, Step::Summary(files.open_summary(&sealed_as(head), sealed)?))]);
    Some(LogView { is_digest: true, ..view })
}

/// Saves a digest, if the full state has had to be read and is large.
pub(in crate::store) fn save(cache: &Cache, files: &LogFiles, view: &LogView) {
    let snapshots: usize = view.state.histories.values().map(|history| history.snapshots.len()).sum();
    if view.is_digest || view.format == StoreFormat::One || !view.lost.is_empty() || snapshots < WORTH_A_DIGEST {
        return;
    }
    debug!(head = view.head, snapshots, "saving a digest of the state");
    let summary = Summary { entry: view.head_hash, state: digest_of(&view.state) };
    if let Ok(sealed) = files.seal_summary(&sealed_as(view.head), &summary) {
        cache.put(CACHE_NAME, &[&view.head.to_le_bytes()[..], &sealed].concat());
    }
}

/// Removes the digest, which may name snapshots that have been forgotten since.
pub(in crate::store) fn remove(cache: &Cache) {
    cache.remove(CACHE_NAME);
}

/// No file of a store has this path, so a digest never passes for a summary.
fn sealed_as(head: u64) -> String {
    format!("digest/{head}")
}

/// Whether a digest is still right after this change.
pub(super) fn only_adds(change: &Change) -> bool {
    matches!(
        change,
        Change::AddPack(..)
            | Change::AddSegment(..)
            | Change::RetireSegment(_)
            | Change::MarkDamaged(_)
            | Change::AddSnapshot(..)
    )
}

/// All of the state, but of the ordinary snapshots only those that have a name or can be the latest.
fn digest_of(state: &State) -> State {
    let State { histories, packs, segments, fence, removed_keys, lost_entries, fields } = state;
    let mut digest = State {
        histories: Default::default(),
        packs: packs.clone(),
        segments: segments.clone(),
        fence: *fence,
        removed_keys: removed_keys.clone(),
        lost_entries: lost_entries.clone(),
        fields: fields.clone(),
    };
    for (source, history) in histories {
        let is_ordinary = |listing: &&Listing| matches!(listing.version, Version::Saved(_));
        let ordinary = history.snapshots.iter().filter(is_ordinary);
        let latest = ordinary.max_by_key(|listing| (!listing.backdated, listing.version)).map(|listing| listing.id);
        let is_needed =
            |listing: &&Listing| !is_ordinary(listing) || listing.name.is_some() || Some(listing.id) == latest;
        let snapshots = history.snapshots.iter().filter(is_needed).cloned().collect();
        digest.histories.insert(source.clone(), History { snapshots, fields: history.fields.clone(), ..*history });
    }
    digest
}
