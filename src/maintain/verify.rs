//! Verifying a store, and saying what any damage costs. Its only change is to mark damaged packs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::Serialize;

use super::affected::{Affected, affected, lost_objects};
use super::audit::{Audit, Faults, Share};
use super::needs::Needs;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::count;
use crate::format::{FileName, ObjectId, SourceId};
use crate::snapshot::Trees;
use crate::store::{Listing, Reader, State, Store, is_damage};

/// How much is read. Listings, the config, the keys and the trees always are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    Everything,
    /// All but the contents of files.
    Structure,
    /// A random share of the files, between 0 and 1.
    Sample(f64),
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct DamagedFile {
    /// As the store names it.
    pub file: String,
    pub problem: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Verified {
    pub read_bytes: u64,
    /// How many were followed down to their chunks.
    pub snapshots: u64,
    pub damaged_files: Vec<DamagedFile>,
    pub affected: Vec<Affected>,
    /// Why the damaged packs could not be marked as such, if they could not.
    pub not_recorded: Option<String>,
}

impl Verified {
    pub fn is_sound(&self) -> bool {
        self.damaged_files.is_empty() && self.affected.is_empty()
    }

    /// The damage in one sentence, if there is any.
    pub fn damage(&self) -> Option<Error> {
        let (files, snapshots) =
            (count(self.damaged_files.len(), "damaged file"), count(self.affected.len(), "snapshot"));
        let error = Error::new(ErrorKind::Damaged, format!("the store has {files}, affecting {snapshots}"));
        (!self.is_sound()).then(|| error.with_remedy(Remedy::Repair))
    }
}

/// Verifies the store or, given `only`, what those snapshots rest on.
pub(crate) fn verify(store: &Store, only: Option<&HashSet<ObjectId>>, depth: Depth) -> Result<Verified> {
    let share = match depth {
        Depth::Sample(width) => {
            Share { start: f64::from(u32::from_le_bytes(store.system().random_bytes())) / 2f64.powi(32), width }
        }
        _ => Share::ALL,
    };
    let audit = Audit::begin(store)?;
    let touched = only.map(|snapshots| packs_of(&audit.reader, snapshots)).transpose()?;
    let in_scope = |name: &FileName| touched.as_ref().is_none_or(|touched| touched.contains(name));
    let share = share.with_one_of(audit.inventory.state.packs.keys().filter(|name| in_scope(name)));
    audit.check_records(share)?;
    audit.check_packs(|name| in_scope(name) && share.has_file(name), depth != Depth::Structure)?;
    let mut faults = audit.take_faults()?;
    faults.packs.retain(|name, _| in_scope(name));
    conclude(store, &audit, faults, Some(only))
}

/// Verifies the files whose places, between 0 and 1, lie within `share` after `start`, wrapping round.
/// The snapshots are followed only after a fault, and once in each turn.
pub(crate) fn verify_share(store: &Store, start: f64, share: f64) -> Result<Verified> {
    let (audit, share) = (Audit::begin(store)?, Share { start, width: share });
    audit.check_records(share)?;
    audit.check_packs(|name| share.has_file(name), true)?;
    let faults = audit.take_faults()?;
    let follow = share.has(0.0) || !faults.is_empty();
    conclude(store, &audit, faults, follow.then_some(None))
}

/// `follow` says whether to follow snapshots, and then whether only some.
fn conclude(
    store: &Store,
    audit: &Audit<'_>,
    mut faults: Faults,
    follow: Option<Option<&HashSet<ObjectId>>>,
) -> Result<Verified> {
    let (snapshots, affected) = follow.map(|only| assess(store, &mut faults, only)).transpose()?.unwrap_or_default();
    let unmarked = |name: &&FileName| store.state().packs.get(name).is_some_and(|pack| !pack.damaged);
    let recorded = store.mark_damaged(faults.packs.keys().filter(unmarked).copied().collect());
    Ok(Verified {
        read_bytes: audit.read_bytes.load(Ordering::Relaxed),
        snapshots,
        damaged_files: faults.described(),
        affected,
        not_recorded: recorded.err().map(|error| error.to_string()),
    })
}

/// Follows snapshots to their chunks. Returns how many there are, and those that are affected.
pub(super) fn assess(
    store: &Store,
    faults: &mut Faults,
    only: Option<&HashSet<ObjectId>>,
) -> Result<(u64, Vec<Affected>)> {
    loop {
        let state = store.state_for_reading()?;
        let trees = Trees::new(Arc::new(Reader::at(store, state.clone())?));
        let snapshots = chosen(&state, only);
        let outcome = Needs::of(&trees, snapshots.iter().map(|(_, listing)| listing.id)).and_then(|needs| {
            let suspects = faults.packs.keys().copied().chain(trees.reader().failed_packs()).collect();
            affected(&trees, &lost_objects(&trees, &needs, &suspects)?, &snapshots)
        });
        let failed = trees.reader().failed_packs();
        let doubtful = outcome.as_ref().map_or_else(is_damage, |affected| !affected.is_empty() || !failed.is_empty());
        if doubtful {
            // What looks like damage may be gc's work.
            let now = store.refresh().and_then(|_| store.state_for_reading())?;
            if state.packs.keys().any(|name| !now.packs.contains_key(name)) {
                faults.packs.retain(|name, _| now.packs.contains_key(name));
                continue;
            }
        }
        for name in failed {
            faults.packs.entry(name).or_insert_with(|| "is damaged".to_owned());
        }
        return Ok((snapshots.len() as u64, outcome?));
    }
}

fn chosen<'a>(state: &'a State, only: Option<&HashSet<ObjectId>>) -> Vec<(&'a SourceId, &'a Listing)> {
    state.all_snapshots().filter(|(_, listing)| only.is_none_or(|only| only.contains(&listing.id))).collect()
}

/// The packs that hold any copy of what these snapshots need, or of the bases of that.
fn packs_of(reader: &Arc<Reader>, snapshots: &HashSet<ObjectId>) -> Result<BTreeSet<FileName>> {
    let (index, needs) = (reader.index(), Needs::of(&Trees::new(reader.clone()), snapshots.iter().copied())?);
    let mut pending: Vec<ObjectId> = needs.objects.into_iter().map(|(id, _)| id).collect();
    let (mut packs, mut bases) = (BTreeSet::new(), HashSet::new());
    while let Some(id) = pending.pop() {
        for row in index.copies(&id)? {
            packs.insert(index.pack(&row).0);
            pending.extend(row.base.map(|base| base.id).filter(|base| bases.insert(*base)));
        }
    }
    Ok(packs)
}
