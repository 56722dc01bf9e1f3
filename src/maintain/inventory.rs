//! The files that lie in a store, compared with what its log says.
//!
//! Others may commit while the store is listed. So the log is read before and after the listing, and a file is called
//! missing or stray only if no such commit can explain it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::backend::{StoredFile, UNFINISHED};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::format::store::State;
use crate::format::{FileName, Folder};
use crate::store::{Store, StoredFiles};

/// What is wrong with a file of the store. As text it follows the file's name.
pub(super) enum Fault {
    Missing,
    WrongSize,
    Damaged,
    /// The log has marked the pack as damaged.
    MarkedEarlier,
    /// The local disk fails to read it.
    Unreadable(Error),
    /// The log entry opens, but the next one names another hash.
    OutOfChain,
    /// A sync tool has set the log entry aside.
    Conflict,
}

impl Fault {
    /// The fault that an error from reading a file shows. An error that says nothing about the file is passed on.
    pub fn shown_by(error: Error, store: &Store) -> Result<Self> {
        match error.kind() {
            ErrorKind::NotFound => Ok(Self::Missing),
            ErrorKind::Damaged => Ok(Self::Damaged),
            ErrorKind::Io if !store.has_transient_errors() => Ok(Self::Unreadable(error)),
            _ => Err(error),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("is missing"),
            Self::WrongSize => f.write_str("has the wrong size"),
            Self::Damaged => f.write_str("is damaged"),
            Self::MarkedEarlier => f.write_str("was found damaged earlier"),
            Self::Unreadable(error) => write!(f, "cannot be read ({error})"),
            Self::OutOfChain => f.write_str("is not the entry that the next one follows"),
            Self::Conflict => {
                f.write_str("is a conflict copy: two machines have committed to synced copies of the store")
            }
        }
    }
}

/// A live pack that is missing or has the wrong size.
pub(crate) struct LostPack {
    pub name: FileName,
    fault: Fault,
}

impl LostPack {
    pub fn path(&self) -> String {
        Folder::Packs.path(&self.name)
    }
}

impl fmt::Display for LostPack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path(), self.fault)
    }
}

pub(super) struct Inventory {
    /// From before the listing, so each of its files was there to be listed unless it was retired since.
    earlier: Arc<State>,
    /// From after the listing, so a file that is not in it was not live at that moment.
    pub state: Arc<State>,
    /// The number of the log entry that `state` is from.
    pub head: u64,
    files: StoredFiles,
}

impl Inventory {
    pub fn take(store: &Store) -> Result<Self> {
        Self::of_folders(store, &[Folder::Packs.name(), Folder::Index.name(), Folder::Parity.name(), UNFINISHED])
    }

    fn of_folders(store: &Store, folders: &[&str]) -> Result<Self> {
        let earlier = store.state();
        let files = store.list_files(folders)?;
        store.refresh()?;
        let log = store.log();
        Ok(Self { earlier, state: log.state, head: log.head, files })
    }

    pub fn unfinished_uploads(&self) -> &[StoredFile] {
        &self.files.unfinished
    }

    /// The packs that the log does not name: uncommitted, or retired and not yet deleted.
    pub fn stray_packs(&self) -> impl Iterator<Item = (&FileName, &StoredFile)> {
        self.files.packs.iter().filter(|(name, _)| !self.state.packs.contains_key(name))
    }

    pub fn has_parity(&self, pack: &FileName) -> bool {
        self.files.parity.contains_key(pack)
    }

    /// The size of each pack's parity, where it has any.
    pub fn parity_sizes(&self) -> BTreeMap<FileName, u64> {
        self.files.parity.iter().map(|(name, file)| (*name, file.size)).collect()
    }

    /// The packs and the segments that the log does not name, and the parity of such packs.
    pub fn strays(&self) -> impl Iterator<Item = (&FileName, &StoredFile)> {
        let stray_segments = self.files.segments.iter().filter(|(name, _)| !self.state.segments.contains_key(name));
        let stray_parity = self.files.parity.iter().filter(|(name, _)| !self.state.packs.contains_key(name));
        self.stray_packs().chain(stray_segments).chain(stray_parity)
    }

    /// The newest entry that some file's writer had seen, if the log ends before it and so has lost its end.
    pub fn lost_tail(&self) -> Option<u64> {
        self.strays().map(|(name, _)| name.seen).max().filter(|seen| *seen > self.head)
    }

    /// The live packs that the listing shows to be lost, and that are not marked as damaged yet.
    pub fn lost_packs(&self) -> Vec<LostPack> {
        let mut lost = Vec::new();
        for (name, pack) in &self.state.packs {
            if !pack.damaged
                && let Some(fault) = self.fault_of(Folder::Packs, name, pack.size)
            {
                lost.push(LostPack { name: *name, fault });
            }
        }
        lost
    }

    /// If the log has lost its end or a pack is lost, files that look like garbage may hold the only copy of some data.
    pub fn refuse_lost_files(&self) -> Result<()> {
        if let Some(seen) = self.lost_tail() {
            let head = self.head;
            return Err(Error::damaged(format!("the log ends at entry {head}, but a file was written after {seen}")));
        }
        if let Some(pack) = self.lost_packs().first() {
            return Err(Error::damaged(pack.to_string()).with_path(pack.path()));
        }
        Ok(())
    }

    /// What is wrong with a live file that should have this size, as far as a listing shows.
    pub fn fault_of(&self, folder: Folder, name: &FileName, size: u64) -> Option<Fault> {
        let (listed, was_live_before_listing) = match folder {
            Folder::Packs => (self.files.packs.get(name), self.earlier.packs.contains_key(name)),
            Folder::Index => (self.files.segments.get(name), self.earlier.segments.contains_key(name)),
            // The log says nothing of parity.
            Folder::Parity => return None,
        };
        match listed {
            None if was_live_before_listing => Some(Fault::Missing),
            Some(file) if file.size != size => Some(Fault::WrongSize),
            _ => None,
        }
    }
}

/// The packs of an entry that a sync tool has set aside look like garbage, and hold the only copy of its snapshot.
pub(crate) fn refuse_conflict_copies(store: &Store) -> Result<()> {
    let Some((path, _)) = store.conflict_copies()?.pop() else { return Ok(()) };
    Err(Error::damaged(format!("{} {}", escape(&path), Fault::Conflict)).with_path(path).with_remedy(Remedy::Repair))
}

/// The packs that a listing shows to be lost, and that are not marked yet. Nothing is written.
pub(crate) fn find_lost_packs(store: &Store) -> Result<Vec<LostPack>> {
    Ok(Inventory::of_folders(store, &[Folder::Packs.name()])?.lost_packs())
}

fn find_and_mark_lost_packs(store: &Store) -> Result<Vec<LostPack>> {
    let lost = find_lost_packs(store)?;
    store.mark_damaged(lost.iter().map(|pack| pack.name).collect())?;
    Ok(lost)
}

/// Marks the packs that a listing shows to be lost, so that no new snapshot rests on them. Returns their faults.
pub(crate) fn mark_lost_packs(store: &Store) -> Result<Vec<String>> {
    Ok(find_and_mark_lost_packs(store)?.iter().map(LostPack::to_string).collect())
}

/// Fails if a listing shows packs to be lost, after marking them.
pub(crate) fn check_packs_exist(store: &Store) -> Result<()> {
    let lost = find_and_mark_lost_packs(store)?;
    let Some(first) = lost.first() else { return Ok(()) };
    Err(Error::damaged(format!("in {}, {first}", store.address()))
        .with_path(first.path())
        .with_remedy(Remedy::RepairDestination))
}
