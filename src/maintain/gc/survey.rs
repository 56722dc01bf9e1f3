//! gc's look at one state of the store. It fails unless all that gc must rely on can be read.

use std::sync::Arc;

use super::grace::{Grace, Leftovers};
use super::usage::Usage;
use crate::base::error::{Error, Result};
use crate::base::remedy::Remedy;
use crate::format::Folder;
use crate::maintain::inventory::Inventory;
use crate::maintain::needs::{Needs, newest_first};
use crate::snapshot::Trees;
use crate::store::{Reader, Store};

pub(super) struct Survey {
    pub reader: Arc<Reader>,
    pub needs: Needs,
    pub usage: Usage,
    pub leftovers: Leftovers,
    /// Whether something needed can be read only from packs that are marked as damaged.
    pub relies_on_damage: bool,
}

impl Survey {
    pub fn take(store: &Store, inventory: &Inventory, grace: Grace) -> Result<Self> {
        store.check_writable()?;
        inventory.refuse_lost_files()?;
        let state = &inventory.state;
        let reader = Arc::new(Reader::at(store, state.clone())?);
        let needs = Needs::of(&Trees::new(reader.clone()), newest_first(state))?;
        let index = reader.index();
        let absent = needs.absent_from(&index)?;
        if !needs.unreadable.is_empty() {
            return Err(snapshots_damaged());
        }
        // An absent object that has a copy in a damaged pack may still be readable, and repacking will try that.
        for (id, _) in &absent {
            if index.copies(id)?.is_empty() {
                return Err(snapshots_damaged());
            }
        }

        let mut spared = grace.spared_packs(state);
        spared.retain(|name| !state.packs[name].damaged && name.seen >= store.keys().stale_before());
        let usage = Usage::measure(&index, &needs, &spared)?;
        if let Some(name) = usage.unknown_pack() {
            let path = Folder::Packs.path(&name);
            return Err(Error::damaged(format!("{path} cannot be read")).with_path(path));
        }
        let leftovers = grace.leftovers(inventory);
        Ok(Self { reader, needs, usage, leftovers, relies_on_damage: !absent.is_empty() })
    }
}

pub(super) fn snapshots_damaged() -> Error {
    Error::damaged("data that a listed snapshot needs cannot be read").with_remedy(Remedy::RepairOrForget)
}
