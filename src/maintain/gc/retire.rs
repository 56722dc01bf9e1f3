//! Taking files out of a store: commit their retirement, sync the log, and only then delete.
//!
//! No pack is retired unless every listed snapshot is wholly present in the state that results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::debug;

use super::bases::with_new_bases;
use super::proof::{Proof, retirements};
use super::survey::snapshots_damaged;
use super::usage::WASTE_PARTS;
use crate::backend::StoredFile;
use crate::base::error::{Error, Result};
use crate::format::store::{Change, State};
use crate::format::{FileName, Folder};
use crate::maintain::needs::{Needs, newest_first};
use crate::os::Phase;
use crate::snapshot::Trees;
use crate::store::{EntriesOfFormat1, Index, Reader, Store, Urgency, Writer, copy, unless_damaged};

/// How often packs are repacked again because snapshots that were made meanwhile rely on them.
const REPACKS_OF_HELD: u32 = 8;

/// When the index is worth rewriting.
#[derive(Clone, Copy)]
pub(super) enum Compaction {
    /// If it has any row for a pack that has gone.
    Full,
    /// If it has as large a share of such rows as makes packs due for repacking.
    IfWasteful,
    /// In any case.
    Always,
}

/// Makes the changes, and counts them.
pub(in crate::maintain) struct Collector<'a> {
    store: &'a Store,
    /// The size of each deleted file, by its path.
    deleted: BTreeMap<String, u64>,
    written_bytes: u64,
    /// The size of each pack's parity, at the last listing.
    pub parity: BTreeMap<FileName, u64>,
}

impl<'a> Collector<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, deleted: BTreeMap::new(), written_bytes: 0, parity: BTreeMap::new() }
    }

    pub fn deleted_files(&self) -> u64 {
        self.deleted.len() as u64
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    pub fn freed_bytes(&self) -> u64 {
        self.deleted.values().sum::<u64>().saturating_sub(self.written_bytes)
    }

    /// Deletes unfinished uploads. That needs no commit: if the writer of one is alive, its upload fails.
    pub fn delete_unfinished(&mut self, uploads: &[StoredFile]) -> Result<()> {
        self.delete(uploads.iter().map(|file| (file.name.clone(), file.size)).collect())
    }

    /// Removes packs that nothing needs, and files that the log does not name. It writes one entry at most.
    /// Returns the packs that stay, because a new snapshot needs them.
    pub fn discard(
        &mut self,
        index: &Index,
        needs: &mut Needs,
        packs: &BTreeSet<FileName>,
        strays: &[(FileName, StoredFile)],
    ) -> Result<BTreeSet<FileName>> {
        let store = self.store;
        if packs.is_empty() && strays.is_empty() {
            return Ok(BTreeSet::new());
        }
        check_other_copies(index, packs, &self.reader_without(packs, index)?)?;
        // The writer of a stray may still be running. The fence keeps it from committing a file that we delete.
        let fence = strays.iter().map(|(name, _)| name.seen + 1).max().unwrap_or(0);
        let mut proof = Proof::new(needs, packs);
        let after = store.commit(|state| {
            let mut changes = proof.retirements(Reader::at(store, Arc::new(state.clone()))?)?;
            if fence > state.fence {
                changes.push(Change::Fence(fence));
            }
            Ok(changes)
        })?;
        self.delete_retired(index.state(), &after, strays)?;
        Ok(proof.held)
    }

    /// Stores again whatever is needed and would not be present without `packs`, then removes those. Returns the
    /// packs that stay, because new snapshots keep coming to rely on them.
    pub fn repack(&mut self, needs: &mut Needs, packs: &BTreeSet<FileName>) -> Result<BTreeSet<FileName>> {
        let mut held = self.repack_once(needs, packs)?;
        for _ in 0..REPACKS_OF_HELD {
            if held.is_empty() {
                break;
            }
            held = self.repack_once(needs, &held)?;
        }
        Ok(held)
    }

    fn repack_once(&mut self, needs: &mut Needs, packs: &BTreeSet<FileName>) -> Result<BTreeSet<FileName>> {
        let store = self.store;
        let reader = &Arc::new(Reader::at(store, store.state())?);
        let index = reader.index();
        needs.add(&Trees::new(reader.clone()), newest_first(index.state()))?;
        let staying = self.reader_without(packs, &index)?;
        check_other_copies(&index, packs, &staying)?;

        let moving = needs.absent_from(&staying.index())?;
        let mut moving_bytes = 0;
        for (id, _) in &moving {
            moving_bytes += index.copies(id)?.first().map_or(0, |row| u64::from(row.size));
        }
        store.system().progress.begin(Phase::Repacking, moving_bytes);
        let wanted = with_new_bases(&moving, reader, &staying.index())?;
        let writer = Writer::copying(store, staying.index(), reader).resume_point_every(None);
        let unreadable = copy(reader, &writer, &wanted)?;
        if let Some((id, _)) = unreadable.first() {
            // Another gc has taken what was needed only by a snapshot that has been forgotten since.
            if index.copies(id)?.is_empty() || store.refresh()?.has_lost_packs_since(index.state()) {
                return Err(Error::overtaken());
            }
            store.mark_damaged(reader.failed_packs())?;
            return Err(snapshots_damaged());
        }

        let mut proof = Proof::new(needs, packs);
        let mut written_bytes = 0;
        let after = writer.commit(|pending| {
            written_bytes = pending.added_bytes;
            proof.retirements(pending.reader()?)
        })?;
        self.written_bytes += written_bytes;
        self.delete_retired(index.state(), &after, &[])?;
        Ok(proof.held)
    }

    /// Lets a base stand for all entries so far, and deletes those.
    pub fn shorten_log(&mut self) -> Result<()> {
        self.raise_floor(Urgency::Now)?;
        self.delete_void_log_files(EntriesOfFormat1::KeepDuringGrace)
    }

    pub(super) fn raise_floor(&mut self, urgency: Urgency) -> Result<()> {
        // The removal of a key must not be forgotten by a store that loses its base.
        self.store.keys().finish_removals()?;
        self.written_bytes += self.store.raise_floor(urgency)?;
        Ok(())
    }

    pub(super) fn delete_void_log_files(&mut self, old: EntriesOfFormat1) -> Result<()> {
        self.deleted.extend(self.store.delete_void_log_files(old)?);
        Ok(())
    }

    /// Replaces the segments by one that is made from the packs' own directories.
    pub fn rebuild_index(&mut self) -> Result<()> {
        let index = Index::open(self.store, self.store.refresh()?)?;
        let replacement = index.rebuild()?;
        self.delete_retired(index.state(), &replacement.state, &[])
    }

    /// Replaces the segments by one, if too many of their rows are for packs that have gone.
    pub(super) fn compact_index(&mut self, compaction: Compaction) -> Result<()> {
        let index = Index::open(self.store, self.store.state())?;
        let mut stored_rows = 0u64;
        for segment in index.state().segments.values() {
            stored_rows = stored_rows.saturating_add(segment.rows);
        }
        let mut live_rows = 0;
        for row in index.rows() {
            row?;
            live_rows += 1;
        }
        // There are more live rows than stored ones if no segment covers some packs, which compacting mends too.
        let is_due = match compaction {
            Compaction::Always => true,
            Compaction::Full => stored_rows != live_rows,
            Compaction::IfWasteful => stored_rows.abs_diff(live_rows) > stored_rows / WASTE_PARTS,
        };
        if !is_due {
            return Ok(());
        }
        debug!(stored_rows, live_rows, "compacting the index");
        let replacement = index.compact()?;
        self.written_bytes += replacement.written_bytes;
        self.delete_retired(index.state(), &replacement.state, &[])
    }

    /// A reader of the state of `index` as it would be without `packs`.
    fn reader_without(&self, packs: &BTreeSet<FileName>, index: &Index) -> Result<Reader> {
        let state = index.state();
        Reader::at(self.store, Arc::new(state.after(&retirements(packs, state))))
    }

    /// Deletes what was live `before` and is not `after`, and the strays that the fence of `after` shuts out for good.
    fn delete_retired(&mut self, before: &State, after: &State, strays: &[(FileName, StoredFile)]) -> Result<()> {
        let is_live = |name: &FileName| after.packs.contains_key(name) || after.segments.contains_key(name);
        let mut files = Vec::new();
        for (name, pack) in &before.packs {
            if !is_live(name) {
                files.push((Folder::Packs.path(name), pack.size));
                files.extend(self.parity.get(name).map(|size| (Folder::Parity.path(name), *size)));
            }
        }
        for (name, segment) in &before.segments {
            if !is_live(name) {
                files.push((Folder::Index.path(name), segment.size));
            }
        }
        for (name, file) in strays {
            // A stray is live after all if its writer committed it before the fence was raised.
            if name.seen < after.fence && !is_live(name) {
                files.push((file.name.clone(), file.size));
            }
        }
        if !files.is_empty() {
            // The entry that retired a file may be another writer's. If a power cut took that entry, the file would
            // be live again.
            self.store.sync_log()?;
        }
        self.delete(files)
    }

    /// Deletes files, given by path and size, that no entry can name any longer.
    fn delete(&mut self, mut files: Vec<(String, u64)>) -> Result<()> {
        files.retain(|(path, _)| !self.deleted.contains_key(path));
        let paths: Vec<&str> = files.iter().map(|(path, _)| path.as_str()).collect();
        if !paths.is_empty() {
            debug!(files = paths.len(), "deleting files from the store");
        }
        self.store.delete_files(&paths)?;
        self.deleted.extend(files);
        Ok(())
    }
}

/// Reads the staying copy of each object that `packs` hold too, so that a sound copy is never dropped in favour of a
/// damaged one. If one is damaged, its pack is marked, and the work is overtaken so that it is planned again.
fn check_other_copies(index: &Index, packs: &BTreeSet<FileName>, staying: &Reader) -> Result<()> {
    let staying_index = staying.index();
    // A client's false copy of a delta can make the base of the true one look unneeded, though the delta itself stays.
    let may_be_false = index.state().is_append_only() && !packs.is_empty();
    let mut duplicates = Vec::new();
    for row in index.rows() {
        let row = row?;
        let is_in_doubt = packs.contains(index.pack_name(&row))
            || (may_be_false && row.base.is_some() && index.copies(&row.id)?.len() > 1);
        if is_in_doubt && staying_index.has(&row.id)? {
            duplicates.push(row.id);
        }
    }
    let outcome = staying.get_many(&duplicates, |batch| {
        for (_, bytes) in batch {
            if let Err(error) = bytes {
                return Err(error.clone());
            }
        }
        Ok(())
    });
    let mut damaged = staying.failed_packs();
    damaged.retain(|name| staying_index.state().is_sound(name));
    // Parity may have made up for the damage, which is there all the same.
    if unless_damaged(outcome)?.is_none() || !damaged.is_empty() {
        staying.store().mark_damaged(damaged)?;
        return Err(Error::overtaken());
    }
    Ok(())
}
