//! Changing what a user has said about a snapshot. Only its listing changes, so its id stays.

use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Listing, StoreFormat};
use crate::format::{HistoryId, Label, ObjectId};
use crate::snapshot::{Annotations, check_name_is_free, relisting};
use crate::store::Store;

/// Lets `change` alter the snapshot's name and annotations as they are at the commit. Returns the new listing.
pub(crate) fn edit(
    store: &Store,
    source: &HistoryId,
    id: ObjectId,
    change: impl Fn(&mut Option<Label>, &mut Annotations),
) -> Result<Listing> {
    let gone = || {
        Error::new(ErrorKind::NotFound, format!("that snapshot of {source} has been forgotten or rewritten meanwhile"))
    };
    let state = store.commit(|state| {
        let old = state.snapshots(source).iter().find(|listing| listing.id == id).ok_or_else(gone)?;
        let mut new = old.clone();
        let mut annotations = Annotations::of(old);
        change(&mut new.name, &mut annotations);
        annotations.check(store)?;
        annotations.apply_to(&mut new);
        if new == *old {
            return Ok(Vec::new());
        }
        if new.name != old.name {
            check_name_is_free(state, source, new.name.as_ref())?;
        }
        if new.name != old.name && store.format() == StoreFormat::Two {
            new.fields.set(&Listing::RENAMES, &old.renames().saturating_add(1));
        }
        if annotations != Annotations::of(old) {
            new.fields.set(&Listing::EDITS, &old.edits().saturating_add(1));
        }
        store.system().check_interrupt()?;
        Ok(vec![relisting(store.format(), source, new)])
    })?;
    state.snapshots(source).iter().find(|listing| listing.id == id).cloned().ok_or_else(gone)
}
