//! What a store's single writer or trusted machine keeps of it beside the state, mostly in its own state directory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history::Version;
use super::log::{EntryHash, Summary};
use crate::format::{Extensible, Field, Fields, HistoryId, Time};

/// When each snapshot reached a store, by the storage's own clock.
pub(crate) type Arrivals = BTreeMap<(HistoryId, Version), Time>;

/// A field of the signed entry that raises the floor. The entries whose times showed those arrivals are about to go.
pub(crate) const ARRIVALS: Field<Arrivals> = Field::number(3);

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
