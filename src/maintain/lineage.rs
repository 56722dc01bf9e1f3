//! Choosing new bases for objects that are about to be stored again.
//!
//! Old deltas tell which objects are versions of one another. The newest is stored first and the
//! older ones rest on it, so that forgetting the oldest, as every night does, leaves no dead base.

use std::collections::HashMap;

use crate::base::error::Result;
use crate::format::{ObjectId, ObjectKind};
use crate::store::{Index, MAX_DELTA_DEPTH, Reader, Row, State, Wanted};

/// An object that can be built on.
#[derive(Clone, Copy)]
struct Heir {
    id: ObjectId,
    depth: u8,
    /// The whole object at the start of its chain.
    root: ObjectId,
}

/// Gives each object, newest first, its nearest relative in `old` that comes before it or is in `staying`.
pub(super) fn with_predecessors(
    objects: &[(ObjectId, ObjectKind)],
    old: &Reader,
    staying: &Index,
) -> Result<Vec<Wanted>> {
    // A damaged pack's rows still tell what rested on what.
    let mut state = State::clone(old.index().state());
    state.packs.values_mut().for_each(|pack| pack.damaged = false);
    let old = Index::open(old.store(), state.into())?;
    let mut heirs: HashMap<ObjectId, Heir> = HashMap::new();
    let mut wanted = Vec::with_capacity(objects.len());
    for &(id, kind) in objects {
        let chain = old.chain(&id)?.unwrap_or_default();
        let mut relative = None;
        for ancestor in chain.iter().rev().map(|row| row.id) {
            let stays = |rows: Vec<Row>| Heir { id: ancestor, depth: rows.len() as u8 - 1, root: rows[0].id };
            relative = heirs.get(&ancestor).copied().or(staying.chain(&ancestor)?.map(stays));
            if relative.is_some() {
                break;
            }
        }
        let (predecessor, heir) = match relative {
            Some(Heir { id: near, depth, root }) if depth < MAX_DELTA_DEPTH => {
                (Some(near), Heir { id, depth: depth + 1, root })
            }
            Some(Heir { root, .. }) => (Some(root), Heir { id, depth: 1, root }),
            None => (None, Heir { id, depth: 0, root: id }),
        };
        heirs.extend(chain.iter().map(|row| (row.id, heir)));
        wanted.push(Wanted { id, kind, predecessor });
    }
    Ok(wanted)
}
