//! The packs, segments and unfinished uploads that lie in a store, beside what its log says.
//!
//! A file whose name we would not have made is never in here, so it is never deleted.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::{Listed, UNFINISHED};
use crate::base::error::Result;
use crate::base::remedy::Remedy;
use crate::format::{FileName, Folder};
use crate::store::{LOG, State, Store};

pub(super) struct Inventory {
    /// From before the listing, so each of its files was there to be listed unless it was retired since.
    earlier: Arc<State>,
    /// From after the listing, so a file that is not in it was not live at that moment.
    pub state: Arc<State>,
    pub head: u64,
    pub packs: BTreeMap<FileName, Listed>,
    pub segments: BTreeMap<FileName, Listed>,
    pub unfinished: Vec<Listed>,
}

impl Inventory {
    pub fn take(store: &Store) -> Result<Self> {
        let earlier = store.state();
        let folders = [Folder::Packs.name(), Folder::Index.name(), UNFINISHED];
        let list = |folder: &&str| store.backend().list(folder, "");
        let listed: Vec<Vec<Listed>> = store.overlapped(|| folders.par_iter().map(list).collect::<Result<_>>())?;
        store.refresh()?;
        let log = store.log();
        let all = || listed.iter().flatten();
        let ours = |folder: Folder| all().filter_map(|file| Some((folder.parse(&file.name)?, file.clone()))).collect();
        Ok(Self {
            earlier,
            state: log.state,
            head: log.head,
            packs: ours(Folder::Packs),
            segments: ours(Folder::Index),
            unfinished: all().filter(|file| is_unfinished_upload(&file.name)).cloned().collect(),
        })
    }

    /// The packs that the log does not name: uncommitted, or retired and not yet deleted.
    pub fn stray_packs(&self) -> impl Iterator<Item = (&FileName, &Listed)> {
        self.packs.iter().filter(|(name, _)| !self.state.packs.contains_key(name))
    }

    pub fn strays(&self) -> impl Iterator<Item = (&FileName, &Listed)> {
        self.stray_packs().chain(self.segments.iter().filter(|(name, _)| !self.state.segments.contains_key(name)))
    }

    /// The newest entry that some file's writer had seen, if the log ends before it.
    pub fn lost_tail(&self) -> Option<u64> {
        self.strays().map(|(name, _)| name.seen).max().filter(|seen| *seen > self.head)
    }

    /// The live packs that the listing shows to be lost and that are not marked so yet, each with its fault in words.
    pub fn lost_packs(&self) -> impl Iterator<Item = (FileName, String)> {
        self.state.packs.iter().filter(|(_, pack)| !pack.damaged).filter_map(|(name, pack)| {
            let fault = self.fault_of(Folder::Packs, name, pack.size)?;
            Some((*name, format!("{} {fault}", Folder::Packs.path(name))))
        })
    }

    /// What is wrong with a live file, as far as a listing shows.
    pub fn fault_of(&self, folder: Folder, name: &FileName, size: u64) -> Option<&'static str> {
        let (files, expected) = match folder {
            Folder::Packs => (&self.packs, self.earlier.packs.contains_key(name)),
            Folder::Index => (&self.segments, self.earlier.segments.contains_key(name)),
        };
        match files.get(name) {
            None => expected.then_some("is missing"),
            Some(file) => (file.size != size).then_some("has the wrong size"),
        }
    }
}

/// The names that the local backend, the SFTP backend and `init` give to what they have not finished.
fn is_unfinished_upload(path: &str) -> bool {
    let Some(name) = path.strip_prefix(UNFINISHED).and_then(|rest| rest.strip_prefix('/')) else { return false };
    let made_of =
        |text: &str, length, allowed: fn(&u8) -> bool| text.len() == length && text.as_bytes().iter().all(allowed);
    match name.strip_prefix(".snapkeep-") {
        Some(random) => made_of(random, 16, u8::is_ascii_alphanumeric),
        None => made_of(name.strip_prefix("probe-").unwrap_or(name), 32, u8::is_ascii_hexdigit),
    }
}

/// Marks the packs that a listing shows to be lost, so that no new snapshot rests on them. Returns their faults.
pub(crate) fn mark_lost_packs(store: &Store) -> Result<Vec<String>> {
    let (lost, faults) = Inventory::take(store)?.lost_packs().unzip();
    store.mark_damaged(lost)?;
    Ok(faults)
}

/// Fails if a listing shows packs to be lost, after marking them.
pub(crate) fn check_packs_exist(store: &Store) -> Result<()> {
    let faults = mark_lost_packs(store)?;
    let Some(fault) = faults.first() else { return Ok(()) };
    Err(crate::Error::damaged(format!("in {}, {fault}", store.address())).with_remedy(Remedy::RepairDestination))
}

/// The bytes in the store's packs, index, log and unfinished uploads, waste included.
pub(crate) fn space_used(store: &Store) -> Result<u64> {
    let folders = [Folder::Packs.name(), Folder::Index.name(), LOG, UNFINISHED];
    let size = |folder: &&str| Ok(store.backend().list(folder, "")?.iter().map(|file| file.size).sum::<u64>());
    store.overlapped(|| folders.par_iter().map(size).sum())
}
