//! gc's look at one state of the store. It fails unless all that gc must rely on can be read.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::inventory::Inventory;
use super::needs::{Needs, newest_first};
use super::usage::Usage;
use crate::backend::Listed;
use crate::base::error::{Error, Result};
use crate::base::remedy::Remedy;
use crate::format::{FileName, Folder};
use crate::snapshot::Trees;
use crate::store::{Reader, State, Store};

/// What gc leaves alone, because a writer may still be at work on it. This spares effort, not data.
#[derive(Clone, Copy)]
pub(super) struct Grace(pub Option<Timestamp>);

impl Grace {
    fn covers(self, time: Timestamp) -> bool {
        self.0.is_some_and(|now| now.duration_since(time).abs() < SignedDuration::from_hours(24))
    }

    /// Every resume point of a writer whose last one is recent.
    pub fn spared_packs(self, state: &State) -> BTreeSet<FileName> {
        let resume_points = || state.packs.iter().filter_map(|(name, pack)| Some((*name, pack.resume_point?)));
        let recent = resume_points().filter(|(_, resume_point)| self.covers(resume_point.time.timestamp()));
        let active: HashSet<u64> = recent.map(|(_, resume_point)| resume_point.writer).collect();
        resume_points()
            .filter(|(_, resume_point)| active.contains(&resume_point.writer))
            .map(|(name, _)| name)
            .collect()
    }

    pub fn leftovers(self, inventory: &Inventory) -> Leftovers {
        let old = |file: &Listed| !self.covers(file.modified);
        let strays = inventory.strays().filter(|(_, file)| old(file)).map(|(name, file)| (*name, file.clone()));
        let young = inventory.strays().map(|(_, file)| file).chain(&inventory.unfinished).filter(|file| !old(file));
        Leftovers {
            strays: strays.collect(),
            unfinished: inventory.unfinished.iter().filter(|file| old(file)).cloned().collect(),
            spared_bytes: young.map(|file| file.size).sum(),
        }
    }
}

/// The files that the log does not name and that have had their grace.
pub(super) struct Leftovers {
    pub strays: Vec<(FileName, Listed)>,
    pub unfinished: Vec<Listed>,
    /// The size of the others.
    pub spared_bytes: u64,
}

impl Leftovers {
    pub fn bytes(&self) -> u64 {
        self.strays.iter().map(|(_, file)| file).chain(&self.unfinished).map(|file| file.size).sum()
    }
}

pub(super) struct Survey {
    pub reader: Arc<Reader>,
    pub needs: Needs,
    pub usage: Usage,
    pub leftovers: Leftovers,
    /// Whether something needed can be read only from packs that are marked as damaged.
    pub relies_on_damage: bool,
}

impl Survey {
    pub fn take(store: &Store, inventory: &Inventory, grace: Grace) -> Result<Self> {
        store.check_writable()?;
        if let Some(seen) = inventory.lost_tail() {
            let head = inventory.head;
            return Err(Error::damaged(format!("the log ends at entry {head}, but a file was written after {seen}")));
        }
        if let Some((_, fault)) = inventory.lost_packs().next() {
            return Err(Error::damaged(fault));
        }
        let state = &inventory.state;
        let reader = Arc::new(Reader::at(store, state.clone())?);
        let needs = Needs::of(&Trees::new(reader.clone()), newest_first(state))?;
        let index = reader.index();
        let absent = needs.absent_from(&index)?;
        let mut lost = !needs.unreadable.is_empty();
        for (id, _) in &absent {
            lost = lost || index.copies(id)?.is_empty();
        }
        if lost {
            return Err(snapshots_damaged());
        }
        let mut spared = grace.spared_packs(state);
        spared.retain(|name| !state.packs[name].damaged);
        let usage = Usage::measure(&index, &needs, &spared)?;
        if let Some(name) = usage.unknown_pack() {
            return Err(Error::damaged(format!("{} cannot be read", Folder::Packs.path(&name))));
        }
        let leftovers = grace.leftovers(inventory);
        Ok(Self { reader, needs, usage, leftovers, relies_on_damage: !absent.is_empty() })
    }
}

pub(super) fn snapshots_damaged() -> Error {
    Error::damaged("data that a listed snapshot needs cannot be read").with_remedy(Remedy::RepairOrForget)
}
