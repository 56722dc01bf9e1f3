//! The object at the top of a snapshot. It never holds a guard or a command, and no path in it is written to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::content::Content;
use super::entry::Entry;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::store::Limits;
use crate::format::{Extensible, Field, Fields, HistoryId, Label, Time, codec};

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
    #[serde(skip)]
    pub fields: Fields,
}

impl Extensible for Record {
    fn all_fields(&self) -> Vec<&Fields> {
        vec![&self.fields]
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        vec![&mut self.fields]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Create,
    Import,
    /// Taken before a restore. The content is its scope, which `safety.rs` describes.
    Safety(Content),
}

impl Record {
    /// The message and the tags that it was made with. Those of its listing may have been edited since.
    pub const MESSAGE: Field<String> = Field::number(0);
    pub const TAGS: Field<BTreeSet<Label>> = Field::number(1);
    /// The absolute path of the root that it was made from, for information.
    pub const ROOT: Field<ByteBuf> = Field::number(2);
    /// The home of the user who made it, for information.
    pub const HOME: Field<ByteBuf> = Field::number(3);
    /// Present if it was made for a store of format 2, so that its trees may hold the bytes of files.
    pub const NEEDS_FORMAT_2: Field<()> = Field::number(4);
    /// Present if it is a checkpoint.
    pub const LIMITS: Field<Limits> = Field::number(5);
    /// What a checkpoint left out, and why.
    pub const LEFT_OUT: Field<Vec<(RelPath, String)>> = Field::number(6);
    /// The home with its links followed, if that is another path.
    pub const REAL_HOME: Field<ByteBuf> = Field::number(7);

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record: Self = codec::decode_with_fields(bytes, "a snapshot record")?;
        if !record.root.is_dir() {
            return Err(Error::damaged("a snapshot record is malformed: its root is not a directory"));
        }
        Ok(record)
    }
}
