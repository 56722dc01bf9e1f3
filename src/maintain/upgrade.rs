//! Taking a store to format 2, in place, and setting its parity.
//!
//! One log entry makes the change. What follows it only adds protection, so a run that was killed leaves a whole store
//! of either format, and the next one does the rest.

use super::gc::Collector;
use super::inventory::Inventory;
use super::protect::protect;
use crate::base::error::Result;
use crate::format::store::{Change, Parity, State, StoreFormat};
use crate::store::{Store, retry_if_overtaken};

/// Returns how many packs got parity.
pub(crate) fn upgrade(store: &Store, parity: Option<Parity>) -> Result<u64> {
    store.check_may_remove()?;
    // A repair may need the old entries, which are about to become void.
    Inventory::take(store)?.refuse_lost_files()?;
    store.commit(|state| {
        let mut changes = Vec::new();
        if store.format() == StoreFormat::One {
            changes.push(Change::SetOnStore(State::UPGRADED_AT.set_to(&(store.log().head + 1))));
        }
        if let Some(parity) = parity.filter(|parity| *parity != state.parity()) {
            changes.push(Change::SetOnStore(State::PARITY.set_to(&parity)));
        }
        Ok(changes)
    })?;
    // The entries of format 1 have no copies. A base, which has one, takes their place.
    let state = store.state();
    if state.fields.get(&State::UPGRADED_AT).is_some_and(|number| number > state.floor()) {
        retry_if_overtaken(|| Collector::new(store).shorten_log())?;
    }
    let protected = protect(store);
    store.system().progress.end();
    protected
}
