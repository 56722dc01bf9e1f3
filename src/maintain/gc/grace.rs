//! What gc leaves alone because a writer may still be at work on it.
//!
//! This only saves that writer from starting again. No data depends on it, or on any clock: a writer whose files were
//! collected is refused at its commit.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};

use crate::backend::StoredFile;
use crate::format::FileName;
use crate::format::store::State;
use crate::maintain::inventory::Inventory;

/// Long enough for a nightly run that was cut short to be resumed by the next one.
const GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy)]
pub(super) enum Grace {
    /// Nothing is spared.
    None,
    /// What was written within the grace period of this moment is spared. That includes later times, since the
    /// writer's clock may be ahead.
    Around(Timestamp),
}

/// The files that the log does not name and that are too old to be spared.
#[derive(Default)]
pub(super) struct Leftovers {
    pub strays: Vec<(FileName, StoredFile)>,
    pub unfinished: Vec<StoredFile>,
    /// The size of those that are spared.
    pub spared_bytes: u64,
}

impl Grace {
    fn covers(self, time: Timestamp) -> bool {
        match self {
            Self::None => false,
            Self::Around(now) => now.duration_since(time).abs() < GRACE_PERIOD,
        }
    }

    /// The packs of every resume point of each writer whose last one is recent.
    pub fn spared_packs(self, state: &State) -> BTreeSet<FileName> {
        let mut active_writers = HashSet::new();
        for pack in state.packs.values() {
            if let Some(resume_point) = pack.resume_point
                && self.covers(resume_point.time.timestamp())
            {
                active_writers.insert(resume_point.writer);
            }
        }
        let mut spared = BTreeSet::new();
        for (name, pack) in &state.packs {
            if pack.resume_point.is_some_and(|resume_point| active_writers.contains(&resume_point.writer)) {
                spared.insert(*name);
            }
        }
        spared
    }

    pub fn leftovers(self, inventory: &Inventory) -> Leftovers {
        let mut leftovers = Leftovers::default();
        for (name, file) in inventory.strays() {
            if self.covers(file.modified) {
                leftovers.spared_bytes += file.size;
            } else {
                leftovers.strays.push((*name, file.clone()));
            }
        }
        for file in inventory.unfinished_uploads() {
            if self.covers(file.modified) {
                leftovers.spared_bytes += file.size;
            } else {
                leftovers.unfinished.push(file.clone());
            }
        }
        leftovers
    }
}

impl Leftovers {
    pub fn count(&self) -> usize {
        self.strays.len() + self.unfinished.len()
    }

    pub fn bytes(&self) -> u64 {
        self.strays.iter().map(|(_, file)| file).chain(&self.unfinished).map(|file| file.size).sum()
    }
}
