//! Mending a store: the copies of its config and keys, its lost data, its index, its log and its parity, in that order.
//!
//! A file that the log does not name is copied from and never made live, since a gc may be about to delete it.
//! The only packs that go are damaged ones, and only once every listed snapshot is whole without them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tracing::debug;

use super::identify::{identify, lost_without_trace};
use super::lost_rewrite::LostRewrites;
use super::remembered::Remembered;
use super::salvage::{self, Orphan, Orphans};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::format::store::{Change, Listing, PackInfo, State, StoreFormat, Version, config};
use crate::format::{FileName, Folder, ObjectId};
use crate::maintain::check::{Affected, Audit, DamagedFile, Faults, PackCheck, Scope, Share, assess, selector_of};
use crate::maintain::gc::{Collector, with_new_bases};
use crate::maintain::inventory::Inventory;
use crate::maintain::needs::{Needs, newest_first};
use crate::maintain::protect::protect;
use crate::root::StatCache;
use crate::snapshot::{Trees, check_name_is_free, check_present, relisting};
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
    /// The snapshots that are not listed again, since they hold a path that a rewrite has taken out.
    pub withheld: Vec<String>,
    /// The rewrites that were done again, each as its source and its patterns.
    pub redone_rewrites: Vec<String>,
    /// How many packs got parity.
    pub protected_packs: u64,
    /// What is still damaged at the end.
    pub affected: Vec<Affected>,
}

impl Repaired {
    /// Notes that the config had to be written again before the store could be opened.
    pub fn add_lost_config(&mut self) {
        self.damaged_files.insert(0, DamagedFile::new(config::NAME, "is missing or damaged, and so is its copy"));
    }
}

/// Reads `share` of the store, and mends what that shows and what was known to be damaged. `others` are stores to
/// fetch what this one has lost from.
pub(crate) fn repair(store: &Store, others: &[Store], share: Share) -> Result<Repaired> {
    repair_remembering(store, others, share, || Remembered::read(store))
}

/// Salvages the snapshots of lost entries from a log that clients may have filled with rubbish, at which a repair would
/// stop. So the log is shortened first, and read before that: afterwards all that it did not list looks forgotten.
pub(crate) fn shorten_log_and_salvage(store: &Store) -> Result<Repaired> {
    let remembered = Remembered::read(store)?;
    retry_if_overtaken(|| Collector::new(store).shorten_log())?;
    repair_remembering(store, &[], Share::NOTHING, || Ok(remembered))
}

fn repair_remembering(
    store: &Store,
    others: &[Store],
    share: Share,
    remember: impl FnOnce() -> Result<Remembered>,
) -> Result<Repaired> {
    store.log().check_features_for_writing()?;
    store.check_may_remove()?;
    let audit = Audit::begin(store)?;
    audit.check_metadata(share)?;
    audit.check_packs(|name| share.has_file(name), PackCheck::Everything)?;
    // Once a damaged pack is retired, nothing else would make a checkpoint look into its unchanged directories.
    if store.state().holds_checkpoints() {
        StatCache::clear(store.cache());
    }
    let faults = audit.take_faults()?;
    for (file, _) in faults.duplicated.values() {
        store.rewrite(file)?;
    }

    let others = others.iter().map(Reader::open).collect::<Result<_>>()?;
    let mut report = Repaired { damaged_files: faults.described(), ..Repaired::default() };
    let mut remembered = remember()?;
    let conflicts = store.conflict_copies()?;
    for (path, entry) in &conflicts {
        remembered.add_conflict(entry, &store.state());
        if entry
            .changes
            .iter()
            .any(|change| matches!(change, Change::Forget(..) | Change::Relist(..) | Change::RemoveKey(_)))
        {
            let problem = "held a forget, an edit, a rewrite or a key's removal, which has to be done again";
            report.damaged_files.push(DamagedFile::new(escape(path), problem));
        }
    }
    let mut repair = Repair { store, others, faults, remembered, report };
    loop {
        // A tree that is fetched from another store may show that more is lost beneath it.
        let fetched = retry_if_overtaken(|| repair.recover())?;
        if fetched == 0 {
            break;
        }
    }
    repair.fill_lost_tail()?;
    repair.identify_salvaged()?;

    // One whose snapshot could not be salvaged stays, since the sync tool may not have brought all of its packs yet.
    let (settled, open): (Vec<_>, Vec<_>) =
        conflicts.iter().partition(|(_, entry)| repair.remembered.knows_snapshots_of(entry));
    store.delete_files(&settled.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>())?;
    if let Some((path, _)) = open.first() {
        return Err(Error::new(ErrorKind::Damaged, format!("{} names a snapshot that is not all there", escape(path)))
            .with_path(path)
            .with_hint("let the sync finish and repair again; to give that snapshot up, remove the file"));
    }

    let mut collector = Collector::new(store);
    collector.rebuild_index()?;
    retry_if_overtaken(|| drop_damaged_packs(store, &mut collector))?;
    if store.format() == StoreFormat::Two && !repair.faults.log.is_empty() {
        // No file of the log is ever replaced. A new base makes the damaged ones void.
        retry_if_overtaken(|| collector.shorten_log())?;
    }
    let damaged_parity: Vec<String> = repair.faults.parity.keys().map(|name| Folder::Parity.path(name)).collect();
    store.delete_files(&damaged_parity.iter().map(String::as_str).collect::<Vec<_>>())?;
    let protected_packs = protect(store)?;
    store.prune_cache();
    let assessment = assess(store, &mut Faults::default(), Scope::All)?;
    Ok(Repaired { affected: assessment.affected, protected_packs, ..repair.report })
}

struct Repair<'a> {
    store: &'a Store,
    others: Vec<Reader>,
    faults: Faults,
    remembered: Remembered,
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

        let has_lost_entries = !store.log().lost.is_empty();
        let log_is_damaged = has_lost_entries || self.faults.lost_tail.is_some();
        let Orphans { to_list: mut orphans, withheld } = salvage::orphans(&trees, &marked, &self.remembered)?;
        self.ask_others(&mut orphans, &marked, has_lost_entries);
        let snapshots = newest_first(&marked).into_iter().chain(orphans.iter().map(|orphan| orphan.listing.id));
        let needs = Needs::of(&trees, snapshots)?;
        let absent = with_new_bases(&needs.absent_from(&present)?, &everything, &present)?;
        let writer = Writer::copying(store, present, &everything).resume_point_every(None);
        let RecoveredObjects { recovered, fetched, mut lost } = self.copy_absent(&everything, &writer, &absent)?;
        debug!(recovered, fetched, lost = lost.len(), orphans = orphans.len(), "copied the objects that were absent");

        lost.extend(&needs.unreadable);
        let whole = salvage::whole_orphans(&trees, &orphans, &lost)?;
        let packs_are_damaged = !self.faults.packs.is_empty() || !everything.failed_packs().is_empty();
        if !log_is_damaged && !packs_are_damaged {
            // In a sound store, an incomplete orphan is what a killed writer left, and is not listed. In a damaged
            // one it may have been a real snapshot, and what remains of it may be the only copy.
            orphans.retain(|orphan| whole.contains(&orphan.listing.id));
        }

        // A client of an append-only store can add the records of any rewrite, and can make the log look damaged.
        // There they are salvaged beside the listed snapshots, and never take their place.
        let rewrites = if log_is_damaged && marked.is_append_only() {
            LostRewrites::default()
        } else {
            LostRewrites::among(&orphans, &trees, &marked)?
        };
        let rewritten: Vec<Orphan> = orphans.extract_if(.., |orphan| rewrites.covers(orphan)).collect();
        // In a sound log, they are from a rewrite that was killed before it counted.
        let redoes_rewrites = log_is_damaged && store.format() == StoreFormat::Two;

        let after = writer.commit(|pending| {
            if pending.lost_packs {
                check_present(pending, &whole)?;
            }
            let mut changes = self.record_of_damage(pending.state);
            changes.extend(salvage::changes(&orphans, pending.state, has_lost_entries));
            if redoes_rewrites {
                changes.extend(rewrites.changes(pending.state, store.system().clock.now().into()));
            }
            Ok(changes)
        })?;

        self.remembered.named.extend(rewritten.iter().map(|orphan| orphan.listing.id));
        for Orphan { source, listing, .. } in withheld {
            self.remembered.named.insert(listing.id);
            self.report.withheld.push(format!(
                "{source} {} of {:.0}",
                selector_of(&listing),
                listing.created.timestamp()
            ));
        }
        if redoes_rewrites {
            self.report.redone_rewrites.extend(rewrites.described());
        }
        for Orphan { source, listing, .. } in orphans {
            let listing = after.snapshots(&source).iter().find(|listed| listed.id == listing.id).unwrap_or(&listing);
            self.remembered.add_listing(&source, listing);
            self.report.salvaged.push(format!("{source} {}", selector_of(listing)));
        }
        self.report.recovered_objects += recovered;
        self.report.fetched_objects += fetched;
        Ok(fetched)
    }

    /// Gives the orphans the versions that they have in the other stores, and adds those of which only they know.
    fn ask_others(&self, orphans: &mut Vec<Orphan>, state: &State, has_lost_entries: bool) {
        let format = self.store.format();
        for other in &self.others {
            let other = other.store().state();
            for Orphan { source, listing, .. } in orphans.iter_mut() {
                if listing.version == Version::Salvaged {
                    identify(source, listing, state, &other, format);
                }
            }
            if has_lost_entries {
                let found: HashSet<_> =
                    orphans.iter().map(|orphan| (orphan.source.clone(), orphan.listing.version)).collect();
                let lost = lost_without_trace(state, &other, &self.remembered, format).into_iter();
                orphans.extend(lost.filter(|orphan| !found.contains(&(orphan.source.clone(), orphan.listing.version))));
            }
        }
    }

    /// Does the same for the snapshots that an earlier repair has salvaged.
    fn identify_salvaged(&mut self) -> Result<()> {
        let store = self.store;
        let state = store.state();
        let salvaged = state.all_snapshots().filter(|(_, listing)| listing.version == Version::Salvaged);
        for (source, Listing { id, .. }) in salvaged {
            let mut version = None;
            store.commit(|state| {
                version = None;
                let is_it = |listing: &&Listing| listing.id == *id && listing.version == Version::Salvaged;
                let Some(old) = state.snapshots(source).iter().find(is_it) else { return Ok(Vec::new()) };
                let mut new = old.clone();
                if !self
                    .others
                    .iter()
                    .any(|other| identify(source, &mut new, state, &other.store().state(), store.format()))
                {
                    return Ok(Vec::new());
                }
                if check_name_is_free(state, source, new.name.as_ref()).is_err() {
                    new.name = old.name.clone();
                }
                version = Some(new.version);
                Ok(vec![Change::Reserve(source.clone(), new.version), relisting(store.format(), source, new)])
            })?;
            self.report.salvaged.extend(version.map(|version| format!("{source} {version}")));
        }
        Ok(())
    }

    /// Copies each absent object from this store's own files or, failing that, from another store.
    fn copy_absent(&self, own: &Reader, writer: &Writer, absent: &[Wanted]) -> Result<RecoveredObjects> {
        let mut remaining = copy_readable(own, writer, absent)?;
        let lost_here = remaining.len();
        for other in &self.others {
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
        let unrecorded = self.faults.log.lost.keys().filter(|number| !state.lost_entries.contains(number));
        let lost_entries: BTreeSet<u64> = unrecorded.copied().chain(self.store.log().lost).collect();
        changes.extend(lost_entries.into_iter().map(Change::RecordLoss));
        changes.extend(self.store.keys().lost_rotation(state));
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
    let inventory = Inventory::take(store)?;
    collector.parity = inventory.parity_sizes();
    let state = inventory.state;
    let damaged: BTreeSet<FileName> = state.packs.keys().filter(|name| !state.is_sound(name)).copied().collect();
    if damaged.is_empty() {
        return Ok(());
    }
    let reader = Arc::new(Reader::at(store, state.clone())?);
    let mut needs = Needs::of(&Trees::new(reader.clone()), newest_first(&state))?;
    if !needs.are_met_by(&reader.index())? {
        debug!(packs = damaged.len(), "the damaged packs stay, as some snapshot is not whole without them");
        return Ok(());
    }
    collector.discard(&reader.index(), &mut needs, &damaged, &[])?;
    Ok(())
}
