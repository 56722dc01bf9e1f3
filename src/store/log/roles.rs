//! From what has been read of the log to this machine's role.

use std::sync::atomic::Ordering;

use super::read::{Log, Stance};
use super::view::LogView;
use crate::base::error::Result;
use crate::store::role::Role;

impl Log {
    pub(super) fn take_role(&self, view: &LogView) {
        let machine = &self.storage().machine;
        let role = if view.arrivals.is_some() && machine.is_trusted_in(&view.state) {
            if view.findings.is_empty() { Role::Trusted } else { Role::Halted { findings: view.findings.len() } }
        } else if view.state.is_append_only() || self.stance == Stance::Client {
            Role::Client { trusted: view.state.trusted_machine().map(|trusted| trusted.name) }
        } else {
            match view.state.single_writer() {
                _ if self.is_taking_over() => Role::SingleWriter,
                Some(writer) if machine.has_key(&writer.key) => Role::SingleWriter,
                Some(writer) => Role::Reader { writer: writer.name },
                None => Role::OneOfMany,
            }
        };
        self.storage().gate.set_role(role);
    }

    pub(super) fn is_taking_over(&self) -> bool {
        self.is_taking_over.load(Ordering::Relaxed)
    }

    /// Does `work` as the store's single writer, whoever the log says that is.
    pub fn taking_over<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_taking_over.store(true, Ordering::Relaxed);
        self.take_role(&self.view());
        let outcome = work();
        self.is_taking_over.store(false, Ordering::Relaxed);
        self.take_role(&self.view());
        outcome
    }

    /// Fails if this machine's role lets it add nothing.
    pub fn check_may_add(&self) -> Result<()> {
        let role = self.storage().gate.role();
        role.check_may_add(&self.storage().address)?;
        if role == Role::SingleWriter { self.check_nobody_else_has_written(&self.view()) } else { Ok(()) }
    }
}
