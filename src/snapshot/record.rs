//! A snapshot as one store has it, and what the other layers need from its record.

use super::trees::Trees;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Meta, Record};
use crate::format::store::{Listing, Version};
use crate::format::{HistoryId, ObjectId, Xattr};
use crate::manifest::{LeftOut, Rules};
use crate::os::Stat;

/// A snapshot's record, with what one store's log says about it.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub source: HistoryId,
    pub listing: Listing,
    pub record: Record,
}

impl Snapshot {
    pub fn load(trees: &Trees, source: &HistoryId, listing: &Listing) -> Result<Self> {
        let record =
            trees.record(&listing.id).map_err(|error| error.within(format!("{source} {}", listing.version)))?;
        Ok(Self { source: source.clone(), listing: listing.clone(), record })
    }
}

/// The rules that a snapshot was made under.
pub(crate) fn rules_of(record: &Record) -> Result<Rules> {
    Rules::from_json(&record.rules)
}

/// The gaps that have no path in the tree. Whatever hands out the whole snapshot has to name them.
pub(crate) fn gaps_outside_root(record: &Record) -> impl Iterator<Item = LeftOut> {
    record.outside.iter().map(|gap| LeftOut::new(RelPath::root(), format!("when it was saved, {gap}")))
}

/// What the log will say about a record whose id is `id`.
pub(crate) fn listing_of(record: &Record, id: ObjectId, version: Version, added_bytes: u64) -> Listing {
    let Record { created, files, bytes, gaps, .. } = *record;
    Listing { id, version, name: record.name.clone(), created, files, bytes, added_bytes, gaps, backdated: false }
}

/// The part of a file's status that a snapshot keeps.
pub(crate) fn meta_of(stat: &Stat, xattrs: Vec<Xattr>) -> Meta {
    Meta { mode: stat.mode, uid: stat.uid, gid: stat.gid, mtime: stat.mtime, xattrs }
}
