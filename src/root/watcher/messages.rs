//! What a checkpoint and a watcher say to each other.

use serde::{Deserialize, Serialize};

use crate::base::path::RelPath;
use crate::root::summary::{Summary, Ticket, Unchanged};

/// A hash of what no event reports and yet changes a walk: the root's identity, the mounts in it, and snapkeep's own files.
pub(super) type Conditions = [u8; 32];

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    /// It gets an [`Answer`].
    WhatIsUnchanged(Conditions),
    /// What a walk found that began after the answer with this ticket, in path order. It gets an empty answer.
    Walked(Conditions, Ticket, Vec<(RelPath, Visit)>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub ticket: Ticket,
    pub unchanged: Unchanged,
}

/// A directory that is worth watching. All others that the walk listed have to be listed again next time.
#[derive(Serialize, Deserialize)]
pub(crate) enum Visit {
    Listed(Box<Summary>),
    PassedOver,
}
