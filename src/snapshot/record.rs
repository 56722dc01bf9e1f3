//! The object at the top of a snapshot. It never holds a path to write to, a guard or a command.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Content, Entry, Trees};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::{Label, ObjectId, SourceId, Time, codec};
use crate::manifest::{LeftOut, Rules};
use crate::store::{Listing, Version};

/// The most that a safety snapshot's paths and notes may take.
const MAX_SCOPE: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Where it was made. A store may file it under another host.
    pub source: SourceId,
    pub name: Option<Label>,
    pub created: Time,
    /// Random, so that no two snapshots have one id, whatever the clock says.
    #[serde(with = "serde_bytes")]
    pub nonce: [u8; 16],
    pub origin: Origin,
    pub root: Entry,
    /// Entries other than directories and gaps, and the bytes in them.
    pub files: u64,
    pub bytes: u64,
    /// The gaps in the tree, and `outside`.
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
    /// Taken before a restore, of exactly these paths, each followed by NUL. Any that the tree lacks were absent.
    /// A `/` and notes on settings files may come after them.
    Safety(Content),
}

impl Record {
    /// The gaps that have no path in the tree, which whatever gives out the whole snapshot has to name.
    pub fn gaps_outside(&self) -> impl Iterator<Item = LeftOut> {
        self.outside.iter().map(|gap| LeftOut::new(RelPath::root(), format!("when it was saved, {gap}")))
    }

    pub fn load(trees: &Trees, id: &ObjectId) -> Result<Self> {
        Self::decode(&trees.get(id)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record: Self = codec::decode(bytes, "a snapshot record")?;
        if !record.root.is_dir() {
            return Err(Error::damaged("a snapshot record is malformed: its root is not a directory"));
        }
        Ok(record)
    }

    pub fn rules(&self) -> Result<Rules> {
        Rules::from_json(&self.rules)
    }

    /// The paths that a safety snapshot speaks for, and the bytes of its notes; `None` for any other snapshot.
    pub fn safety_scope(&self, trees: &Trees) -> Result<Option<(BTreeSet<RelPath>, Vec<u8>)>> {
        let Origin::Safety(scope) = &self.origin else { return Ok(None) };
        if scope.size() > MAX_SCOPE {
            return Err(Error::new(ErrorKind::Limit, "a safety snapshot's paths take more than the limit of 1 GiB"));
        }
        let mut paths = BTreeSet::new();
        let mut last = RelPath::root();
        // The start of the next path or, from a `/` on, the notes.
        let mut rest = Vec::new();
        trees.stream(scope, &mut |piece| {
            for part in piece.split_inclusive(|byte| *byte == 0) {
                rest.extend_from_slice(part);
                if rest[0] != b'/' && rest.pop_if(|byte| *byte == 0).is_some() {
                    last = RelPath::new(std::mem::take(&mut rest))?.sharing_with(&last);
                    paths.insert(last.clone());
                }
            }
            Ok(())
        })?;
        if rest.first().is_some_and(|byte| *byte != b'/') {
            paths.insert(RelPath::new(std::mem::take(&mut rest))?);
        }
        Ok(Some((paths, rest.get(1..).unwrap_or_default().to_vec())))
    }

    /// What the log will say about this record, whose id is `id`.
    pub fn listing(&self, id: ObjectId, version: Version, added_bytes: u64) -> Listing {
        let Self { created, files, bytes, gaps, .. } = *self;
        Listing { id, version, name: self.name.clone(), created, files, bytes, added_bytes, gaps, backdated: false }
    }
}

/// A snapshot as one store has it.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub source: SourceId,
    pub listing: Listing,
    pub record: Record,
}

impl Snapshot {
    pub fn load(trees: &Trees, source: &SourceId, listing: &Listing) -> Result<Self> {
        let record =
            Record::load(trees, &listing.id).map_err(|error| error.within(format!("{source} {}", listing.version)))?;
        Ok(Self { source: source.clone(), listing: listing.clone(), record })
    }
}
