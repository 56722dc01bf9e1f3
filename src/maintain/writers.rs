//! Changing who may write a store, and settling what the clients of an append-only one have done.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::check::Share;
use super::gc::Collector;
use super::repair::repair;
use super::upgrade::upgrade;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::Folder;
use crate::format::store::{Change, Listing, LogFile, LogFileKind, Machine, PackInfo, State, StoreFormat, Version};
use crate::store::{LogView, Role, Store, retry_if_overtaken};

/// Makes `machine`, which is this one, the store's single writer.
pub(crate) fn take_over(store: &Store, machine: &Machine) -> Result<()> {
    check_may_have_single_writer(store)?;
    store.taking_over(|| {
        // Two machines that wrote at once may have broken the log, which nobody could then repair.
        if !store.log().lost.is_empty() {
            repair(store, &[], Share::NOTHING)?;
        }
        if store.format() == StoreFormat::One {
            upgrade(store, None)?;
        }
        store.commit(|state| Ok(state.naming_writer(Some(machine))))?;
        Ok(())
    })
}

pub(crate) fn check_may_have_single_writer(store: &Store) -> Result<()> {
    if store.state().is_append_only() || store.role().is_client() {
        let message = format!("the store at {} is append-only, so it cannot have a single writer", store.address());
        return Err(Error::new(ErrorKind::Refused, message));
    }
    Ok(())
}

/// Lets every machine write a store that has had a single writer.
pub(crate) fn share(store: &Store) -> Result<()> {
    check_may_have_single_writer(store)?;
    store.check_may_add()?;
    store.prove_fit_for_many().map_err(|error| match error.kind() {
        ErrorKind::Unsupported => error.with_hint("nothing was changed; a store there needs its single writer"),
        _ => error,
    })?;
    store.commit(|state| Ok(if state.single_writer().is_some() { state.naming_writer(None) } else { Vec::new() }))?;
    Ok(())
}

/// Makes the store append-only, if it is not, and `machine`, which is this one, its trusted machine.
pub(crate) fn make_append_only(store: &Store, machine: &Machine) -> Result<()> {
    store.need_format_2("an append-only store")?;
    let view = store.log();
    if !view.findings.is_empty() {
        return Role::Halted { findings: view.findings.len() }.check_may_add(store.address());
    }
    if view.state.single_writer().is_some() {
        let message = format!("the store at {} has a single writer, so it cannot be append-only", store.address());
        return Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::ShareFirst));
    }
    store.prove_right_to_delete().map_err(|error| error.within("the trusted machine has to be able to delete"))?;
    if view.state.is_append_only() && store.role() != Role::Trusted {
        view.refuse_lost_entries(&[])?;
        store.settle_as(kept_by(machine, &view.state), &view)?;
    } else if !view.state.is_append_only() {
        store.commit(|state| Ok(state.naming_trusted(Some(machine.clone()))))?;
        store.vet_from_here()?;
    }
    start_log_afresh(store)
}

/// Undoes all in `seen` that is not an addition.
pub(crate) fn revert(store: &Store, seen: &LogView, machine: &Machine) -> Result<()> {
    let has_lost_entries = match store.read_as_others_do(seen.head) {
        Ok(view) => !view.lost.is_empty(),
        // A client's lie must not stand in the way of its revert.
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported) => false,
        Err(error) => return Err(error),
    };
    settle(store, seen, &seen.state, has_lost_entries, machine)?;
    start_log_afresh(store)
}

/// The state that accepting the findings in `seen` leads to. The store's own settings are never a client's to change.
pub(crate) fn if_accepted(seen: &LogView) -> State {
    let claimed = seen.claimed.as_ref().unwrap_or(&seen.state);
    State { fields: seen.state.fields.clone(), fence: seen.state.fence, ..State::clone(claimed) }
}

/// Fails if the findings in `seen` can only be reverted. Otherwise returns whether an entry is lost.
pub(crate) fn check_acceptable(store: &Store, seen: &LogView) -> Result<bool> {
    let refused = |error: Error| error.within("it cannot be accepted").with_hint("it can be reverted");
    if store.keys().in_use().is_some_and(|key| if_accepted(seen).removed_keys.contains(&key)) {
        return Err(refused(Error::new(ErrorKind::Refused, "it removes the key that this machine uses")));
    }
    Ok(!store.read_as_others_do(seen.head).map_err(refused)?.lost.is_empty())
}

/// Lets the findings in `seen` count.
pub(crate) fn accept(store: &Store, seen: &LogView, has_lost_entries: bool, machine: &Machine) -> Result<()> {
    let was_trusted = store.is_trusted_here();
    settle(store, seen, &if_accepted(seen), has_lost_entries, machine)?;
    if was_trusted { Ok(()) } else { start_log_afresh(store) }
}

fn settle(store: &Store, seen: &LogView, state: &State, has_lost_entries: bool, machine: &Machine) -> Result<()> {
    let mut state = with_what_bases_add(store, seen, state)?;
    for rival in store.rival_states() {
        spare_what_is_disputed(&mut state, &seen.state, &rival);
    }
    store.settle_as(kept_by(machine, &state), seen)?;
    // An entry that cannot be read may have been an honest one, whose snapshot is still there to be salvaged.
    if has_lost_entries {
        repair(store, &[], Share::NOTHING)?;
    }
    Ok(())
}

/// Nothing tells which of two beginnings of the log is the true one. So a key that only one has removed stays, and a
/// snapshot that they list differently counts as salvaged, which no policy forgets.
fn spare_what_is_disputed(state: &mut State, vetted: &State, rival: &State) {
    for key in vetted.removed_keys.difference(&rival.removed_keys) {
        state.removed_keys.remove(key);
    }
    let by_id = |state: &State| -> HashMap<_, _> {
        state.all_snapshots().map(|(source, listing)| ((source.clone(), listing.id), listing.clone())).collect()
    };
    let (ours, theirs) = (by_id(vetted), by_id(rival));
    let mut changes = Vec::new();
    for (source, listing) in state.all_snapshots() {
        let key = (source.clone(), listing.id);
        if ours.get(&key).zip(theirs.get(&key)).is_some_and(|(our, their)| our != their) {
            changes
                .push(Change::AddSnapshot(source.clone(), Listing { version: Version::Salvaged, ..listing.clone() }));
        }
    }
    state.apply(&changes);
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

/// The state with `machine` as its trusted one.
fn kept_by(machine: &Machine, state: &State) -> State {
    let state = state.after(&state.naming_writer(None));
    state.after(&state.naming_trusted(Some(machine.clone())))
}

/// Other machines begin their vetting at the oldest file of the log, and verify reads all that lies above the floor.
fn start_log_afresh(store: &Store) -> Result<()> {
    retry_if_overtaken(|| Collector::new(store).shorten_log())
}
