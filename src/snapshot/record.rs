//! A snapshot as one store has it, and what the other layers need from its record.

use super::trees::Trees;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::snapshot::{Meta, Record};
use crate::format::store::{Listing, Version};
use crate::format::{Fields, HistoryId, ObjectId, Xattr};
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
        let within = |error: Error| error.within(format!("{source} {}", listing.version));
        let mut record = trees.record(&listing.id).map_err(within)?;
        if let Some(patterns) = listing.fields.get(&Listing::TAKEN_OUT) {
            add_excludes(&mut record, &patterns).map_err(within)?;
        }
        Ok(Self { source: source.clone(), listing: listing.clone(), record })
    }
}

/// Makes a record say that it left out what `patterns` match, so that no restore takes those paths to have been absent.
pub(crate) fn add_excludes(record: &mut Record, patterns: &[String]) -> Result<()> {
    let mut rules = rules_of(record)?;
    // The last pattern that matches decides.
    rules.excludes.patterns.retain(|pattern| !patterns.contains(pattern));
    rules.excludes.patterns.extend_from_slice(patterns);
    record.rules = rules.to_json();
    Ok(())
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
    let mut fields = Fields::default();
    if let Some(message) = record.fields.get(&Record::MESSAGE) {
        fields.set(&Listing::MESSAGE, &message);
    }
    if let Some(tags) = record.fields.get(&Record::TAGS) {
        fields.set(&Listing::TAGS, &tags);
    }
    if !record.fields.is_empty() {
        fields.set(&Listing::NEEDS_FORMAT_2, &());
    }
    Listing {
        id,
        version,
        name: record.name.clone(),
        created,
        files,
        bytes,
        added_bytes,
        gaps,
        backdated: false,
        fields,
    }
}

/// The part of a file's status that a snapshot keeps.
pub(crate) fn meta_of(stat: &Stat, xattrs: Vec<Xattr>) -> Meta {
    Meta { mode: stat.mode, uid: stat.uid, gid: stat.gid, mtime: stat.mtime, xattrs }
}
