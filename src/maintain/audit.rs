//! Finding the files of a store that are missing or wrong. It reads the store itself and changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::inventory::Inventory;
use super::verify::DamagedFile;
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::threads::lock;
use crate::format::{FileName, Folder, ObjectId};
use crate::os::Phase;
use crate::store::{Index, PackInfo, Reader, Store, is_damage};

/// How many log entries, and how many deltas, are in hand at a time.
const ENTRY_WINDOW: usize = 1024;
const DELTA_WINDOW: usize = 1 << 17;

/// A part of the store. Each file has a place between 0 and 1 that never changes.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub start: f64,
    pub width: f64,
}

impl Share {
    pub const ALL: Self = Self { start: 0.0, width: 1.0 };

    pub fn has(self, place: f64) -> bool {
        self.width >= 1.0 || self.distance(place) < self.width
    }

    pub fn has_file(self, name: &FileName) -> bool {
        self.has(place_of(name))
    }

    /// This share or, if it has none of `files`, one that starts at the next of them.
    pub fn with_one_of<'a>(self, files: impl Iterator<Item = &'a FileName>) -> Self {
        let next = files.map(place_of).min_by(|a, b| self.distance(*a).total_cmp(&self.distance(*b)));
        next.filter(|place| !self.has(*place)).map_or(self, |start| Self { start, ..self })
    }

    fn distance(self, place: f64) -> f64 {
        (place - self.start).rem_euclid(1.0)
    }

    /// Multiples of an irrational number spread evenly, however few there are.
    fn has_entry(self, number: u64) -> bool {
        self.has((number as f64 * std::f64::consts::SQRT_2).fract())
    }
}

fn place_of(name: &FileName) -> f64 {
    ObjectId(name.salt).prefix() as f64 / 2f64.powi(64)
}

/// Each kind of file that is at fault, with how.
#[derive(Default)]
pub(super) struct Faults {
    /// Copies of the config and of keys, with the bytes that they should hold.
    pub twins: BTreeMap<String, (String, Vec<u8>)>,
    pub entries: BTreeMap<u64, String>,
    pub segments: BTreeMap<FileName, String>,
    pub packs: BTreeMap<FileName, String>,
    /// The index lacks a row that a pack's own directory has.
    pub index_is_wrong: bool,
    /// Files were written after this entry, which lies beyond the log's end.
    pub lost_tail: Option<u64>,
}

pub(super) struct Audit<'a> {
    store: &'a Store,
    pub inventory: Inventory,
    pub reader: Arc<Reader>,
    faults: Mutex<Faults>,
    index_is_wrong: AtomicBool,
    pub read_bytes: AtomicU64,
}

impl<'a> Audit<'a> {
    /// Begins with all that a listing and the log show.
    pub fn begin(store: &'a Store) -> Result<Self> {
        let inventory = Inventory::take(store)?;
        let mut faults = Faults { lost_tail: inventory.lost_tail(), ..Faults::default() };
        for (name, pack) in &inventory.state.packs {
            let fault = inventory.fault_of(Folder::Packs, name, pack.size);
            let fault = fault.or(pack.damaged.then_some("was found damaged earlier"));
            faults.packs.extend(fault.map(|fault| (*name, fault.to_owned())));
        }
        for (name, segment) in &inventory.state.segments {
            let fault = inventory.fault_of(Folder::Index, name, segment.size);
            faults.segments.extend(fault.map(|fault| (*name, fault.to_owned())));
        }
        let reader = Arc::new(Reader::at(store, inventory.state.clone())?);
        let (index_is_wrong, read_bytes) = Default::default();
        Ok(Self { store, inventory, reader, faults: Mutex::new(faults), index_is_wrong, read_bytes })
    }

    /// How a file is at fault, if the error is about the file and not about the way to it.
    fn fault(&self, error: Error) -> Result<String> {
        match error.kind() {
            ErrorKind::NotFound => Ok("is missing".to_owned()),
            ErrorKind::Damaged => Ok("is damaged".to_owned()),
            ErrorKind::Io if !self.store.backend().is_remote() => Ok(format!("cannot be read ({error})")),
            _ => Err(error),
        }
    }

    /// Checks both copies of the config and of each key, and the share of the log and the index.
    pub fn check_records(&self, share: Share) -> Result<()> {
        self.store.overlapped(|| {
            self.store.twin_files()?.into_par_iter().try_for_each(|(name, bytes)| self.check_twin(name, bytes))?;
            self.check_log(share)?;
            let segments = self.inventory.state.segments.par_iter().filter(|(name, _)| share.has_file(name));
            segments.try_for_each(|(name, info)| {
                self.read_bytes.fetch_add(info.size, Ordering::Relaxed);
                if let Err(error) = self.store.read_segment(name, info, |_| ()) {
                    let fault = self.fault(error)?;
                    lock(&self.faults).segments.entry(*name).or_insert(fault);
                }
                Ok(())
            })
        })
    }

    fn check_twin(&self, name: String, bytes: Vec<u8>) -> Result<()> {
        let fault = match self.store.backend().read(&name, 0..bytes.len() as u64 + 1).optional() {
            Ok(Some(found)) if found == bytes => return Ok(()),
            Ok(Some(_)) => "is damaged".to_owned(),
            Ok(None) => "is missing".to_owned(),
            Err(error) => self.fault(error)?,
        };
        lock(&self.faults).twins.insert(name, (fault, bytes));
        Ok(())
    }

    fn check_log(&self, share: Share) -> Result<()> {
        let mut faults: BTreeMap<u64, String> = BTreeMap::new();
        let mut listed = self.store.entry_numbers(1)?;
        listed.retain(|number| *number <= self.inventory.head);
        let mut expected = 1;
        for &number in &listed {
            // Nothing else bounds a hole before a summary, whose number anyone could have chosen.
            faults.extend((expected..number).take(1 << 20).map(|missing| (missing, "is missing".to_owned())));
            expected = number + 1;
        }
        listed.retain(|number| share.has_entry(*number));
        let mut before = None;
        for window in listed.chunks(ENTRY_WINDOW) {
            self.store.system().check_interrupt()?;
            let read = |number: &u64| Ok(self.store.read_entry(*number)?.map(|(entry, hash)| (entry.previous, hash)));
            for (&number, links) in window.iter().zip(window.par_iter().map(read).collect::<Vec<Result<_>>>()) {
                let links = match links {
                    Ok(Some(links)) => links,
                    failed => {
                        faults.insert(
                            number,
                            failed.map_or_else(|error| self.fault(error), |_| Ok("is damaged".into()))?,
                        );
                        continue;
                    }
                };
                if before.is_some_and(|(earlier, hash)| earlier == number - 1 && hash != links.0) {
                    faults.insert(number - 1, "is not the entry that the next one follows".to_owned());
                }
                before = Some((number, links.1));
            }
        }
        faults.retain(|number, _| !self.inventory.state.lost_entries.contains(number));
        for gap in self.store.log().lost {
            faults.entry(gap).or_insert_with(|| "is damaged".to_owned());
        }
        lock(&self.faults).entries = faults;
        Ok(())
    }

    /// Checks the directory of each `chosen` pack and then, with `data` or if it holds structure, all the rest.
    pub fn check_packs(&self, chosen: impl Fn(&FileName) -> bool, data: bool) -> Result<()> {
        let index = self.reader.index();
        let known: BTreeSet<FileName> = lock(&self.faults).packs.keys().copied().collect();
        let packs = (0..).zip(index.packs()).filter(|(_, (name, _))| chosen(name) && !known.contains(name));
        let packs: Vec<(u32, &(FileName, PackInfo))> = packs.collect();
        let phase = if data { Phase::Verifying } else { Phase::Checking };
        self.store.system().progress.begin(phase, packs.iter().map(|(_, (_, info))| info.size).sum());
        let check = |&(at, (name, info)): &(u32, &(FileName, PackInfo))| {
            self.check_pack(&index, at, data).or_else(|error| {
                let fault = self.fault(error)?;
                self.read_bytes.fetch_add(if data { info.size } else { 0 }, Ordering::Relaxed);
                lock(&self.faults).packs.insert(*name, fault);
                Ok(Vec::new())
            })
        };
        let deltas: Vec<Vec<ObjectId>> =
            self.store.overlapped(|| packs.par_iter().map(check).collect::<Result<_>>())?;
        for window in deltas.concat().chunks(DELTA_WINDOW) {
            self.check_deltas(&index, window)?;
        }
        Ok(())
    }

    /// Returns the deltas in the pack, which are still to be decoded.
    fn check_pack(&self, index: &Index, at: u32, data: bool) -> Result<Vec<ObjectId>> {
        let (name, info) = &index.packs()[at as usize];
        self.store.system().check_interrupt()?;
        let rows = self.store.pack_rows(name, info.size, at)?;
        for row in &rows {
            if !index.copies(&row.id)?.contains(row) {
                self.index_is_wrong.store(true, Ordering::Relaxed);
            }
        }
        let frames = rows.last().map_or(0, |row| row.frame().end);
        let whole = data || rows.iter().any(|row| row.kind.is_structure());
        if whole {
            self.store.check_frames(name, &rows)?;
        }
        self.store.system().progress.advance(info.size - if whole { frames } else { 0 });
        self.read_bytes.fetch_add(info.size - if whole { 0 } else { frames }, Ordering::Relaxed);
        Ok(rows.iter().filter(|row| data && row.base.is_some()).map(|row| row.id).collect())
    }

    fn check_deltas(&self, index: &Index, deltas: &[ObjectId]) -> Result<()> {
        // One whose base gc has dropped is only waste.
        let present = |id: &ObjectId| index.has(id).map(|has| has.then_some(*id)).transpose();
        let present: Vec<ObjectId> = deltas.par_iter().filter_map(present).collect::<Result<_>>()?;
        self.reader.get_many(&present, |batch| {
            let errors = batch.iter().filter_map(|(_, bytes)| bytes.as_ref().err());
            errors.filter(|error| !is_damage(error)).try_for_each(|error| self.fault(error.clone()).map(drop))
        })
    }

    /// The faults so far, but for those of files that gc has retired meanwhile.
    pub fn take_faults(&self) -> Result<Faults> {
        let mut faults = std::mem::take(&mut *lock(&self.faults));
        faults.index_is_wrong = self.index_is_wrong.load(Ordering::Relaxed);
        for name in self.reader.failed_packs() {
            faults.packs.entry(name).or_insert_with(|| "is damaged".to_owned());
        }
        if !faults.is_empty() {
            let state = self.store.refresh()?;
            faults.packs.retain(|name, _| state.packs.contains_key(name));
            faults.segments.retain(|name, _| state.segments.contains_key(name));
            faults.twins.retain(|name, _| !state.removed_keys.iter().any(|key| name.contains(&key.to_string())));
            // Without its segment and its file, a pack that was collected has no rows to compare.
            faults.index_is_wrong &= state.segments == self.inventory.state.segments;
        }
        Ok(faults)
    }
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    pub fn described(&self) -> Vec<DamagedFile> {
        self.files().map(|(file, problem)| DamagedFile { file, problem }).collect()
    }

    /// Each file's name in the store, and what is wrong with it.
    fn files(&self) -> impl Iterator<Item = (String, String)> {
        let twins = self.twins.iter().map(|(name, (fault, _))| (name.clone(), fault.clone()));
        let entries = self.entries.iter().map(|(number, fault)| (crate::store::entry_name(*number), fault.clone()));
        let tail =
            self.lost_tail.map(|seen| ("log".to_owned(), format!("has lost its end, up to entry {seen} at least")));
        let segments = self.segments.iter().map(|(name, fault)| (Folder::Index.path(name), fault.clone()));
        let index = self.index_is_wrong.then(|| ("index".to_owned(), "disagrees with the packs".to_owned()));
        let packs = self.packs.iter().map(|(name, fault)| (Folder::Packs.path(name), fault.clone()));
        twins.chain(entries).chain(tail).chain(segments).chain(index).chain(packs)
    }
}
