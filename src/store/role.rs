//! What this machine may do to a store. It follows from the state, and so may change with any entry that is read.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::count;
use crate::format::Label;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Any number of machines do anything, at the same time.
    OneOfMany,
    SingleWriter,
    /// The store's single writer is this other machine.
    Reader {
        writer: Label,
    },
    /// It adds to an append-only store, and removes nothing.
    Client {
        trusted: Option<Label>,
    },
    /// It keeps an append-only store.
    Trusted,
    /// It keeps an append-only store in which so many things wait for its user's word.
    Halted {
        findings: usize,
    },
}

impl Role {
    pub fn check_may_add(&self, address: &str) -> Result<()> {
        let (message, remedy) = match self {
            Self::Reader { writer } => {
                (format!("only the machine {writer} may write to the store at {address}"), Remedy::TakeOver)
            }
            Self::Halted { findings } => {
                let findings = count(*findings, "change");
                (
                    format!("the append-only store at {address} has {findings} that no client should make"),
                    Remedy::Review,
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Refused, message).with_remedy(remedy))
    }

    pub(super) fn check_may_remove(&self, address: &str) -> Result<()> {
        self.check_may_add(address)?;
        let Self::Client { trusted } = self else { return Ok(()) };
        let who = match trusted {
            Some(name) => format!("its trusted machine, {name},"),
            None => "a trusted machine".to_owned(),
        };
        Err(Error::new(ErrorKind::Refused, format!("the store at {address} is append-only, so only {who} may do that"))
            .with_remedy(Remedy::UseTrustedMachine))
    }

    pub fn is_client(&self) -> bool {
        matches!(self, Self::Client { .. })
    }
}
