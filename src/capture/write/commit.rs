//! Committing a snapshot. Its version is chosen at the commit itself, so two writers never get the same one.

use tracing::debug;

use super::totals::Totals;
use super::writer::{SnapshotWriter, unreadable};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::{Entry, Origin, Record};
use crate::format::store::{Change, State, Version};
use crate::format::{HistoryId, Label, ObjectKind, Time, codec};
use crate::manifest::Rules;
use crate::os::System;
use crate::snapshot::{Snapshot, check_name_is_free, check_present, latest, listing_of, rules_of};

/// A snapshot that lacks only its commit.
pub(crate) struct Draft<'a> {
    pub source: HistoryId,
    pub name: Option<Label>,
    pub created: Time,
    pub origin: Origin,
    pub root: Entry,
    pub totals: Totals,
    /// One sentence for each part of the program's state that lies outside the root. Each counts as a gap.
    pub outside: Vec<String>,
    pub rules: &'a Rules,
}

impl Draft<'_> {
    fn into_record(self, system: &System) -> Record {
        Record {
            source: self.source,
            name: self.name,
            created: self.created,
            nonce: system.random_bytes(),
            origin: self.origin,
            root: self.root,
            files: self.totals.files,
            bytes: self.totals.bytes,
            gaps: self.totals.gaps + self.outside.len() as u64,
            outside: self.outside,
            secret: self.totals.secret,
            rules: self.rules.to_json(),
            users: self.totals.users,
            groups: self.totals.groups,
        }
    }
}

impl SnapshotWriter<'_> {
    /// Commits the snapshot under the next version. `last_check` runs just before each attempt.
    pub fn commit(self, draft: Draft<'_>, last_check: &mut dyn FnMut() -> Result<()>) -> Result<Snapshot> {
        let system = self.trees.system();
        let record = draft.into_record(system);
        let encoded = codec::encode(&record);
        Record::decode(&encoded).and_then(|record| rules_of(&record)).map_err(unreadable)?;
        let id = self.put(ObjectKind::Record, &encoded, || None)?;
        let Some(objects) = self.objects else {
            return Err(Error::new(ErrorKind::Usage, "a look at a root cannot be committed"));
        };

        // The version and the added bytes are placeholders. If another writer commits first, the closure runs again
        // with the newer state, so all that depends on the state is filled in there.
        let mut listing = listing_of(&record, id, Version::Salvaged, 0);
        objects.commit(|pending| {
            check_name_is_free(pending.state, &record.source, record.name.as_ref())?;
            if pending.lost_packs {
                check_present(pending, &[id])?;
            }
            last_check()?;
            system.check_interrupt()?;
            listing.version = next_version(pending.state, &record);
            listing.backdated = is_backdated(pending.state, &record);
            listing.added_bytes = pending.added_bytes;
            Ok(vec![Change::AddSnapshot(record.source.clone(), listing.clone())])
        })?;
        debug!(source = %record.source, version = %listing.version, listing.added_bytes, "committed a snapshot");
        Ok(Snapshot { source: record.source.clone(), listing, record })
    }
}

/// Safety snapshots are numbered apart from the others.
fn next_version(state: &State, record: &Record) -> Version {
    let history = state.histories.get(&record.source);
    match record.origin {
        Origin::Safety(_) => Version::Safety(history.map_or(0, |history| history.last_safety).saturating_add(1)),
        _ => Version::Saved(history.map_or(0, |history| history.last_saved).saturating_add(1)),
    }
}

/// An import of an old archive gets the next version, but must not become the latest snapshot.
fn is_backdated(state: &State, record: &Record) -> bool {
    let newest = latest(state.snapshots(&record.source));
    record.origin == Origin::Import && newest.is_some_and(|newest| record.created < newest.created)
}
