//! The object at the top of a snapshot. It never holds a path to write to, a guard or a command.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::entry::Entry;
use crate::base::error::{Error, Result};
use crate::format::{HistoryId, Label, Time, codec};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Where it was made. A store may file it under another host.
    pub source: HistoryId,
    pub name: Option<Label>,
    pub created: Time,
    /// Random, so that no two snapshots have one id, whatever the clock says.
    #[serde(with = "serde_bytes")]
    pub nonce: [u8; 16],
    pub origin: Origin,
    pub root: Entry,
    /// How many entries are neither directories nor gaps, and how many bytes they hold.
    pub files: u64,
    pub bytes: u64,
    /// How many gaps there are, in the tree and in `outside`.
    pub gaps: u64,
    /// State that a setting had moved out of the root, and that no source covered.
    pub outside: Vec<String>,
    /// Whether the rules mark any path in the snapshot as secret.
    pub secret: bool,
    /// The rules that made it, as JSON.
    pub rules: String,
    pub users: BTreeMap<u32, String>,
    pub groups: BTreeMap<u32, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Create,
    Import,
    /// Taken before a restore. The content is its scope, which `safety.rs` describes.
    Safety(Content),
}

impl Record {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record: Self = codec::decode(bytes, "a snapshot record")?;
        if !record.root.is_dir() {
            return Err(Error::damaged("a snapshot record is malformed: its root is not a directory"));
        }
        Ok(record)
    }
}
