//! Feeding objects from a reader to a writer, which may belong to another store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::{Reader, Writer, is_damage};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::{ObjectId, ObjectKind};

/// How many objects are planned at a time.
const WINDOW: usize = 65_536;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub id: ObjectId,
    pub kind: ObjectKind,
    /// An object that it resembles. It counts if the writer has it, or if it comes earlier in the same list.
    pub predecessor: Option<ObjectId>,
}

/// Copies the objects that `to` lacks. Returns those that damage keeps from being read.
pub(crate) fn copy(from: &Reader, to: &Writer, objects: &[Wanted]) -> Result<Vec<(ObjectId, Error)>> {
    // An object goes in the wave after its predecessor's, so that it can be stored as a delta on that.
    let mut wave_of: HashMap<ObjectId, usize> = HashMap::new();
    let mut waves: BTreeMap<usize, Vec<&Wanted>> = BTreeMap::new();
    for object in objects {
        if !wave_of.contains_key(&object.id) && !to.has(&object.id)? {
            let wave = object.predecessor.and_then(|id| wave_of.get(&id)).map_or(0, |wave| wave + 1);
            wave_of.insert(object.id, wave);
            waves.entry(wave).or_default().push(object);
        }
    }
    let lost = Mutex::new(Vec::new());
    for window in waves.values().flat_map(|wave| wave.chunks(WINDOW)) {
        from.get_many(&window.iter().map(|object| object.id).collect::<Vec<_>>(), |batch| {
            for (position, bytes) in batch {
                let Wanted { id, kind, predecessor } = *window[*position];
                match bytes {
                    Ok(bytes) => to.put(id, kind, bytes, || predecessor)?,
                    Err(error) if is_damage(error) => lock(&lost).push((id, error.clone())),
                    Err(error) => return Err(error.clone()),
                }
            }
            let bytes = batch.iter().filter_map(|(_, bytes)| bytes.as_ref().ok()).map(|bytes| bytes.len() as u64);
            from.store().system().progress.advance(bytes.sum());
            Ok(())
        })?;
    }
    Ok(std::mem::take(&mut *lock(&lost)))
}
