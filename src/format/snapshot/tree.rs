//! The object that holds a directory. Its names ascend, so two directories can be compared in one pass.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::base::path::Name;
use crate::format::ObjectId;

/// One directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tree {
    Leaf(Vec<(Name, Entry)>),
    /// A huge directory, as a row of leaves.
    Split(Vec<Shard>),
}

/// One of the leaves of a split directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// The name of the leaf's first entry.
    pub first: Name,
    pub leaf: ObjectId,
}

impl Tree {
    /// Whether its names ascend, and none repeats.
    pub fn is_in_order(&self) -> bool {
        match self {
            Self::Leaf(entries) => entries.is_sorted_by(|a, b| a.0 < b.0),
            Self::Split(shards) => shards.is_sorted_by(|a, b| a.first < b.first),
        }
    }
}
