//! Settling what the clients of an append-only store have done, by reverting or accepting it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::repair::shorten_log_and_salvage;
use super::writers::{kept_by, start_log_afresh};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::Origin;
use crate::format::store::{Change, Listing, LogFile, LogFileKind, Machine, PackInfo, State, Version};
use crate::format::{Folder, Label};
use crate::snapshot::Trees;
use crate::store::{LogView, Reader, Store, readable, unless_damaged};

/// Undoes all in `seen` that is not an addition.
pub(crate) fn revert(store: &Store, seen: &LogView, machine: &Machine) -> Result<()> {
    settle(store, seen, &seen.state, machine)?;
    start_log_afresh(store)
}

/// The state that accepting the findings in `seen` leads to. The store's own settings are never a client's to change.
pub(crate) fn if_accepted(seen: &LogView) -> State {
    let claimed = seen.claimed.as_ref().unwrap_or(&seen.state);
    State { fields: seen.state.fields.clone(), fence: seen.state.fence, ..State::clone(claimed) }
}

/// Fails if the findings in `seen` can only be reverted.
pub(crate) fn check_acceptable(store: &Store, seen: &LogView) -> Result<()> {
    let refused = |error: Error| error.within("it cannot be accepted").with_hint("it can be reverted");
    if store.keys().in_use().is_some_and(|key| if_accepted(seen).removed_keys.contains(&key)) {
        return Err(refused(Error::new(ErrorKind::Refused, "it removes the key that this machine uses")));
    }
    store.read_as_others_do(seen.head).map_err(refused)?;
    Ok(())
}

/// Lets the findings in `seen` count.
pub(crate) fn accept(store: &Store, seen: &LogView, machine: &Machine) -> Result<()> {
    let was_trusted = store.is_trusted_here();
    settle(store, seen, &if_accepted(seen), machine)?;
    if was_trusted { Ok(()) } else { start_log_afresh(store) }
}

fn settle(store: &Store, seen: &LogView, state: &State, machine: &Machine) -> Result<()> {
    let may_have_lost_entries = has_finding_at_lost_entry(store, seen)?;
    let mut state = with_what_bases_add(store, seen, state)?;
    for rival in store.rival_states() {
        let changes = corrections_from(&rival, &state, store)?;
        state.apply(&changes);
    }
    store.settle_as(kept_by(machine, &state), seen)?;
    // An entry that cannot be read may have been an honest one, whose snapshot is still there to be salvaged.
    if may_have_lost_entries {
        shorten_log_and_salvage(store)?;
    }
    Ok(())
}

/// Whether the entry of some finding, or the one before it, is missing or cannot be read.
fn has_finding_at_lost_entry(store: &Store, seen: &LogView) -> Result<bool> {
    for finding in seen.findings.iter() {
        for number in [finding.entry, finding.entry.saturating_sub(1)] {
            if readable(store.log_files().read_entry(number))?.is_none() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// If `rival` is the true beginning of the log, then `state` may have been falsified so that a policy forgets a
/// snapshot: by a false date, by calling it a safety snapshot, or by taking its name. Its record tells the first two.
fn corrections_from(rival: &State, state: &State, store: &Store) -> Result<Vec<Change>> {
    let reader = unless_damaged(Reader::at(store, Arc::new(state.clone())))?;
    let trees = reader.map(|reader| Trees::new(Arc::new(reader)));
    let theirs: HashMap<_, _> = rival.all_snapshots().map(|(source, one)| ((source, one.id), one)).collect();
    let mut changes = Vec::new();
    for (source, history) in &state.histories {
        let mut versions: HashSet<Version> = history.snapshots.iter().map(|one| one.version).collect();
        let mut names = Names::of(&history.snapshots);
        for ours in &history.snapshots {
            let Some(&theirs) = theirs.get(&(source, ours.id)).filter(|theirs| **theirs != ours) else { continue };
            let mut listing = ours.clone();
            if let Some(trees) = &trees
                && let Some(record) = unless_damaged(trees.record(&ours.id))?
            {
                if record.created == theirs.created {
                    listing.created = theirs.created;
                }
                if ours.version.is_safety()
                    && !theirs.version.is_safety()
                    && !matches!(record.origin, Origin::Safety(_))
                {
                    listing.version = if versions.insert(theirs.version) { theirs.version } else { Version::Salvaged };
                    changes.push(Change::Reserve(source.clone(), listing.version));
                }
            }
            if let (None, Some(name)) = (&ours.name, &theirs.name) {
                listing.name = Some(names.claim(name)?);
            }
            if listing != *ours {
                changes.push(Change::Relist(source.clone(), ours.id, listing));
            }
        }
    }
    Ok(changes)
}

/// The names that the snapshots of one history have.
struct Names {
    taken: HashSet<Label>,
    disputed: u64,
}

impl Names {
    fn of(snapshots: &[Listing]) -> Self {
        Self { taken: snapshots.iter().filter_map(|one| one.name.clone()).collect(), disputed: 0 }
    }

    /// `wanted` if it is free, and otherwise another, since any name keeps a snapshot from a policy.
    fn claim(&mut self, wanted: &Label) -> Result<Label> {
        let mut name = wanted.clone();
        while !self.taken.insert(name.clone()) {
            self.disputed += 1;
            name = format!("disputed-{}", self.disputed).parse()?;
        }
        Ok(name)
    }
}

/// `state`, with the snapshots and packs that only a base among the entries in question has, or only another beginning
/// of the log leads to. If the vetting began at a stale or a false point after all, that one is the true one, and gc
/// would otherwise delete all that it stands for.
fn with_what_bases_add(store: &Store, seen: &LogView, state: &State) -> Result<State> {
    let mut state = state.clone();
    let after_gap = |file: &LogFile| seen.findings.iter().any(|finding| finding.entry == file.number + 1);
    let files = store.log_files().list(1)?;
    let stored = store.list_files(&[Folder::Packs.name()])?.packs;
    // These come first because they reach to the end of the log, and so have the later word on each version.
    let mut others = store.rival_states();
    for &file in files.keys().filter(|file| file.kind == LogFileKind::Base && after_gap(file)) {
        others.extend(store.log_files().read_copy_of_summary(file)?.map(|base| Arc::new(base.state)));
    }
    for other in others {
        for name in other.packs.keys() {
            if let Some(pack) = stored.get(name) {
                state.packs.entry(*name).or_insert(PackInfo::of_size(pack.size));
            }
        }
        let known: HashSet<_> =
            seen.state.all_snapshots().chain(state.all_snapshots()).map(|(source, one)| (source, one.id)).collect();
        let mut changes = Vec::new();
        for (source, listing) in other.all_snapshots().filter(|(source, one)| !known.contains(&(source, one.id))) {
            let is_taken = state.snapshots(source).iter().any(|listed| listed.version == listing.version);
            let version = if is_taken { Version::Salvaged } else { listing.version };
            changes.push(Change::AddSnapshot(source.clone(), Listing { version, ..listing.clone() }));
        }
        state.apply(&changes);
    }
    Ok(state)
}
