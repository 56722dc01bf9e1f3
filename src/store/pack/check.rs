//! Checking a pack against its seals and its objects' ids, in the store itself and never in the cache.

use rayon::prelude::*;

use super::compress::decompress;
use super::layout::{checked_object, damaged_pack, open_frame};
use crate::base::error::Result;
use crate::format::store::Row;
use crate::format::{FileName, Folder};
use crate::store::storage::Storage;

/// About how much one thread reads and checks at a time. A small stretch keeps all cores busy with one pack.
const STRETCH: u32 = 1 << 20;

/// The same for a slow store, where a request has to make up for its round trip.
const SLOW_STRETCH: u32 = 4 << 20;

/// Checks every frame that a pack's directory gave `rows` for, and every whole object in them.
/// A delta's frame is only opened, because decoding it takes its base, which a reader has to find.
pub(in crate::store) fn check_frames(storage: &Storage, name: &FileName, rows: &[Row]) -> Result<()> {
    let step = if storage.is_slow() { SLOW_STRETCH } else { STRETCH };
    let stretches: Vec<&[Row]> = rows.chunk_by(|a, b| a.offset / step == b.offset / step).collect();
    stretches.into_par_iter().try_for_each(|stretch| check_stretch(storage, name, stretch))
}

fn check_stretch(storage: &Storage, name: &FileName, rows: &[Row]) -> Result<()> {
    storage.system.check_interrupt()?;
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(()) };
    let mut bytes = storage.backend.read(&Folder::Packs.path(name), first.frame().start..last.frame().end)?;
    storage.system.progress.advance(bytes.len() as u64);
    // The blocks are taken from the back, so that each frame can be split off, and the first is never copied.
    for block in rows.chunk_by(|a, b| a.offset == b.offset).rev() {
        let sealed = match (block[0].offset - first.offset) as usize {
            0 => std::mem::take(&mut bytes),
            start if start <= bytes.len() => bytes.split_off(start),
            _ => return Err(damaged_pack(name)),
        };
        let inside = open_frame(storage, name, &block[0], sealed)?;
        if block[0].base.is_none() {
            let content = decompress(inside, &[]).ok_or_else(|| damaged_pack(name))?;
            for row in block {
                checked_object(name, row, &content)?;
            }
        }
    }
    Ok(())
}
