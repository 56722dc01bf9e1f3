//! Which changes a client may make to an append-only store: those by which nothing that is there can be lost.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::base::text::count;
use crate::format::store::{Change, History, Listing, State, Version};
use crate::format::{HistoryId, ObjectId};

/// A history that is pushed for the first time leaps over the versions that were forgotten, but never over so many.
const MAX_VERSION_LEAP: u64 = 1_000_000_000;

/// Why a change is not a mere addition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    Forgets(HistoryId),
    Rewrites(HistoryId),
    /// A name keeps a snapshot from being forgotten.
    Unnames(HistoryId),
    Replaces(HistoryId),
    UsesUpVersions(HistoryId),
    AltersHistory(HistoryId),
    RetiresPack,
    RetiresSegment,
    RedescribesFile,
    MarksDamaged,
    RemovesKey,
    RaisesFence,
    RecordsLoss,
    RaisesFloor,
    Upgrades,
    RotatesKey,
    ChangesWriters,
    AltersStore,
}

impl Concern {
    /// Completes "the entry ...".
    pub fn in_words(&self, times: usize) -> String {
        let snapshots = count(times, "snapshot");
        match self {
            Self::Forgets(history) => format!("forgets {snapshots} of {history}"),
            Self::Rewrites(history) => format!("rewrites {snapshots} of {history}"),
            Self::Unnames(history) => format!("changes or removes the name of {snapshots} of {history}"),
            Self::Replaces(history) => format!("lists {snapshots} of {history} in the place of others"),
            Self::AltersHistory(history) => format!("changes what the store notes of {history}"),
            Self::UsesUpVersions(history) => format!("uses up the versions of {history}"),
            Self::RetiresPack => format!("retires {}", count(times, "pack")),
            Self::RetiresSegment => format!("retires {} of the index", count(times, "segment")),
            Self::RedescribesFile => format!("describes {} falsely", count(times, "file")),
            Self::MarksDamaged => format!("marks {} as damaged", count(times, "pack")),
            Self::RemovesKey => format!("removes {}", count(times, "key")),
            Self::RaisesFence => "shuts out the uploads that are under way".to_owned(),
            Self::RecordsLoss => "declares entries of the log lost".to_owned(),
            Self::RaisesFloor => "declares the earlier log void".to_owned(),
            Self::Upgrades => "changes the store's format or features".to_owned(),
            Self::RotatesKey => "replaces the master key".to_owned(),
            Self::ChangesWriters => "changes who may write or remove".to_owned(),
            Self::AltersStore => "changes a setting of the store".to_owned(),
        }
    }
}

/// The changes of one entry, sorted.
#[derive(Default)]
pub(super) struct Sorted {
    pub additions: Vec<Change>,
    /// How many of the others raise each concern.
    pub concerns: BTreeMap<Concern, usize>,
}

/// Sorts the changes of entry `number`, which follows `state`.
pub(super) fn sort(changes: &[Change], state: &State, number: u64) -> Sorted {
    let mut judge = Judge { state, number, lists: HashMap::new() };
    let mut sorted = Sorted::default();
    for change in changes {
        match judge.concern_of(change) {
            None => sorted.additions.push(change.clone()),
            Some(concern) => *sorted.concerns.entry(concern).or_default() += 1,
        }
    }
    sorted
}

/// Whether an honest client may send these changes. It has cause for a few that its trusted machine will ask about:
/// it has found damage, a name has moved to a later snapshot, or a restore was rolled back.
pub(super) fn may_come_from_a_client(changes: &[Change], state: &State, number: u64) -> bool {
    let forgets_only_safety_snapshots = || {
        changes.iter().all(|change| match change {
            Change::Forget(source, id) => {
                state.snapshots(source).iter().any(|one| one.id == *id && one.version.is_safety())
            }
            _ => true,
        })
    };
    sort(changes, state, number).concerns.keys().all(|concern| match concern {
        Concern::MarksDamaged | Concern::Unnames(_) => true,
        Concern::Forgets(_) => forgets_only_safety_snapshots(),
        _ => false,
    })
}

struct Judge<'a> {
    state: &'a State,
    number: u64,
    /// For each history that the entry has touched so far.
    lists: HashMap<&'a HistoryId, Listed<'a>>,
}

struct Listed<'a> {
    by_id: HashMap<ObjectId, &'a Listing>,
    versions: HashSet<Version>,
}

impl<'a> Judge<'a> {
    fn concern_of(&mut self, change: &'a Change) -> Option<Concern> {
        let state = self.state;
        match change {
            Change::AddPack(name, _) | Change::AddSegment(name, _) => {
                let is_live = state.packs.contains_key(name) || state.segments.contains_key(name);
                // gc may be deleting a file from below the fence.
                (is_live || !(state.fence..self.number).contains(&name.seen)).then_some(Concern::RedescribesFile)
            }
            Change::AddSnapshot(source, Listing { version, .. }) | Change::Reserve(source, version)
                if self.leaps(source, *version) =>
            {
                Some(Concern::UsesUpVersions(source.clone()))
            }
            Change::AddSnapshot(source, listing) => {
                let listed = self.listed(source);
                let has_version = listing.version != Version::Salvaged && listed.versions.contains(&listing.version);
                if has_version || listed.by_id.contains_key(&listing.id) {
                    return Some(Concern::Replaces(source.clone()));
                }
                listed.by_id.insert(listing.id, listing);
                listed.versions.insert(listing.version);
                None
            }
            Change::Relist(source, id, new) => match self.listed(source).by_id.get(id) {
                Some(old) if without_annotations(old) != without_annotations(new) => {
                    Some(Concern::Rewrites(source.clone()))
                }
                Some(old) if old.name.is_some() && new.name != old.name => Some(Concern::Unnames(source.clone())),
                _ => None,
            },
            Change::Reserve(..) => None,
            Change::Inherit(source, id) => {
                let first_id = state.histories.get(source).and_then(|history| history.first_id);
                first_id.is_some_and(|first| first != *id).then(|| Concern::AltersHistory(source.clone()))
            }
            Change::SetOnHistory(_, field) if field.is_to(&History::AWAITED) => None,
            Change::SetOnHistory(source, _) => Some(Concern::AltersHistory(source.clone())),
            Change::Forget(source, _) => Some(Concern::Forgets(source.clone())),
            Change::RetirePack(_) => Some(Concern::RetiresPack),
            Change::RetireSegment(_) => Some(Concern::RetiresSegment),
            Change::MarkDamaged(_) => Some(Concern::MarksDamaged),
            Change::RemoveKey(_) => Some(Concern::RemovesKey),
            Change::Fence(_) => Some(Concern::RaisesFence),
            Change::RecordLoss(_) => Some(Concern::RecordsLoss),
            Change::SetOnStore(field) => Some(if field.is_to(&State::FLOOR) {
                Concern::RaisesFloor
            } else if field.is_to(&State::ROTATION) {
                Concern::RotatesKey
            } else if field.is_to(&State::APPEND_ONLY) || field.is_to(&State::SINGLE_WRITER) {
                Concern::ChangesWriters
            } else if field.is_to(&State::UPGRADED_AT)
                || field.is_to(&State::NEEDED_TO_READ)
                || field.is_to(&State::NEEDED_TO_WRITE)
            {
                Concern::Upgrades
            } else {
                Concern::AltersStore
            }),
        }
    }

    fn leaps(&self, source: &HistoryId, version: Version) -> bool {
        let history = self.state.histories.get(source);
        let (number, last) = match version {
            Version::Saved(number) => (number, history.map(|history| history.last_saved)),
            Version::Safety(number) => (number, history.map(|history| history.last_safety)),
            Version::Salvaged => return false,
        };
        number.saturating_sub(last.unwrap_or(0)) > MAX_VERSION_LEAP
    }

    fn listed(&mut self, source: &'a HistoryId) -> &mut Listed<'a> {
        let snapshots = self.state.snapshots(source);
        self.lists.entry(source).or_insert_with(|| Listed {
            by_id: snapshots.iter().map(|listing| (listing.id, listing)).collect(),
            versions: snapshots.iter().map(|listing| listing.version).collect(),
        })
    }
}

/// A listing without what an edit changes.
fn without_annotations(listing: &Listing) -> Listing {
    let mut bare = Listing { name: None, ..listing.clone() };
    for field in [Listing::MESSAGE.unset(), Listing::TAGS.unset(), Listing::EDITS.unset(), Listing::RENAMES.unset()] {
        bare.fields.assign(&field);
    }
    bare
}
