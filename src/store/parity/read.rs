//! Reading a file in `parity/`, and a damaged pack with its help.

use tracing::debug;

use super::code::{fits, mend};
use crate::base::error::{Optional, Result};
use crate::format::store::frame::MAX_FRAME;
use crate::format::store::pack::MAX_PACK_SIZE;
use crate::format::store::parity::{Protection, Shards};
use crate::format::{FileName, Folder};
use crate::store::damage::{damaged_file, unless_damaged};
use crate::store::storage::Storage;

pub(super) fn read(storage: &Storage, name: &FileName, size: u64) -> Result<Protection> {
    let path = Folder::Parity.path(name);
    match Protection::from_file(&storage.backend.read(&path, 0..MAX_FRAME as u64)?) {
        Some(Protection::Copy(bytes)) if bytes.len() as u64 == size => Ok(Protection::Copy(bytes)),
        Some(Protection::ReedSolomon(shards)) if size <= MAX_PACK_SIZE && fits(&shards, size) => {
            Ok(Protection::ReedSolomon(shards))
        }
        _ => Err(damaged_file(&path)),
    }
}

/// The bytes that a damaged pack should have, as far as its parity tells. They still have to pass their seals.
pub(in crate::store) fn mended_pack(storage: &Storage, name: &FileName, size: u64) -> Result<Option<Vec<u8>>> {
    let mended = match unless_damaged(read(storage, name, size))? {
        None => return Ok(None),
        Some(Protection::Copy(bytes)) => Some(bytes.into_vec()),
        Some(Protection::ReedSolomon(shards)) => match read_what_is_left(storage, name, size, &shards)? {
            Some(pack) => mend(pack, size as usize, &shards),
            None => None,
        },
    };
    debug!(pack = ?name, is_mended = mended.is_some(), "read a damaged pack with its parity");
    Ok(mended)
}

/// A disk fails the whole of any read that touches a bad sector, so after that each shard is read by itself.
/// `None` if the pack is missing.
fn read_what_is_left(storage: &Storage, name: &FileName, size: u64, shards: &Shards) -> Result<Option<Vec<u8>>> {
    let path = Folder::Packs.path(name);
    if let Some(whole) = unless_damaged(storage.backend.read(&path, 0..size).optional())? {
        return Ok(whole);
    }
    let shard_size = u64::from(shards.shard_size);
    let mut pack = Vec::new();
    for start in (0..size).step_by(shard_size as usize) {
        pack.extend(unless_damaged(storage.backend.read(&path, start..start + shard_size))?.unwrap_or_default());
        pack.resize((start + shard_size) as usize, 0);
    }
    Ok(Some(pack))
}
