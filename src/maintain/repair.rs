//! Mending a store: its twin files, its lost data, its log and its index, in that order.
//!
//! A file that the log does not name is copied from and never adopted, since a gc may be about to delete it.
//! The only packs that go are damaged ones, and only once every listed snapshot is whole without them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::affected::{Affected, affected, selector_of};
use super::audit::{Audit, Faults, Share};
use super::inventory::Inventory;
use super::lineage::with_predecessors;
use super::needs::{Needs, newest_first};
use super::retire::Collector;
use super::salvage::{self, Orphan};
use super::verify::{DamagedFile, assess};
use crate::backend::Creation;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::{FileName, ObjectId};
use crate::snapshot::{Trees, check_present};
use crate::store::{Change, Index, PackInfo, Reader, Store, Wanted, Writer, copy, retry_if_overtaken};

/// The most entries that are written in place of a log's lost end.
const MAX_LOST_TAIL: u64 = 100_000;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Repaired {
    /// What was wrong at the start.
    pub damaged_files: Vec<DamagedFile>,
    /// Objects that were stored again from this store's own files, and from the other store.
    pub recovered_objects: u64,
    pub fetched_objects: u64,
    /// Each as its source and its selector.
    pub salvaged: Vec<String>,
    /// What is still damaged at the end.
    pub affected: Vec<Affected>,
}

/// `other` is a store to fetch what this one has lost from.
pub(crate) fn repair(store: &Store, other: Option<&Store>) -> Result<Repaired> {
    let audit = Audit::begin(store)?;
    audit.check_records(Share::ALL)?;
    audit.check_packs(|_| true, true)?;
    let faults = audit.take_faults()?;
    for (name, (_, bytes)) in &faults.twins {
        store.backend().delete(name)?;
        // Only another repair can have taken the name, and with the same bytes.
        let _: Creation = store.backend().create(name, bytes)?;
    }

    let other = other.map(Reader::open).transpose()?;
    let report = Repaired { damaged_files: faults.described(), ..Repaired::default() };
    let mut repair = Repair { store, other, faults, named: salvage::named_snapshots(store)?, report };
    // A tree that comes back may show more that is lost beneath it.
    while retry_if_overtaken(|| repair.recover())? {}
    repair.make_up_the_tail()?;

    let mut collector = Collector::new(store);
    collector.rebuild_index()?;
    retry_if_overtaken(|| drop_damaged_packs(store, &mut collector))?;
    store.prune_cache();
    let (_, affected) = assess(store, &mut Faults::default(), None)?;
    Ok(Repaired { affected, ..repair.report })
}

struct Repair<'a> {
    store: &'a Store,
    other: Option<Reader>,
    faults: Faults,
    /// The snapshots that some readable entry names.
    named: HashSet<ObjectId>,
    report: Repaired,
}

impl Repair<'_> {
    /// Stores again what is needed and not present, and commits that together with the record of the
    /// damage, which is what lets gc run again. Returns whether any object came back.
    fn recover(&mut self) -> Result<bool> {
        let (store, inventory) = (self.store, Inventory::take(self.store)?);
        let known = Arc::new(inventory.state.after(&self.marks()));
        let strays: Vec<Change> = inventory
            .stray_packs()
            .map(|(name, file)| {
                Change::AddPack(*name, PackInfo { size: file.size, resume_point: None, damaged: false })
            })
            .collect();
        let everything = Arc::new(Reader::at(store, Arc::new(known.after(&strays)))?);
        let (trees, sound) = (Trees::new(everything.clone()), Arc::new(Index::open(store, known.clone())?));

        let mut orphans = salvage::orphans(&trees, &known, &self.named)?;
        let snapshots = newest_first(&known).into_iter().chain(orphans.iter().map(|orphan| orphan.listing.id));
        let needs = Needs::of(&trees, snapshots)?;
        let absent = with_predecessors(&needs.absent_from(&sound)?, &everything, &sound)?;
        let writer = Writer::copying(store, sound, &everything).resume_point_every(None);
        let (recovered, fetched, mut lost) = self.copy_absent(&everything, &writer, &absent)?;

        lost.extend(&needs.unreadable);
        let listed: Vec<_> = orphans.iter().map(|orphan| (&orphan.source, &orphan.listing)).collect();
        let broken: HashSet<String> = affected(&trees, &lost, &listed)?.into_iter().map(|one| one.id).collect();
        let is_whole = |orphan: &Orphan| !broken.contains(&orphan.listing.id.to_string());
        // If nothing is damaged, a broken one is what a dead writer left. Otherwise it may be the only copy of the rest.
        let has_gaps = store.check_writable().is_err();
        let log_is_damaged = has_gaps || self.faults.lost_tail.is_some();
        let packs_are_damaged = !self.faults.packs.is_empty() || !everything.failed_packs().is_empty();
        orphans.retain(|orphan| log_is_damaged || packs_are_damaged || is_whole(orphan));
        let whole: Vec<ObjectId> = orphans.iter().filter(|one| is_whole(one)).map(|one| one.listing.id).collect();
        writer.commit(|prospect| {
            if prospect.lost_packs {
                check_present(prospect, &whole)?;
            }
            let losses = self.faults.entries.keys().filter(|number| !prospect.state.lost_entries.contains(number));
            let gaps: BTreeSet<u64> = losses.copied().chain(store.log().lost).collect();
            let mut changes = self.marks();
            changes.retain(|change| matches!(change, Change::MarkDamaged(name) if prospect.state.is_sound(name)));
            changes.extend(gaps.into_iter().map(Change::RecordLoss));
            changes.extend(salvage::changes(&orphans, prospect.state, has_gaps));
            Ok(changes)
        })?;

        for Orphan { source, listing, .. } in orphans {
            self.named.insert(listing.id);
            self.report.salvaged.push(format!("{source} {}", selector_of(&listing)));
        }
        self.report.recovered_objects += recovered;
        self.report.fetched_objects += fetched;
        Ok(fetched > 0)
    }

    fn marks(&self) -> Vec<Change> {
        self.faults.packs.keys().copied().map(Change::MarkDamaged).collect()
    }

    /// Returns how many objects came from this store and from the other, and those that neither has.
    fn copy_absent(&self, own: &Reader, writer: &Writer, absent: &[Wanted]) -> Result<(u64, u64, HashSet<ObjectId>)> {
        let unread = |from: &Reader, objects: &[Wanted]| -> Result<Vec<Wanted>> {
            let lost: HashSet<ObjectId> = copy(from, writer, objects)?.into_iter().map(|(id, _)| id).collect();
            Ok(objects.iter().filter(|object| lost.contains(&object.id)).copied().collect())
        };
        let lost_here = unread(own, absent)?;
        let lost = self.other.as_ref().map_or_else(|| Ok(lost_here.clone()), |other| unread(other, &lost_here))?;
        let (recovered, fetched) = (absent.len() - lost_here.len(), lost_here.len() - lost.len());
        Ok((recovered as u64, fetched as u64, lost.into_iter().map(|object| object.id).collect()))
    }

    /// Takes the numbers that the log is known to have reached, so that no file is newer than its head.
    fn make_up_the_tail(&self) -> Result<()> {
        let Some(seen) = self.faults.lost_tail else { return Ok(()) };
        if seen.saturating_sub(self.store.log().head) > MAX_LOST_TAIL {
            return Err(Error::new(ErrorKind::Damaged, format!("a file named {seen}-... is far beyond the log's end"))
                .with_hint("move it out of the store's packs or index folder, then repair again"));
        }
        while self.store.log().head < seen {
            self.store.system().check_interrupt()?;
            self.store.commit(|_| Ok(vec![Change::RecordLoss(self.store.log().head + 1)]))?;
        }
        Ok(())
    }
}

fn drop_damaged_packs(store: &Store, collector: &mut Collector<'_>) -> Result<()> {
    let state = store.refresh()?;
    let damaged: BTreeSet<FileName> = state.packs.keys().filter(|name| !state.is_sound(name)).copied().collect();
    if damaged.is_empty() {
        return Ok(());
    }
    let reader = Arc::new(Reader::at(store, state.clone())?);
    let needs = Needs::of(&Trees::new(reader.clone()), newest_first(&state))?;
    if needs.are_met_by(&reader.index())? { collector.discard(&reader.index(), &needs, &damaged, &[]) } else { Ok(()) }
}
