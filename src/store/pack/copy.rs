//! Feeding objects from a reader to a writer, which may belong to another store.
//!
//! An object is copied after the base that is proposed for it, so that it can be stored as a delta again.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::bulk::Batch;
use super::reader::Reader;
use super::writer::Writer;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::{ObjectId, ObjectKind};
use crate::store::damage::is_damage;

/// How many objects are located at a time, which bounds the memory for their chains.
const WINDOW: usize = 65_536;

/// An object to copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub id: ObjectId,
    pub kind: ObjectKind,
    /// The base to try for it. It counts if the writer has it, or if it comes earlier in the same list.
    pub base: Option<ObjectId>,
}

/// Copies the objects that `to` lacks. Returns those that damage keeps from being read.
pub(crate) fn copy(from: &Reader, to: &Writer, objects: &[Wanted]) -> Result<Vec<(ObjectId, Error)>> {
    let lost = Mutex::new(Vec::new());
    for wave in plan_waves(to, objects)?.values() {
        for window in wave.chunks(WINDOW) {
            let ids: Vec<ObjectId> = window.iter().map(|object| object.id).collect();
            from.get_many(&ids, |batch| {
                let bytes = put_batch(to, window, batch, &lost)?;
                from.store().system().progress.advance(bytes);
                Ok(())
            })?;
        }
    }
    Ok(std::mem::take(&mut *lock(&lost)))
}

/// Sorts the objects that `to` lacks into numbered waves. An object is in the wave after that of its base.
fn plan_waves<'a>(to: &Writer, objects: &'a [Wanted]) -> Result<BTreeMap<usize, Vec<&'a Wanted>>> {
    let mut wave_of: HashMap<ObjectId, usize> = HashMap::new();
    let mut waves: BTreeMap<usize, Vec<&Wanted>> = BTreeMap::new();
    for object in objects {
        if wave_of.contains_key(&object.id) || to.has(&object.id)? {
            continue;
        }
        let wave = match object.base.and_then(|base| wave_of.get(&base)) {
            Some(wave_of_base) => wave_of_base + 1,
            None => 0,
        };
        wave_of.insert(object.id, wave);
        waves.entry(wave).or_default().push(object);
    }
    Ok(waves)
}

/// Stores what was read of `window`, and adds what is damaged to `lost`. Returns how many bytes were read.
fn put_batch(to: &Writer, window: &[&Wanted], batch: &Batch<'_>, lost: &Mutex<Vec<(ObjectId, Error)>>) -> Result<u64> {
    let mut read_bytes = 0;
    for (position, bytes) in batch {
        let object = window[*position];
        match bytes {
            Ok(bytes) => {
                to.put(object.id, object.kind, bytes, || object.base)?;
                read_bytes += bytes.len() as u64;
            }
            Err(error) if is_damage(error) => lock(lost).push((object.id, error.clone())),
            Err(error) => return Err(error.clone()),
        }
    }
    Ok(read_bytes)
}
