//! What the log says: the changes that entries hold, and the state that they add up to.
//!
//! Applying a change never fails, so that a log with a lost entry still gives all that it can.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::checkpoint::ProjectRoot;
use super::history::{History, Listing, Version};
use super::key::{KeyId, Rotation};
use super::listings::{self, ListChange};
use super::parity::Parity;
use super::writers::{self, AppendOnly, Machine};
use crate::format::{Assignment, Extensible, Field, Fields, FileName, HistoryId, ObjectId, Time};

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
    /// Puts a listing in the place of the one with this id. From here on, the changes are those of format 2.
    Relist(HistoryId, ObjectId, Listing),
    SetOnStore(Assignment),
    SetOnHistory(HistoryId, Assignment),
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
    #[serde(skip)]
    pub fields: Fields,
}

impl Extensible for State {
    fn all_fields(&self) -> Vec<&Fields> {
        let mut all = vec![&self.fields];
        for history in self.histories.values() {
            all.push(&history.fields);
            all.extend(history.snapshots.iter().map(|listing| &listing.fields));
        }
        all
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        let mut all = vec![&mut self.fields];
        for history in self.histories.values_mut() {
            all.push(&mut history.fields);
            all.extend(history.snapshots.iter_mut().map(|listing| &mut listing.fields));
        }
        all
    }
}

impl State {
    /// The features without which the store must not be read. This release knows none. Every entry repeats them.
    pub const NEEDED_TO_READ: Field<BTreeSet<String>> = Field::number(0);
    /// The entries up to this number are void, and its base stands for them. Every entry repeats it.
    pub const FLOOR: Field<u64> = Field::number(1);
    /// The features without which the store must not be changed.
    pub const NEEDED_TO_WRITE: Field<BTreeSet<String>> = Field::number(2);
    /// How much parity the contents of files get.
    pub const PARITY: Field<Parity> = Field::number(3);
    /// The first entry of format 2, in a store that was made as format 1.
    pub const UPGRADED_AT: Field<u64> = Field::number(4);
    /// The last replacement of the master key.
    pub const ROTATION: Field<Rotation> = Field::number(5);

    /// The one machine that may change the store.
    pub const SINGLE_WRITER: Field<Machine> = Field::number(6);
    /// Present if only one machine may remove anything.
    pub const APPEND_ONLY: Field<AppendOnly> = Field::number(7);

    pub fn single_writer(&self) -> Option<Machine> {
        self.fields.get(&Self::SINGLE_WRITER)
    }

    pub fn is_append_only(&self) -> bool {
        self.fields.has(&Self::APPEND_ONLY)
    }

    pub fn trusted_machine(&self) -> Option<Machine> {
        self.fields.get(&Self::APPEND_ONLY)?.trusted
    }

    /// The changes that name the store's single writer or, with `None`, let every machine write.
    pub fn naming_writer(&self, writer: Option<&Machine>) -> Vec<Change> {
        self.setting(&Self::SINGLE_WRITER, writer, writers::SINGLE_WRITER)
    }

    /// The changes that make the store append-only.
    pub fn naming_trusted(&self, trusted: Option<Machine>) -> Vec<Change> {
        self.setting(&Self::APPEND_ONLY, Some(&AppendOnly { trusted }), writers::APPEND_ONLY)
    }

    /// Sets or unsets a field, together with the feature that keeps earlier releases from passing over it.
    fn setting<T: Serialize>(&self, field: &Field<T>, value: Option<&T>, feature: &str) -> Vec<Change> {
        let mut features = self.fields.get(&Self::NEEDED_TO_WRITE).unwrap_or_default();
        let assignment = if let Some(value) = value {
            features.insert(feature.to_owned());
            field.set_to(value)
        } else {
            features.remove(feature);
            field.unset()
        };
        vec![Change::SetOnStore(assignment), Change::SetOnStore(Self::NEEDED_TO_WRITE.set_to(&features))]
    }

    pub fn floor(&self) -> u64 {
        self.fields.get(&Self::FLOOR).unwrap_or(0)
    }

    pub fn parity(&self) -> Parity {
        self.fields.get(&Self::PARITY).unwrap_or_default()
    }

    pub fn rotation(&self) -> Option<Rotation> {
        self.fields.get(&Self::ROTATION)
    }

    /// Which project the history is of, if any.
    pub fn project(&self, id: &HistoryId) -> Option<ProjectRoot> {
        self.histories.get(id)?.fields.get(&History::PROJECT)
    }

    pub fn holds_checkpoints(&self) -> bool {
        self.histories.values().any(|history| history.fields.has(&History::PROJECT))
    }

    pub fn apply<'a>(&mut self, changes: impl IntoIterator<Item = &'a Change>) {
        let mut lists: BTreeMap<&HistoryId, Vec<ListChange<'_>>> = BTreeMap::new();
        for change in changes {
            self.apply_except_to_lists(change);
            let (source, change) = match change {
                Change::AddSnapshot(source, listing) => (source, ListChange::Add(listing)),
                Change::Relist(source, id, listing) => (source, ListChange::Replace(*id, listing)),
                Change::Forget(source, id) => (source, ListChange::Remove(*id)),
                _ => continue,
            };
            lists.entry(source).or_default().push(change);
        }
        for (source, changes) in lists {
            if let Some(history) = self.histories.get_mut(source) {
                listings::apply(&mut history.snapshots, &changes);
            }
        }
    }

    fn apply_except_to_lists(&mut self, change: &Change) {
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
                self.histories.entry(source.clone()).or_default().reserve(listing.version, Some(listing));
            }
            Change::Forget(..) | Change::Relist(..) => {}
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
            Change::SetOnStore(assignment) => self.fields.assign(assignment),
            Change::SetOnHistory(source, assignment) => {
                self.histories.entry(source.clone()).or_default().fields.assign(assignment);
            }
        }
    }

    /// The state as it would be after `changes`.
    pub fn after<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut state = self.clone();
        state.apply(changes);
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
