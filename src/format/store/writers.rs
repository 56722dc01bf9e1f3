//! Who may write a store, where not everyone with its key may do everything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history::Version;
use super::log::{EntryHash, Summary};
use crate::format::{Extensible, Fields, HistoryId, Label, Time};

/// The features in [`State::NEEDED_TO_WRITE`](super::State::NEEDED_TO_WRITE) that this release knows.
pub(crate) const SINGLE_WRITER: &str = "single-writer";
pub(crate) const APPEND_ONLY: &str = "append-only";

/// An Ed25519 public key.
pub(crate) type MachineKey = [u8; 32];

/// One state directory on one machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Machine {
    #[serde(with = "serde_bytes")]
    pub key: MachineKey,
    /// Its host label at the time, for messages.
    pub name: Label,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AppendOnly {
    /// The one machine that removes things. A store that a client has made has none at first.
    pub trusted: Option<Machine>,
}

/// When each snapshot reached a store, by the storage's own clock.
pub(crate) type Arrivals = BTreeMap<(HistoryId, Version), Time>;

/// What the trusted machine keeps of an append-only store: the state as far as it has vetted the log.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub head: u64,
    pub summary: Summary,
    pub arrivals: Arrivals,
}

impl Extensible for Ledger {
    fn all_fields(&self) -> Vec<&Fields> {
        self.summary.all_fields()
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        self.summary.all_fields_mut()
    }
}

/// The last log entry that a store's single writer has sent.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastSent {
    pub address: String,
    pub number: u64,
    #[serde(with = "serde_bytes")]
    pub hash: EntryHash,
    /// Its bytes, for as long as it is not known to have landed.
    pub in_doubt: Option<serde_bytes::ByteBuf>,
}
