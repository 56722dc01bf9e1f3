//! The files that lie in a store, whatever its log says: listing, deleting and putting back.
//!
//! A listing never has a file whose name we would not have made, so such a file is never deleted.

use std::collections::BTreeMap;

use rayon::prelude::*;
use tracing::debug;

use super::storage::Storage;
use crate::backend::{Creation, StoredFile, UNFINISHED, is_unfinished_upload};
use crate::base::error::Result;
use crate::format::store::config::both_copies;
use crate::format::store::{KeyId, KeySlot, config, log};
use crate::format::{FileName, Folder};

/// The result of listing a store.
#[derive(Default)]
pub(crate) struct StoredFiles {
    pub packs: BTreeMap<FileName, StoredFile>,
    pub segments: BTreeMap<FileName, StoredFile>,
    pub parity: BTreeMap<FileName, StoredFile>,
    /// Uploads that are still going on, or whose writer has died.
    pub unfinished: Vec<StoredFile>,
}

pub(super) fn list(storage: &Storage, folders: &[&str]) -> Result<StoredFiles> {
    let listings: Vec<Vec<StoredFile>> = storage
        .overlapped(|| folders.par_iter().map(|folder| storage.backend.list(folder, "")).collect::<Result<_>>())?;
    let mut files = StoredFiles::default();
    for file in listings.into_iter().flatten() {
        if let Some(name) = Folder::Packs.parse(&file.name) {
            files.packs.insert(name, file);
        } else if let Some(name) = Folder::Index.parse(&file.name) {
            files.segments.insert(name, file);
        } else if let Some(name) = Folder::Parity.parse(&file.name) {
            files.parity.insert(name, file);
        } else if is_unfinished_upload(&file.name) {
            files.unfinished.push(file);
        }
    }
    Ok(files)
}

pub(super) fn space_used(storage: &Storage) -> Result<u64> {
    let folders = [Folder::Packs.name(), Folder::Index.name(), Folder::Parity.name(), log::FOLDER, UNFINISHED];
    let size = |folder: &&str| Ok(storage.backend.list(folder, "")?.iter().map(|file| file.size).sum::<u64>());
    storage.overlapped(|| folders.par_iter().map(size).sum())
}

pub(super) fn delete(storage: &Storage, paths: &[&str]) -> Result<()> {
    storage.overlapped(|| paths.par_iter().try_for_each(|path| storage.backend.delete(path)))
}

/// One of the two copies of the config or of a key, with the bytes that it should hold.
pub(crate) struct DuplicatedFile {
    pub name: String,
    /// `None` for the config.
    pub key: Option<KeyId>,
    bytes: Vec<u8>,
}

impl DuplicatedFile {
    pub(super) fn of_config(text: &str) -> [Self; 2] {
        Self::both(config::NAME, None, text.as_bytes())
    }

    pub(super) fn of_key(slot: &KeySlot) -> [Self; 2] {
        Self::both(&slot.id.path(), Some(slot.id), &slot.to_file())
    }

    fn both(name: &str, key: Option<KeyId>, bytes: &[u8]) -> [Self; 2] {
        both_copies(name).map(|name| Self { name, key, bytes: bytes.to_vec() })
    }

    pub(super) fn is_intact(&self, storage: &Storage) -> Result<bool> {
        // One byte more is asked for, so that a file which has grown is noticed.
        let found = storage.backend.read(&self.name, 0..self.bytes.len() as u64 + 1)?;
        Ok(found == self.bytes)
    }

    pub(super) fn rewrite(&self, storage: &Storage) -> Result<()> {
        debug!(file = self.name, "writing a damaged copy again");
        storage.backend.delete(&self.name)?;
        // Only another repair can have taken the name, and it wrote the same bytes.
        let _: Creation = storage.backend.create(&self.name, &self.bytes)?;
        Ok(())
    }
}
