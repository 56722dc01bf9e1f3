//! Changing who may write a store.

use super::check::Share;
use super::gc::Collector;
use super::repair::repair;
use super::upgrade::upgrade;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::store::{Machine, State, StoreFormat};
use crate::store::{Role, Store, retry_if_overtaken};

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

/// The state with `machine` as its trusted one.
pub(super) fn kept_by(machine: &Machine, state: &State) -> State {
    let state = state.after(&state.naming_writer(None));
    state.after(&state.naming_trusted(Some(machine.clone())))
}

/// Other machines begin their vetting at the oldest file of the log, and verify reads all that lies above the floor.
pub(super) fn start_log_afresh(store: &Store) -> Result<()> {
    retry_if_overtaken(|| Collector::new(store).shorten_log())
}
