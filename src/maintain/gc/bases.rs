//! Choosing new bases for objects that are about to be stored again.
//!
//! Old deltas tell which objects are versions of one another. The newest is stored first and becomes the base of the
//! older ones, so that forgetting the oldest, as every night does, leaves no base that nothing else needs.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::format::store::{MAX_DELTA_DEPTH, Row, State};
use crate::format::{ObjectId, ObjectKind};
use crate::store::{Index, Reader, Wanted};

/// An object that will be in the store, and so can be a base.
#[derive(Clone, Copy)]
struct PossibleBase {
    id: ObjectId,
    depth: u8,
    /// The whole object at the start of its chain.
    chain_start: ObjectId,
}

/// Proposes a base for each of `objects`, which come newest first. That base is a version of the object, by the deltas
/// in `old`, which either comes earlier in the list or is present in `staying`.
pub(in crate::maintain) fn with_new_bases(
    objects: &[(ObjectId, ObjectKind)],
    old: &Reader,
    staying: &Index,
) -> Result<Vec<Wanted>> {
    let old = index_ignoring_damage(old)?;
    // For each object in an old chain, the version of it that was most recently planned.
    let mut planned: HashMap<ObjectId, PossibleBase> = HashMap::new();
    let mut wanted = Vec::with_capacity(objects.len());
    for &(id, kind) in objects {
        let old_chain = old.chain(&id)?.unwrap_or_default();
        let base = match nearest_version(&old_chain, &planned, staying)? {
            // If the chain is full, a new one begins at the same whole object.
            Some(PossibleBase { depth, chain_start, .. }) if depth >= MAX_DELTA_DEPTH => {
                Some(PossibleBase { id: chain_start, depth: 0, chain_start })
            }
            nearest => nearest,
        };
        let stored = match base {
            Some(base) => PossibleBase { id, depth: base.depth + 1, chain_start: base.chain_start },
            None => PossibleBase { id, depth: 0, chain_start: id },
        };
        for row in &old_chain {
            planned.insert(row.id, stored);
        }
        wanted.push(Wanted { id, kind, base: base.map(|base| base.id) });
    }
    Ok(wanted)
}

/// The rows of a damaged pack still tell which object was a delta on which.
fn index_ignoring_damage(reader: &Reader) -> Result<Index> {
    let mut state = State::clone(reader.index().state());
    for pack in state.packs.values_mut() {
        pack.damaged = false;
    }
    Index::open(reader.store(), Arc::new(state))
}

/// Goes from an object back along its old chain, to the first link that has a planned version or stays itself.
fn nearest_version(
    old_chain: &[Row],
    planned: &HashMap<ObjectId, PossibleBase>,
    staying: &Index,
) -> Result<Option<PossibleBase>> {
    for row in old_chain.iter().rev() {
        if let Some(version) = planned.get(&row.id) {
            return Ok(Some(*version));
        }
        if let Some(chain) = staying.chain(&row.id)? {
            return Ok(Some(PossibleBase { id: row.id, depth: chain.len() as u8 - 1, chain_start: chain[0].id }));
        }
    }
    Ok(None)
}
