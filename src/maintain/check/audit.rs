//! Finding the files of a store that are missing or wrong. It reads the store itself and changes nothing.
//!
//! An error that may pass, such as a network's, ends the audit. It never counts against a file.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use tracing::debug;

use super::faults::Faults;
use super::log::check_log;
use super::share::Share;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::store::SegmentInfo;
use crate::format::{FileName, Folder, ObjectId};
use crate::maintain::inventory::{Fault, Inventory};
use crate::os::Phase;
use crate::store::{DuplicatedFile, Index, Reader, Store, is_damage, parity};

/// How many deltas are located at a time, which bounds the memory for their chains.
const DELTA_WINDOW: usize = 1 << 17;

/// How much of a pack is read.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::maintain) enum PackCheck {
    Everything,
    /// Its directory, and the rest only if it holds structure.
    Structure,
}

pub(in crate::maintain) struct Audit<'a> {
    store: &'a Store,
    pub inventory: Inventory,
    pub reader: Arc<Reader>,
    faults: Mutex<Faults>,
    index_is_wrong: AtomicBool,
    read_bytes: AtomicU64,
}

impl<'a> Audit<'a> {
    /// Begins with all that a listing and the log show.
    pub fn begin(store: &'a Store) -> Result<Self> {
        let inventory = Inventory::take(store)?;
        let mut faults = Faults { lost_tail: inventory.lost_tail(), ..Faults::default() };
        for (name, pack) in &inventory.state.packs {
            if let Some(fault) = inventory.fault_of(Folder::Packs, name, pack.size) {
                faults.packs.insert(*name, fault);
            } else if pack.damaged {
                faults.packs.insert(*name, Fault::MarkedEarlier);
            }
        }
        for (name, segment) in &inventory.state.segments {
            if let Some(fault) = inventory.fault_of(Folder::Index, name, segment.size) {
                faults.segments.insert(*name, fault);
            }
        }
        let reader = Arc::new(Reader::at(store, inventory.state.clone())?);
        Ok(Self {
            store,
            inventory,
            reader,
            faults: Mutex::new(faults),
            index_is_wrong: AtomicBool::new(false),
            read_bytes: AtomicU64::new(0),
        })
    }

    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Ordering::Relaxed)
    }

    fn count_read(&self, bytes: u64) {
        self.read_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn fault_from(&self, error: Error) -> Result<Fault> {
        Fault::shown_by(error, self.store)
    }

    /// Checks all but packs: both copies of the config and of each key, and the share of the log and the index.
    pub fn check_metadata(&self, share: Share) -> Result<()> {
        self.store.overlapped(|| {
            self.store.duplicated_files()?.into_par_iter().try_for_each(|file| self.check_duplicated(file))?;
            let log = check_log(self.store, &self.inventory, share)?;
            lock(&self.faults).log = log;
            let segments = self.inventory.state.segments.par_iter().filter(|(name, _)| share.has_file(name));
            segments.try_for_each(|(name, info)| self.check_segment(name, info))
        })
    }

    fn check_duplicated(&self, file: DuplicatedFile) -> Result<()> {
        let fault = match self.store.is_intact(&file) {
            Ok(true) => return Ok(()),
            Ok(false) => Fault::Damaged,
            Err(error) => self.fault_from(error)?,
        };
        lock(&self.faults).duplicated.insert(file.name.clone(), (file, fault));
        Ok(())
    }

    fn check_segment(&self, name: &FileName, info: &SegmentInfo) -> Result<()> {
        self.count_read(info.size);
        if let Err(error) = self.store.check_segment(name, info) {
            let fault = self.fault_from(error)?;
            lock(&self.faults).segments.entry(*name).or_insert(fault);
        }
        Ok(())
    }

    /// Checks each chosen pack that is not known to be at fault already.
    pub fn check_packs(&self, is_chosen: impl Fn(&FileName) -> bool, check: PackCheck) -> Result<()> {
        let index = self.reader.index();
        let at_fault: BTreeSet<FileName> = lock(&self.faults).packs.keys().copied().collect();
        let mut positions = Vec::new();
        let mut bytes = 0;
        for (position, (name, info)) in index.packs().iter().enumerate() {
            if is_chosen(name) && !at_fault.contains(name) {
                positions.push(position);
                bytes += info.size;
            }
        }
        debug!(packs = positions.len(), bytes, "checking packs");
        let phase = match check {
            PackCheck::Everything => Phase::Verifying,
            PackCheck::Structure => Phase::Checking,
        };
        self.store.system().progress.begin(phase, bytes);
        let deltas: Vec<Vec<ObjectId>> = self.store.overlapped(|| {
            positions.par_iter().map(|&position| self.check_pack(&index, position, check)).collect::<Result<_>>()
        })?;
        for window in deltas.concat().chunks(DELTA_WINDOW) {
            self.check_deltas(&index, window)?;
        }
        Ok(())
    }

    /// Records the pack's fault if it has one, and otherwise returns its deltas that are still to be decoded.
    fn check_pack(&self, index: &Index, position: usize, check: PackCheck) -> Result<Vec<ObjectId>> {
        let error = match self.read_pack(index, position, check) {
            Ok(deltas) => return Ok(deltas),
            Err(error) => error,
        };
        let fault = self.fault_from(error)?;
        let (name, info) = &index.packs()[position];
        debug!(pack = ?name, %fault, "a pack is at fault");
        if check == PackCheck::Everything {
            self.count_read(info.size);
        }
        lock(&self.faults).packs.insert(*name, fault);
        Ok(Vec::new())
    }

    fn read_pack(&self, index: &Index, position: usize, check: PackCheck) -> Result<Vec<ObjectId>> {
        let (name, info) = &index.packs()[position];
        self.store.system().check_interrupt()?;
        let rows = self.store.pack_rows(name, info.size, position as u32)?;
        for row in &rows {
            if !index.copies(&row.id)?.contains(row) {
                self.index_is_wrong.store(true, Ordering::Relaxed);
            }
        }

        let progress = &self.store.system().progress;
        let directory_bytes = info.size - rows.last().map_or(0, |row| row.frame().end);
        let holds_structure = rows.iter().any(|row| row.kind.is_structure());
        if check == PackCheck::Everything || holds_structure {
            // This advances the progress by the size of the frames.
            self.store.check_frames(name, &rows)?;
            progress.advance(directory_bytes);
            self.count_read(info.size);
            self.check_parity(name, info.size, holds_structure)?;
        } else {
            progress.advance(info.size);
            self.count_read(directory_bytes);
        }
        Ok(match check {
            PackCheck::Everything => rows.iter().filter(|row| row.base.is_some()).map(|row| row.id).collect(),
            PackCheck::Structure => Vec::new(),
        })
    }

    fn check_parity(&self, name: &FileName, size: u64, holds_structure: bool) -> Result<()> {
        let is_due = parity::due(self.store, holds_structure).is_some();
        if !is_due && !self.inventory.has_parity(name) {
            return Ok(());
        }
        let Err(error) = parity::check(self.store, name, size) else { return Ok(()) };
        let fault = self.fault_from(error)?;
        let mut faults = lock(&self.faults);
        match fault {
            Fault::Missing => faults.packs_without_parity += u64::from(is_due),
            fault => {
                faults.parity.insert(*name, fault);
            }
        }
        Ok(())
    }

    /// Decodes deltas. The reader notes the packs that fail, and [`Self::take_faults`] collects those.
    fn check_deltas(&self, index: &Index, deltas: &[ObjectId]) -> Result<()> {
        // A delta that nothing needs may have lost its base to gc. That is waste and not damage, so it is passed over.
        let if_present = |id: &ObjectId| match index.has(id) {
            Ok(true) => Some(Ok(*id)),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        };
        let present: Vec<ObjectId> = deltas.par_iter().filter_map(if_present).collect::<Result<_>>()?;
        self.reader.get_many(&present, |batch| {
            for (_, bytes) in batch {
                if let Err(error) = bytes
                    && !is_damage(error)
                {
                    // This only passes on an error that says nothing about a file.
                    self.fault_from(error.clone())?;
                }
            }
            Ok(())
        })
    }

    /// The faults so far, but for those of files that were rightly deleted while the audit ran.
    pub fn take_faults(&self) -> Result<Faults> {
        let mut faults = std::mem::take(&mut *lock(&self.faults));
        faults.index_is_wrong = self.index_is_wrong.load(Ordering::Relaxed);
        faults.add_damaged_packs(self.reader.failed_packs());
        if faults.is_empty() {
            return Ok(faults);
        }
        let state = self.store.refresh()?;
        faults.packs.retain(|name, _| state.packs.contains_key(name));
        faults.parity.retain(|name, _| state.packs.contains_key(name));
        faults.log.drop_void(state.floor());
        faults.segments.retain(|name, _| state.segments.contains_key(name));
        faults.duplicated.retain(|_, (file, _)| file.key.is_none_or(|key| !state.removed_keys.contains(&key)));
        if state.segments != self.inventory.state.segments {
            // A gc may have deleted a segment before the audit opened it, which makes rows seem to be lacking.
            faults.index_is_wrong = false;
        }
        Ok(faults)
    }
}
