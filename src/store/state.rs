//! What the log says: the changes that entries hold, and the state that they add up to.
//!
//! Applying a change never fails, so that a log with a gap still gives all that it can.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::KeyId;
use crate::format::{FileName, Label, ObjectId, SourceId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Version {
    /// `v1`, `v2`, ...
    Saved(u64),
    /// `u1`, `u2`, ...: what a restore displaced.
    Safety(u64),
    /// Found by repair after its log entry was lost.
    Salvaged,
}

impl Version {
    pub fn is_safety(self) -> bool {
        matches!(self, Self::Safety(_))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saved(number) => f.pad(&format!("v{number}")),
            Self::Safety(number) => f.pad(&format!("u{number}")),
            Self::Salvaged => f.pad("salvaged"),
        }
    }
}

/// What `list` shows of a snapshot. The rest is in its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// The id of the record.
    pub id: ObjectId,
    pub version: Version,
    pub name: Option<Label>,
    pub created: Time,
    pub files: u64,
    pub bytes: u64,
    pub added_bytes: u64,
    pub gaps: u64,
    /// An import dated before its predecessor, which `latest` passes over.
    pub backdated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    /// The highest version ever given, and the id that it was given to, if that is known.
    pub last_saved: u64,
    pub last_saved_id: Option<ObjectId>,
    pub last_safety: u64,
    /// The id of the history's first version, in whichever store that was made. It tells namesakes apart.
    pub first_id: Option<ObjectId>,
    /// In commit order.
    pub snapshots: Vec<Listing>,
}

/// Marks the packs that a long run committed before it had a snapshot to name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ResumePoint {
    /// Random, and the same for all of one writer's resume points.
    pub writer: u64,
    pub time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PackInfo {
    pub size: u64,
    pub resume_point: Option<ResumePoint>,
    /// Readers still try a damaged pack; writers count nothing in it as present.
    pub damaged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentInfo {
    pub size: u64,
    pub rows: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Change {
    AddPack(FileName, PackInfo),
    RetirePack(FileName),
    MarkDamaged(FileName),
    AddSegment(FileName, SegmentInfo),
    RetireSegment(FileName),
    AddSnapshot(SourceId, Listing),
    Forget(SourceId, ObjectId),
    /// Keeps versions up to this one from being given out, as a lost entry may have given them.
    Reserve(SourceId, Version),
    /// No file named below this number may be committed from now on.
    Fence(u64),
    RemoveKey(KeyId),
    /// The entry with this number is missing or unreadable, and repair has dealt with it.
    RecordLoss(u64),
    /// The history is a copy of one that began with this id.
    Inherit(SourceId, ObjectId),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub histories: BTreeMap<SourceId, History>,
    pub packs: BTreeMap<FileName, PackInfo>,
    pub segments: BTreeMap<FileName, SegmentInfo>,
    pub fence: u64,
    pub removed_keys: BTreeSet<KeyId>,
    pub lost_entries: BTreeSet<u64>,
}

impl State {
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::AddPack(name, info) => drop(self.packs.insert(*name, *info)),
            Change::RetirePack(name) => drop(self.packs.remove(name)),
            Change::MarkDamaged(name) => self.packs.get_mut(name).into_iter().for_each(|pack| pack.damaged = true),
            Change::AddSegment(name, info) => drop(self.segments.insert(*name, *info)),
            Change::RetireSegment(name) => drop(self.segments.remove(name)),
            Change::AddSnapshot(source, listing) => {
                let history = self.histories.entry(source.clone()).or_default();
                history.reserve(listing.version, Some(listing.id));
                // Repair may have salvaged it while its writer was still about to commit.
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
            Change::RemoveKey(id) => drop(self.removed_keys.insert(*id)),
            Change::RecordLoss(number) => drop(self.lost_entries.insert(*number)),
            Change::Inherit(source, id) => self.histories.entry(source.clone()).or_default().first_id = Some(*id),
        }
    }

    /// The state as it would be after `changes`.
    pub fn after<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut state = self.clone();
        changes.into_iter().for_each(|change| state.apply(change));
        state
    }

    /// A source's snapshots in commit order; none if the store has never seen it.
    pub fn snapshots(&self, source: &SourceId) -> &[Listing] {
        self.histories.get(source).map_or(&[], |history| &history.snapshots)
    }

    pub fn all_snapshots(&self) -> impl Iterator<Item = (&SourceId, &Listing)> {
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

impl History {
    fn reserve(&mut self, version: Version, id: Option<ObjectId>) {
        match version {
            Version::Saved(number) if number > self.last_saved => {
                (self.last_saved, self.last_saved_id, self.first_id) = (number, id, self.first_id.or(id));
            }
            Version::Safety(number) => self.last_safety = self.last_safety.max(number),
            _ => {}
        }
    }
}
