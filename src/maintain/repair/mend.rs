//! Mending a store: the copies of its config and keys, its lost data, its log and its index, in that order.
//!
//! A file that the log does not name is copied from and never made live, since a gc may be about to delete it.
//! The only packs that go are damaged ones, and only once every listed snapshot is whole without them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tracing::debug;

use super::salvage::{self, Orphan};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Change, PackInfo, State};
use crate::format::{FileName, ObjectId};
use crate::maintain::check::{Affected, Audit, DamagedFile, Faults, PackCheck, Scope, Share, assess, selector_of};
use crate::maintain::gc::{Collector, with_new_bases};
use crate::maintain::inventory::Inventory;
use crate::maintain::needs::{Needs, newest_first};
use crate::snapshot::{Trees, check_present};
use crate::store::{Index, Reader, Store, Wanted, Writer, copy, retry_if_overtaken};

/// The most entries that are written in place of a log's lost end. The number comes from a file's name, which nothing
/// authenticates, so one stray file could otherwise make repair write entries without end.
const MAX_LOST_TAIL: u64 = 100_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Repaired {
    /// What was wrong at the start.
    pub damaged_files: Vec<DamagedFile>,
    /// How many objects were stored again from this store's own files.
    pub recovered_objects: u64,
    /// How many were stored again from the other store.
    pub fetched_objects: u64,
    /// The snapshots that are listed again, each as its source and its selector.
    pub salvaged: Vec<String>,
    /// What is still damaged at the end.
    pub affected: Vec<Affected>,
}

/// `other` is a store to fetch what this one has lost from.
pub(crate) fn repair(store: &Store, other: Option<&Store>) -> Result<Repaired> {
    let audit = Audit::begin(store)?;
    audit.check_metadata(Share::ALL)?;
    audit.check_packs(|_| true, PackCheck::Everything)?;
    let faults = audit.take_faults()?;
    for (file, _) in faults.duplicated.values() {
        store.rewrite(file)?;
    }

    let other = other.map(Reader::open).transpose()?;
    let report = Repaired { damaged_files: faults.described(), ..Repaired::default() };
    let mut repair = Repair { store, other, faults, named: salvage::named_snapshots(store)?, report };
    loop {
        // A tree that is fetched from the other store may show that more is lost beneath it.
        let fetched = retry_if_overtaken(|| repair.recover())?;
        if fetched == 0 {
            break;
        }
    }
    repair.fill_lost_tail()?;

    let mut collector = Collector::new(store);
    collector.rebuild_index()?;
    retry_if_overtaken(|| drop_damaged_packs(store, &mut collector))?;
    store.prune_cache();
    let assessment = assess(store, &mut Faults::default(), Scope::All)?;
    Ok(Repaired { affected: assessment.affected, ..repair.report })
}

struct Repair<'a> {
    store: &'a Store,
    other: Option<Reader>,
    faults: Faults,
    /// The snapshots that some readable entry names.
    named: HashSet<ObjectId>,
    report: Repaired,
}

/// What became of the objects that were absent.
struct RecoveredObjects {
    /// How many came from this store.
    recovered: u64,
    /// How many came from the other store.
    fetched: u64,
    /// Those that neither has.
    lost: HashSet<ObjectId>,
}

impl Repair<'_> {
    /// Stores again what is needed and not present, and commits that together with the record of the
    /// damage, which is what lets gc run again. Returns how many objects came from the other store.
    fn recover(&mut self) -> Result<u64> {
        let store = self.store;
        let inventory = Inventory::take(store)?;
        let marks: Vec<Change> = self.faults.packs.keys().copied().map(Change::MarkDamaged).collect();
        let marked = Arc::new(inventory.state.after(&marks));
        // Objects are read from every pack that lies in the store, but only those in live, sound packs count as
        // present.
        let everything = Arc::new(Reader::at(store, Arc::new(with_stray_packs(&marked, &inventory)))?);
        let trees = Trees::new(everything.clone());
        let present = Arc::new(Index::open(store, marked.clone())?);

        let mut orphans = salvage::orphans(&trees, &marked, &self.named)?;
        let snapshots = newest_first(&marked).into_iter().chain(orphans.iter().map(|orphan| orphan.listing.id));
        let needs = Needs::of(&trees, snapshots)?;
        let absent = with_new_bases(&needs.absent_from(&present)?, &everything, &present)?;
        let writer = Writer::copying(store, present, &everything).resume_point_every(None);
        let RecoveredObjects { recovered, fetched, mut lost } = self.copy_absent(&everything, &writer, &absent)?;
        debug!(recovered, fetched, lost = lost.len(), orphans = orphans.len(), "copied the objects that were absent");

        lost.extend(&needs.unreadable);
        let whole = salvage::whole_orphans(&trees, &orphans, &lost)?;
        let has_lost_entries = store.check_writable().is_err();
        let log_is_damaged = has_lost_entries || self.faults.lost_tail.is_some();
        let packs_are_damaged = !self.faults.packs.is_empty() || !everything.failed_packs().is_empty();
        if !log_is_damaged && !packs_are_damaged {
            // In a sound store, an incomplete orphan is what a killed writer left, and is not listed. In a damaged
            // one it may have been a real snapshot, and what remains of it may be the only copy.
            orphans.retain(|orphan| whole.contains(&orphan.listing.id));
        }

        writer.commit(|pending| {
            if pending.lost_packs {
                check_present(pending, &whole)?;
            }
            let mut changes = self.record_of_damage(pending.state);
            changes.extend(salvage::changes(&orphans, pending.state, has_lost_entries));
            Ok(changes)
        })?;

        for Orphan { source, listing, .. } in orphans {
            self.named.insert(listing.id);
            self.report.salvaged.push(format!("{source} {}", selector_of(&listing)));
        }
        self.report.recovered_objects += recovered;
        self.report.fetched_objects += fetched;
        Ok(fetched)
    }

    /// Copies each absent object from this store's own files or, failing that, from the other store.
    fn copy_absent(&self, own: &Reader, writer: &Writer, absent: &[Wanted]) -> Result<RecoveredObjects> {
        let mut remaining = copy_readable(own, writer, absent)?;
        let lost_here = remaining.len();
        if let Some(other) = &self.other {
            remaining = copy_readable(other, writer, &remaining)?;
        }
        Ok(RecoveredObjects {
            recovered: (absent.len() - lost_here) as u64,
            fetched: (lost_here - remaining.len()) as u64,
            lost: remaining.iter().map(|object| object.id).collect(),
        })
    }

    /// The changes that mark the damaged packs and record the lost entries, as far as `state` lacks them.
    fn record_of_damage(&self, state: &State) -> Vec<Change> {
        let unmarked = self.faults.packs.keys().filter(|name| state.is_sound(name));
        let mut changes: Vec<Change> = unmarked.copied().map(Change::MarkDamaged).collect();
        let unrecorded = self.faults.entries.keys().filter(|number| !state.lost_entries.contains(number));
        let lost_entries: BTreeSet<u64> = unrecorded.copied().chain(self.store.log().lost).collect();
        changes.extend(lost_entries.into_iter().map(Change::RecordLoss));
        changes
    }

    /// Writes entries up to the number that the log is known to have reached. Until then, some files look newer than
    /// the log's head, and gc refuses to run.
    fn fill_lost_tail(&self) -> Result<()> {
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

/// A state to read by, never to commit, in which the packs that the log does not name are live as well.
fn with_stray_packs(state: &State, inventory: &Inventory) -> State {
    let mut state = state.clone();
    for (name, file) in inventory.stray_packs() {
        state.packs.insert(*name, PackInfo::of_size(file.size));
    }
    state
}

/// Copies those of `objects` that `from` can read, and returns the others in their order.
fn copy_readable(from: &Reader, writer: &Writer, objects: &[Wanted]) -> Result<Vec<Wanted>> {
    let unreadable: HashSet<ObjectId> = copy(from, writer, objects)?.into_iter().map(|(id, _)| id).collect();
    Ok(objects.iter().filter(|object| unreadable.contains(&object.id)).copied().collect())
}

/// Removes the damaged packs, if every listed snapshot is whole without them.
fn drop_damaged_packs(store: &Store, collector: &mut Collector<'_>) -> Result<()> {
    let state = store.refresh()?;
    let damaged: BTreeSet<FileName> = state.packs.keys().filter(|name| !state.is_sound(name)).copied().collect();
    if damaged.is_empty() {
        return Ok(());
    }
    let reader = Arc::new(Reader::at(store, state.clone())?);
    let needs = Needs::of(&Trees::new(reader.clone()), newest_first(&state))?;
    if !needs.are_met_by(&reader.index())? {
        debug!(packs = damaged.len(), "the damaged packs stay, as some snapshot is not whole without them");
        return Ok(());
    }
    collector.discard(&reader.index(), &needs, &damaged, &[])
}
