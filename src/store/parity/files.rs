//! The files in `parity/`: which packs have one, and adding and checking it.

use super::code::protect;
use super::read::read;
use crate::backend::Creation;
use crate::base::error::Result;
use crate::format::store::{Parity, StoreFormat};
use crate::format::{FileName, Folder};
use crate::store::handle::Store;

/// How much parity a pack of this store is to have; `None` if it is to have none.
pub(crate) fn due(store: &Store, holds_structure: bool) -> Option<Parity> {
    let setting = store.state().parity();
    match store.format() {
        StoreFormat::Two if holds_structure => Some(setting.max(Parity::FOR_STRUCTURE)),
        StoreFormat::Two if !setting.is_none() => Some(setting),
        _ => None,
    }
}

/// Stores parity for a pack that has none. It fails if the pack is damaged, as parity would then preserve the damage.
pub(crate) fn add(store: &Store, name: &FileName, size: u64, parity: Parity) -> Result<()> {
    let pack = store.backend().read(&Folder::Packs.path(name), 0..size)?;
    store.check_frames(name, &store.pack_rows(name, size, 0)?)?;
    // Whoever took the name first has protected the same bytes.
    let _: Creation = store.backend().create(&Folder::Parity.path(name), &protect(&pack, parity))?;
    Ok(())
}

/// Fails if the parity for a pack of this size is missing or damaged.
pub(crate) fn check(store: &Store, name: &FileName, size: u64) -> Result<()> {
    read(store.storage(), name, size)?;
    Ok(())
}
