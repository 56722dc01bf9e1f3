//! Taking files out of a store: commit their retirement, sync the log, and only then delete.
//!
//! No pack is retired unless every listed snapshot is wholly present in the state that results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::lineage::with_predecessors;
use super::needs::{Needs, Proof};
use super::survey::snapshots_damaged;
use crate::backend::Listed;
use crate::base::error::{Error, Result};
use crate::format::{FileName, Folder};
use crate::os::Phase;
use crate::store::{Change, Index, Reader, State, Store, Writer, copy, is_damage};

/// Makes the changes, and counts them.
pub(super) struct Collector<'a> {
    store: &'a Store,
    /// Each file with its size.
    pub deleted: BTreeMap<String, u64>,
    pub written_bytes: u64,
}

fn retirements(packs: &BTreeSet<FileName>, state: &State) -> Vec<Change> {
    packs.iter().filter(|name| state.packs.contains_key(name)).copied().map(Change::RetirePack).collect()
}

impl<'a> Collector<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, deleted: BTreeMap::new(), written_bytes: 0 }
    }

    /// Deletes files that no entry can name any longer.
    pub fn delete(&mut self, files: impl IntoIterator<Item = (String, u64)>) -> Result<()> {
        let files: Vec<_> = files.into_iter().filter(|(path, _)| !self.deleted.contains_key(path)).collect();
        let store = self.store;
        store.overlapped(|| files.par_iter().try_for_each(|(path, _)| store.backend().delete(path)))?;
        self.deleted.extend(files);
        Ok(())
    }

    /// Deletes what was live `before` and is not `after`, and the strays that `after` shuts out for good.
    fn delete_retired(&mut self, before: &State, after: &State, strays: &[(FileName, Listed)]) -> Result<()> {
        let is_live = |name: &FileName| after.packs.contains_key(name) || after.segments.contains_key(name);
        let packs = before.packs.iter().map(|(name, info)| (name, Folder::Packs.path(name), info.size));
        let segments = before.segments.iter().map(|(name, info)| (name, Folder::Index.path(name), info.size));
        let fenced = strays.iter().filter(|(name, _)| name.seen < after.fence);
        let all = packs.chain(segments).chain(fenced.map(|(name, file)| (name, file.name.clone(), file.size)));
        let files: Vec<_> = all.filter(|(name, ..)| !is_live(name)).map(|(_, path, size)| (path, size)).collect();
        if !files.is_empty() {
            self.store.sync_log()?;
        }
        self.delete(files)
    }

    /// Removes packs that nothing needs, and files that the log does not name. It writes one entry at most.
    pub fn discard(
        &mut self,
        index: &Index,
        needs: &Needs,
        packs: &BTreeSet<FileName>,
        strays: &[(FileName, Listed)],
    ) -> Result<()> {
        let store = self.store;
        if packs.is_empty() && strays.is_empty() {
            return Ok(());
        }
        let staying = Arc::new(index.state().after(&retirements(packs, index.state())));
        check_other_copies(index, packs, &Reader::at(store, staying)?)?;
        let fence = strays.iter().map(|(name, _)| name.seen + 1).max().unwrap_or(0);
        let mut proof = Proof::new(needs);
        let after = store.commit(|state| {
            let mut changes = retirements(packs, state);
            changes.extend((fence > state.fence).then_some(Change::Fence(fence)));
            proof.check(Reader::at(store, Arc::new(state.after(&changes)))?)?;
            Ok(changes)
        })?;
        self.delete_retired(index.state(), &after, strays)
    }

    /// Stores again whatever is needed and would not be present without `packs`, then removes those.
    pub fn repack(&mut self, reader: &Arc<Reader>, needs: &Needs, packs: &BTreeSet<FileName>) -> Result<()> {
        let (store, index) = (self.store, reader.index());
        let staying = Reader::at(store, Arc::new(index.state().after(&retirements(packs, index.state()))))?;
        check_other_copies(&index, packs, &staying)?;
        let moving = needs.absent_from(&staying.index())?;
        let mut bytes = 0;
        for (id, _) in &moving {
            bytes += index.copies(id)?.first().map_or(0, |row| u64::from(row.size));
        }
        store.system().progress.begin(Phase::Repacking, bytes);
        let wanted = with_predecessors(&moving, reader, &staying.index())?;
        let writer = Writer::copying(store, staying.index(), reader).resume_point_every(None);
        if !copy(reader, &writer, &wanted)?.is_empty() {
            store.mark_damaged(reader.failed_packs())?;
            return Err(snapshots_damaged());
        }
        let (mut proof, mut written) = (Proof::new(needs), 0);
        let after = writer.commit(|prospect| {
            let changes = retirements(packs, prospect.state);
            proof.check(prospect.reader_after(&changes)?)?;
            written = prospect.added_bytes;
            Ok(changes)
        })?;
        self.written_bytes += written;
        self.delete_retired(index.state(), &after, &[])
    }

    /// Replaces the segments by one that is made from the packs' own directories.
    pub fn rebuild_index(&mut self) -> Result<()> {
        let index = Index::open(self.store, self.store.refresh()?)?;
        let after = self.store.rebuild_index(&index)?;
        self.delete_retired(index.state(), &after, &[])
    }

    /// Replaces the segments by one, if more than one row in `parts` is for a pack that has gone.
    pub fn compact_index(&mut self, parts: u64) -> Result<()> {
        let index = Index::open(self.store, self.store.state())?;
        let rows = index.state().segments.values().fold(0, |sum: u64, info| sum.saturating_add(info.rows));
        let live = index.rows().try_fold(0, |count, row| row.map(|_| count + 1))?;
        if rows.abs_diff(live) <= rows / parts {
            return Ok(());
        }
        let (written, after) = self.store.compact_index(&index)?;
        self.written_bytes += written;
        self.delete_retired(index.state(), &after, &[])
    }
}

/// Reads what `packs` hold a second copy of, so that a good copy is never dropped in favour of a rotten one.
fn check_other_copies(index: &Index, packs: &BTreeSet<FileName>, staying: &Reader) -> Result<()> {
    let (mut doubles, others) = (Vec::new(), staying.index());
    for row in index.rows() {
        let row = row?;
        if packs.contains(&index.pack(&row).0) && others.has(&row.id)? {
            doubles.push(row.id);
        }
    }
    let read = staying.get_many(&doubles, |batch| batch.iter().try_for_each(|(_, bytes)| bytes.clone().map(drop)));
    if read.as_ref().is_err_and(is_damage) {
        staying.store().mark_damaged(staying.failed_packs())?;
        return Err(Error::overtaken());
    }
    read
}
