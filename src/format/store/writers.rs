//! Who may write a store, where not everyone with its key may do everything.

use serde::{Deserialize, Serialize};

use crate::format::Label;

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
