//! Verifying a store, and saying what any damage costs. Its only change is to mark damaged packs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tracing::debug;

use super::affected::{Affected, affected, lost_objects};
use super::audit::{Audit, PackCheck};
use super::faults::{DamagedFile, Faults};
use super::share::Share;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::count;
use crate::format::store::{Listing, State};
use crate::format::{FileName, HistoryId, ObjectId};
use crate::maintain::needs::Needs;
use crate::snapshot::Trees;
use crate::store::{Reader, Store, is_damage};

/// How much is read. Listings, the config, the keys and the trees always are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    Everything,
    /// All but the contents of files.
    Structure,
    /// A random share of the files, between 0 and 1.
    Sample(f64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Verified {
    pub read_bytes: u64,
    /// How many snapshots were followed down to their chunks.
    pub snapshots: u64,
    pub damaged_files: Vec<DamagedFile>,
    pub affected: Vec<Affected>,
    /// Why the damaged packs could not be marked as such, if they could not.
    pub not_recorded: Option<String>,
    /// How many of the files that were read lack their parity or their second copy.
    pub unprotected_files: u64,
}

impl Verified {
    pub fn is_sound(&self) -> bool {
        self.damaged_files.is_empty() && self.affected.is_empty()
    }

    /// The damage in one sentence, if there is any.
    pub fn damage(&self) -> Option<Error> {
        if self.is_sound() {
            return None;
        }
        let files = count(self.damaged_files.len(), "damaged file");
        let snapshots = count(self.affected.len(), "snapshot");
        let message = format!("the store has {files}, affecting {snapshots}");
        Some(Error::new(ErrorKind::Damaged, message).with_remedy(Remedy::Repair))
    }
}

/// Which snapshots are followed down to their chunks.
#[derive(Clone, Copy)]
pub(in crate::maintain) enum Scope<'a> {
    All,
    Only(&'a HashSet<ObjectId>),
}

impl Scope<'_> {
    fn snapshots_in(self, state: &State) -> Vec<(&HistoryId, &Listing)> {
        match self {
            Self::All => state.all_snapshots().collect(),
            Self::Only(ids) => state.all_snapshots().filter(|(_, listing)| ids.contains(&listing.id)).collect(),
        }
    }
}

/// What following snapshots has shown.
#[derive(Default)]
pub(in crate::maintain) struct Assessment {
    /// How many were followed.
    pub snapshots: u64,
    pub affected: Vec<Affected>,
}

/// Verifies the store or, given `only`, what those snapshots rest on.
pub(crate) fn verify(store: &Store, only: Option<&HashSet<ObjectId>>, depth: Depth) -> Result<Verified> {
    let (share, check) = match depth {
        Depth::Everything => (Share::ALL, PackCheck::Everything),
        Depth::Structure => (Share::ALL, PackCheck::Structure),
        Depth::Sample(width) => (Share::random(width, store.system()), PackCheck::Everything),
    };
    let audit = Audit::begin(store)?;
    let (scope, packs_in_scope) = match only {
        Some(snapshots) => (Scope::Only(snapshots), Some(packs_of(&audit.reader, snapshots)?)),
        None => (Scope::All, None),
    };
    let is_in_scope = |name: &FileName| packs_in_scope.as_ref().is_none_or(|packs| packs.contains(name));
    let share = share.with_one_of(audit.inventory.state.packs.keys().filter(|name| is_in_scope(name)));
    audit.check_metadata(share)?;
    audit.check_packs(|name| is_in_scope(name) && share.has_file(name), check)?;
    let mut faults = audit.take_faults()?;
    faults.packs.retain(|name, _| is_in_scope(name));
    let assessment = assess(store, &mut faults, scope)?;
    Ok(record_and_report(store, &audit, &faults, assessment))
}

pub(crate) fn verify_share(store: &Store, share: Share) -> Result<Verified> {
    let audit = Audit::begin(store)?;
    audit.check_metadata(share)?;
    audit.check_packs(|name| share.has_file(name), PackCheck::Everything)?;
    let mut faults = audit.take_faults()?;
    // Following the snapshots reads all trees, whatever the share. So it is done only after a fault, and otherwise
    // once in each turn round the store, by the share that has place 0.
    let should_follow = share.has_place(0.0) || !faults.is_empty();
    let assessment = if should_follow { assess(store, &mut faults, Scope::All)? } else { Assessment::default() };
    Ok(record_and_report(store, &audit, &faults, assessment))
}

/// Marks the packs that are at fault. A failure to do so is only reported, as the store may be read-only.
fn record_and_report(store: &Store, audit: &Audit<'_>, faults: &Faults, assessment: Assessment) -> Verified {
    let state = store.state();
    let unmarked = faults.packs.keys().filter(|name| state.is_sound(name)).copied().collect();
    let recorded = store.mark_damaged(unmarked);
    Verified {
        read_bytes: audit.read_bytes(),
        snapshots: assessment.snapshots,
        damaged_files: faults.described(),
        affected: assessment.affected,
        not_recorded: recorded.err().map(|error| error.to_string()),
        unprotected_files: faults.packs_without_parity + faults.log.without_copy.len() as u64,
    }
}

/// Follows snapshots down to their chunks, and adds to `faults` the packs that fail on the way.
pub(in crate::maintain) fn assess(store: &Store, faults: &mut Faults, scope: Scope<'_>) -> Result<Assessment> {
    loop {
        let state = store.state_for_reading()?;
        let trees = Trees::new(Arc::new(Reader::at(store, state.clone())?));
        let snapshots = scope.snapshots_in(&state);
        let outcome = find_affected(&trees, &snapshots, faults);
        let failed_packs = trees.reader().failed_packs();
        let looks_damaged = match &outcome {
            Ok(affected) => !affected.is_empty() || !failed_packs.is_empty(),
            Err(error) => is_damage(error),
        };
        if looks_damaged {
            // A pack that gc has deleted meanwhile looks like damage. If any has been retired, we start again.
            store.refresh()?;
            let now = store.state_for_reading()?;
            if state.packs.keys().any(|name| !now.packs.contains_key(name)) {
                debug!("packs were retired while the snapshots were followed; following them again");
                faults.packs.retain(|name, _| now.packs.contains_key(name));
                continue;
            }
        }
        faults.add_damaged_packs(failed_packs);
        return Ok(Assessment { snapshots: snapshots.len() as u64, affected: outcome? });
    }
}

fn find_affected(trees: &Trees, snapshots: &[(&HistoryId, &Listing)], faults: &Faults) -> Result<Vec<Affected>> {
    let needs = Needs::of(trees, snapshots.iter().map(|(_, listing)| listing.id))?;
    let mut suspects = trees.reader().failed_packs();
    suspects.extend(faults.packs.keys());
    let lost = lost_objects(trees, &needs, &suspects)?;
    affected(trees, &lost, snapshots)
}

/// The packs that hold any copy of what these snapshots need, or of the bases of that.
fn packs_of(reader: &Arc<Reader>, snapshots: &HashSet<ObjectId>) -> Result<BTreeSet<FileName>> {
    let index = reader.index();
    let needs = Needs::of(&Trees::new(reader.clone()), snapshots.iter().copied())?;
    let mut pending: Vec<ObjectId> = needs.objects.into_iter().map(|(id, _)| id).collect();
    let mut packs = BTreeSet::new();
    let mut seen_bases = HashSet::new();
    while let Some(id) = pending.pop() {
        for row in index.copies(&id)? {
            packs.insert(*index.pack_name(&row));
            if let Some(base) = row.base
                && seen_bases.insert(base.id)
            {
                pending.push(base.id);
            }
        }
    }
    Ok(packs)
}
