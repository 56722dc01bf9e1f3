//! Adding what guards a store of format 2 against a bad sector, where it is lacking: parity, and the log's second copies.

use std::collections::BTreeSet;

use tracing::debug;

use super::inventory::Inventory;
use crate::base::error::Result;
use crate::format::store::{LogFile, LogFileKind, StoreFormat};
use crate::os::Phase;
use crate::store::{Index, Store, parity, unless_damaged};

/// Returns how many packs got parity. One that turns out to be damaged is marked as such instead.
pub(crate) fn protect(store: &Store) -> Result<u64> {
    if store.format() == StoreFormat::One {
        return Ok(0);
    }
    store.log().check_features_for_writing()?;
    copy_entries(store)?;
    let inventory = Inventory::take(store)?;
    let index = Index::open(store, inventory.state.clone())?;
    let mut holding_structure = BTreeSet::new();
    for row in index.rows() {
        let row = row?;
        if row.kind.is_structure() {
            holding_structure.insert(*index.pack_name(&row));
        }
    }
    let mut lacking = Vec::new();
    for (name, pack) in index.packs() {
        if let Some(due) = parity::due(store, holding_structure.contains(name))
            && !pack.damaged
            && !inventory.has_parity(name)
        {
            lacking.push((*name, pack.size, due));
        }
    }
    debug!(packs = lacking.len(), "adding parity");
    store.system().progress.begin(Phase::Verifying, lacking.iter().map(|(_, size, _)| size).sum());
    let mut damaged = BTreeSet::new();
    for (name, size, due) in &lacking {
        if unless_damaged(parity::add(store, name, *size, *due))?.is_none() {
            damaged.insert(*name);
        }
    }
    let protected = lacking.len() - damaged.len();
    // A pack that a gc has deleted meanwhile is no longer live, and so is not marked.
    store.mark_damaged(damaged)?;
    Ok(protected as u64)
}

fn copy_entries(store: &Store) -> Result<()> {
    let files = store.log_files().list(store.state().floor() + 1)?;
    for file in files.keys() {
        if file.kind == LogFileKind::Entry && !files.contains_key(&LogFile::entry(file.number).copy()) {
            store.system().check_interrupt()?;
            // If gc has freed the number since, the file may be a sleeping writer's, which a copy would make a conflict.
            let is_above_floor = || Ok(file.number > store.refresh()?.floor());
            store.log_files().write_copy_of_entry(file.number, is_above_floor)?;
        }
    }
    Ok(())
}
