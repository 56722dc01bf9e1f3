//! What the log says: the changes that entries hold, and the state that they add up to.
//!
//! Applying a change never fails, so that a log with a lost entry still gives all that it can.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::history::{History, Listing, Version};
use super::key::KeyId;
use crate::format::{FileName, HistoryId, ObjectId, Time};

/// Marks the packs that a long run committed before it had a snapshot to name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ResumePoint {
    /// Random, and the same for all of one writer's resume points.
    pub writer: u64,
    pub time: Time,
}

/// What the log says of a live pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PackInfo {
    pub size: u64,
    pub resume_point: Option<ResumePoint>,
    /// Readers still try a damaged pack; writers count nothing in it as present.
    pub damaged: bool,
}

impl PackInfo {
    /// An undamaged pack that belongs to no resume point.
    pub fn of_size(size: u64) -> Self {
        Self { size, resume_point: None, damaged: false }
    }
}

/// What the log says of a live segment of the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentInfo {
    pub size: u64,
    pub rows: u64,
}

/// One step from a state to the next. A pack or segment is live from its addition to its retirement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Change {
    AddPack(FileName, PackInfo),
    RetirePack(FileName),
    MarkDamaged(FileName),
    AddSegment(FileName, SegmentInfo),
    RetireSegment(FileName),
    AddSnapshot(HistoryId, Listing),
    Forget(HistoryId, ObjectId),
    /// Keeps versions up to this one from being given out, as a lost entry may have given them.
    Reserve(HistoryId, Version),
    /// From now on no file may be committed whose [`FileName::seen`] is below this number. That lets gc delete an
    /// uncommitted file although its writer may still be running.
    Fence(u64),
    RemoveKey(KeyId),
    /// The entry with this number is missing or unreadable, and repair has dealt with it.
    RecordLoss(u64),
    /// The history is a copy of one that began with this id.
    Inherit(HistoryId, ObjectId),
}

/// All that exists in a store after some log entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub histories: BTreeMap<HistoryId, History>,
    pub packs: BTreeMap<FileName, PackInfo>,
    pub segments: BTreeMap<FileName, SegmentInfo>,
    /// The highest [`Change::Fence`] so far.
    pub fence: u64,
    pub removed_keys: BTreeSet<KeyId>,
    /// The entries whose loss repair has recorded.
    pub lost_entries: BTreeSet<u64>,
}

impl State {
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::AddPack(name, info) => {
                self.packs.insert(*name, *info);
            }
            Change::RetirePack(name) => {
                self.packs.remove(name);
            }
            Change::MarkDamaged(name) => {
                if let Some(pack) = self.packs.get_mut(name) {
                    pack.damaged = true;
                }
            }
            Change::AddSegment(name, info) => {
                self.segments.insert(*name, *info);
            }
            Change::RetireSegment(name) => {
                self.segments.remove(name);
            }
            Change::AddSnapshot(source, listing) => {
                let history = self.histories.entry(source.clone()).or_default();
                history.reserve(listing.version, Some(listing.id));
                // Repair may have salvaged this snapshot just before its writer committed. It is listed only once.
                history.snapshots.retain(|other| other.id != listing.id);
                history.snapshots.push(listing.clone());
            }
            Change::Forget(source, id) => {
                if let Some(history) = self.histories.get_mut(source) {
                    history.snapshots.retain(|listing| listing.id != *id);
                }
            }
            Change::Reserve(source, version) => {
                self.histories.entry(source.clone()).or_default().reserve(*version, None);
            }
            Change::Fence(number) => self.fence = self.fence.max(*number),
            Change::RemoveKey(id) => {
                self.removed_keys.insert(*id);
            }
            Change::RecordLoss(number) => {
                self.lost_entries.insert(*number);
            }
            Change::Inherit(source, id) => self.histories.entry(source.clone()).or_default().first_id = Some(*id),
        }
    }

    /// The state as it would be after `changes`.
    pub fn after<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut state = self.clone();
        for change in changes {
            state.apply(change);
        }
        state
    }

    /// A source's snapshots in commit order; none if the store has never seen it.
    pub fn snapshots(&self, source: &HistoryId) -> &[Listing] {
        self.histories.get(source).map_or(&[], |history| &history.snapshots)
    }

    pub fn all_snapshots(&self) -> impl Iterator<Item = (&HistoryId, &Listing)> {
        self.histories.iter().flat_map(|(source, history)| history.snapshots.iter().map(move |one| (source, one)))
    }

    /// Whether a pack is live and not known to be damaged.
    pub fn is_sound(&self, pack: &FileName) -> bool {
        self.packs.get(pack).is_some_and(|pack| !pack.damaged)
    }

    /// Whether a pack that was live and sound in `earlier` is no longer so.
    pub fn has_lost_packs_since(&self, earlier: &Self) -> bool {
        earlier.packs.iter().any(|(name, pack)| !pack.damaged && !self.is_sound(name))
    }
}
