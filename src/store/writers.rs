//! What the other layers ask of a store about who may write it.

use std::sync::Arc;

use super::handle::Store;
use super::log::LogView;
use super::role::Role;
use crate::base::error::Result;
use crate::format::Label;
use crate::format::store::{Machine, State};

impl Store {
    pub fn role(&self) -> Role {
        self.storage().gate.role()
    }

    /// This machine as a store knows it. Its key is made if it has none.
    pub fn this_machine(&self, name: Label) -> Result<Machine> {
        Ok(Machine { key: self.storage().machine.key()?, name })
    }

    /// Whether the state names this machine as the trusted one, whatever its role is in this call.
    pub fn is_trusted_here(&self) -> bool {
        self.storage().machine.is_trusted_in(&self.state())
    }

    /// Fails if this machine may not write here at all.
    pub fn check_may_add(&self) -> Result<()> {
        self.commit_log().check_may_add()
    }

    /// Fails unless this machine may also remove things, as forget, gc and repair do.
    pub fn check_may_remove(&self) -> Result<()> {
        self.check_may_add()?;
        self.role().check_may_remove(self.address())?;
        self.commit_log().check_not_disguised()
    }

    pub fn prove_fit_for_many(&self) -> Result<()> {
        self.storage().gate.prove_fit_for_many()
    }

    pub fn prove_right_to_delete(&self) -> Result<()> {
        self.storage().gate.prove_right_to_delete()
    }

    /// See [`Log::taking_over`](super::log::Log::taking_over).
    pub fn taking_over<T>(&self, work: impl FnOnce() -> T) -> T {
        self.commit_log().taking_over(work)
    }

    /// See [`Log::vet_from_here`](super::log::Log::vet_from_here).
    pub fn vet_from_here(&self) -> Result<()> {
        self.commit_log().vet_from_here()
    }

    /// See [`Log::read_as_others_do`](super::log::Log::read_as_others_do).
    pub fn read_as_others_do(&self, head: u64) -> Result<LogView> {
        self.commit_log().read_as_others_do(head)
    }

    /// See [`Log::is_settled_above_floor`](super::log::Log::is_settled_above_floor).
    pub fn is_settled_above_floor(&self) -> Result<bool> {
        self.commit_log().is_settled_above_floor()
    }

    /// See [`Log::rival_states`](super::log::Log::rival_states).
    pub fn rival_states(&self) -> Vec<Arc<State>> {
        self.commit_log().rival_states()
    }

    /// See [`Log::settle_as`](super::log::Log::settle_as).
    pub fn settle_as(&self, state: State, seen: &LogView) -> Result<()> {
        self.commit_log().settle_as(state, seen)
    }
}
