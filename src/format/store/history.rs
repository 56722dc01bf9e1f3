//! A source's snapshots as the log lists them. A version is never given twice, even after its snapshot is forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::checkpoint::{IdleSteps, Move, ProjectRoot, Step, UnlistedMove};
use crate::base::path::RelPath;
use crate::format::{Field, Fields, Label, ObjectId, Time};

/// A snapshot's number in its history.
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

/// What the log says of a snapshot, which is enough to list it. The rest is in its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// The id of the record.
    pub id: ObjectId,
    pub version: Version,
    pub name: Option<Label>,
    pub created: Time,
    pub files: u64,
    pub bytes: u64,
    /// The size of the packs and segments that were written for it.
    pub added_bytes: u64,
    /// How many paths belong in the snapshot and were not saved.
    pub gaps: u64,
    /// An import that is dated before the previous snapshot. It does not count as the latest one.
    pub backdated: bool,
    #[serde(skip)]
    pub fields: Fields,
}

impl Listing {
    pub const MESSAGE: Field<String> = Field::number(0);
    pub const TAGS: Field<BTreeSet<Label>> = Field::number(1);
    /// How often its tags or message have been edited. Of two stores' listings, the one with more edits wins.
    pub const EDITS: Field<u64> = Field::number(2);
    /// Present if its objects have to be converted for a store of format 1, where it then has another id.
    pub const NEEDS_FORMAT_2: Field<()> = Field::number(3);
    /// The id that it had before it was first rewritten.
    pub const ORIGINAL_ID: Field<ObjectId> = Field::number(4);
    /// The patterns of the rewrites since it was made. They count as excludes of its rules.
    pub const TAKEN_OUT: Field<Vec<String>> = Field::number(5);
    /// As [`Self::EDITS`], for its name. A new tag here must not undo a name that was given in another store.
    pub const RENAMES: Field<u64> = Field::number(6);
    /// Present if it is a checkpoint: what asked for it. The step's message is in [`Self::MESSAGE`].
    pub const STEP: Field<Step> = Field::number(7);
    /// The steps between the checkpoint before it and itself.
    pub const IDLE_STEPS: Field<IdleSteps> = Field::number(8);
    /// Present if its hook had returned before it was complete, so that the agent was at work meanwhile.
    pub const OVERLAPS: Field<()> = Field::number(9);
    /// Present on a project's safety snapshot.
    pub const MOVE: Field<Move> = Field::number(10);

    /// Its number, if it is a checkpoint.
    pub fn checkpoint(&self) -> Option<u64> {
        match self.version {
            Version::Saved(number) if self.fields.has(&Self::STEP) => Some(number),
            _ => None,
        }
    }

    /// Its version as users see it: `v3`, `c3`, `u3` or `salvaged`.
    pub fn version_text(&self) -> String {
        match self.checkpoint() {
            Some(number) => format!("c{number}"),
            None => self.version.to_string(),
        }
    }

    pub fn overlaps(&self) -> bool {
        self.fields.has(&Self::OVERLAPS)
    }

    pub fn tags(&self) -> BTreeSet<Label> {
        self.fields.get(&Self::TAGS).unwrap_or_default()
    }

    pub fn has_tags(&self, wanted: &[Label]) -> bool {
        wanted.iter().all(|tag| self.tags().contains(tag))
    }

    pub fn edits(&self) -> u64 {
        self.fields.get(&Self::EDITS).unwrap_or(0)
    }

    pub fn renames(&self) -> u64 {
        self.fields.get(&Self::RENAMES).unwrap_or(0)
    }

    pub fn needs_format_2(&self) -> bool {
        self.fields.get(&Self::NEEDS_FORMAT_2).is_some()
    }

    /// The id by which other stores know it, whether or not it has been rewritten.
    pub fn original_id(&self) -> ObjectId {
        self.fields.get(&Self::ORIGINAL_ID).unwrap_or(self.id)
    }
}

/// What a history remembers of one rewrite of its snapshots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rewrite {
    /// A snapshot from this time or earlier that is not listed may hold what was taken out.
    pub time: Time,
    pub patterns: Vec<String>,
}

/// The snapshots of one source on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    /// The highest version ever given to an ordinary snapshot.
    pub last_saved: u64,
    /// The snapshot that `last_saved` was given to, if that is known.
    pub last_saved_id: Option<ObjectId>,
    /// The highest version ever given to a safety snapshot.
    pub last_safety: u64,
    /// The id of the history's first version, in whichever store that was made. It tells apart two unrelated
    /// histories that have the same name.
    pub first_id: Option<ObjectId>,
    /// In commit order.
    pub snapshots: Vec<Listing>,
    #[serde(skip)]
    pub fields: Fields,
}

impl History {
    /// When the snapshot with the version `last_saved` was made, if it may have another id in another store.
    pub const LAST_CREATED: Field<Time> = Field::number(0);
    /// The versions below `last_saved` that a copy passed over because they were damaged, and that are still welcome.
    pub const AWAITED: Field<BTreeSet<u64>> = Field::number(1);
    pub const REWRITES: Field<Vec<Rewrite>> = Field::number(2);
    /// Present if it holds the checkpoints of a project.
    pub const PROJECT: Field<ProjectRoot> = Field::number(3);
    /// When that project's directory was first found to be gone.
    pub const GONE_SINCE: Field<Time> = Field::number(4);
    /// The paths that a rewind found ignored, each with the last checkpoint that has to spare it.
    pub const SPARED: Field<BTreeMap<RelPath, u64>> = Field::number(5);
    /// An undo goes to a safety snapshot up to this number only if it is named. One that came later is gone.
    pub const UNDO_BARRIER: Field<u64> = Field::number(6);
    /// The project's restores whose safety snapshots were never taken or are forgotten, the oldest first.
    pub const UNLISTED_MOVES: Field<Vec<UnlistedMove>> = Field::number(7);

    pub fn rewrites(&self) -> Vec<Rewrite> {
        self.fields.get(&Self::REWRITES).unwrap_or_default()
    }

    pub fn awaited(&self) -> BTreeSet<u64> {
        self.fields.get(&Self::AWAITED).unwrap_or_default()
    }

    pub fn unlisted_moves(&self) -> Vec<UnlistedMove> {
        self.fields.get(&Self::UNLISTED_MOVES).unwrap_or_default()
    }

    /// The unlisted moves that can still matter, as they are not older than every checkpoint.
    pub fn recent_unlisted_moves(&self) -> Vec<UnlistedMove> {
        let oldest = self.snapshots.iter().find_map(Listing::checkpoint).unwrap_or(0);
        self.unlisted_moves().into_iter().filter(|one| one.last_saved >= oldest).collect()
    }

    pub fn undo_barrier(&self) -> u64 {
        self.fields.get(&Self::UNDO_BARRIER).unwrap_or(0)
    }

    /// Keeps `version` and all below it from being given out. `holder` is the snapshot that has it, if that is known.
    pub(super) fn reserve(&mut self, version: Version, holder: Option<&Listing>) {
        match version {
            Version::Saved(number) if number > self.last_saved => {
                self.last_saved = number;
                self.last_saved_id = holder.map(Listing::original_id);
                self.first_id = self.first_id.or(self.last_saved_id);
                match holder.filter(|listing| listing.needs_format_2()) {
                    Some(listing) => self.fields.set(&Self::LAST_CREATED, &listing.created),
                    None => self.fields.assign(&Self::LAST_CREATED.unset()),
                }
            }
            Version::Safety(number) => self.last_safety = self.last_safety.max(number),
            Version::Saved(_) | Version::Salvaged => {}
        }
    }
}
