//! Committing a snapshot. Its version is chosen at the commit itself, so two writers never get the same one.

use std::path::Path;

use tracing::debug;

use super::totals::Totals;
use super::writer::{SnapshotWriter, unreadable};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::{Entry, Origin, Record};
use crate::format::store::{Change, State, StoreFormat, Version};
use crate::format::{Fields, HistoryId, Label, ObjectId, ObjectKind, Time, codec};
use crate::manifest::Rules;
use crate::snapshot::{Annotations, Snapshot, check_name_is_free, check_present, latest, listing_of, rules_of};
use crate::store::{PendingCommit, Store, unless_damaged};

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
    pub extras: Extras<'a>,
}

/// What a record says only in format 2.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    pub annotations: Annotations,
    pub root: Option<&'a Path>,
    pub home: Option<&'a Path>,
    pub real_home: Option<&'a Path>,
    /// Any further fields of the record, and of its listing.
    pub in_record: Fields,
    pub in_listing: Fields,
}

impl Extras<'_> {
    fn to_fields(&self) -> Fields {
        let Annotations { message, tags } = &self.annotations;
        let mut fields = self.in_record.clone();
        if !message.is_empty() {
            fields.set(&Record::MESSAGE, message);
        }
        if !tags.is_empty() {
            fields.set(&Record::TAGS, tags);
        }
        let real_home = self.real_home.filter(|real| Some(*real) != self.home);
        for (field, path) in [(Record::ROOT, self.root), (Record::HOME, self.home), (Record::REAL_HOME, real_home)] {
            if let Some(path) = path {
                fields.set(&field, &path.as_os_str().as_encoded_bytes().to_vec().into());
            }
        }
        fields.set(&Record::NEEDS_FORMAT_2, &());
        fields
    }
}

impl Draft<'_> {
    fn into_record(self, store: &Store) -> Record {
        // The store is asked now, since an upgrade during the capture may have let trees of format 2 in.
        let fields = if store.format() == StoreFormat::Two { self.extras.to_fields() } else { Fields::default() };
        Record {
            source: self.source,
            name: self.name,
            created: self.created,
            nonce: store.system().random_bytes(),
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
            fields,
        }
    }
}

impl SnapshotWriter<'_> {
    /// Commits the snapshot under the next version. `last_check` runs just before each attempt.
    pub fn commit(self, draft: Draft<'_>, last_check: &mut dyn FnMut() -> Result<()>) -> Result<Snapshot> {
        let system = self.trees.system();
        draft.extras.annotations.check(self.trees.store())?;
        let in_listing = draft.extras.in_listing.clone();
        let record = draft.into_record(self.trees.store());
        let id = self.store_record(&record)?;

        // The version and the added bytes are placeholders. If another writer commits first, the closure runs again
        // with the newer state, so all that depends on the state is filled in there.
        let mut listing = listing_of(&record, id, Version::Salvaged, 0);
        for assignment in in_listing.assignments() {
            listing.fields.assign(&assignment);
        }
        self.commit_records(&[id], |pending| {
            check_name_is_free(pending.state, &record.source, record.name.as_ref())?;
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

    /// The history's latest snapshot, if it has the draft's paths with the same bytes and attributes, under the same
    /// rules. The attributes of the root itself do not count, as a file that is left out changes them too.
    pub fn latest_if_alike(&self, draft: &Draft<'_>) -> Result<Option<Snapshot>> {
        let state = self.trees.store().state();
        let Some(listing) = latest(state.snapshots(&draft.source)) else { return Ok(None) };
        let Some(last) = unless_damaged(Snapshot::load(self.trees, &draft.source, listing))? else { return Ok(None) };
        let is_alike = last.record.root.tree() == draft.root.tree()
            && last.record.outside == draft.outside
            && last.record.rules == draft.rules.to_json();
        // A snapshot whose data has been lost cannot stand in for a new one.
        let is_whole = is_alike && !state.packs.values().any(|pack| pack.damaged);
        Ok(if is_whole { Some(last) } else { None })
    }

    pub fn store_record(&self, record: &Record) -> Result<ObjectId> {
        let encoded = codec::encode_with_any_fields(record);
        Record::decode(&encoded).and_then(|record| rules_of(&record)).map_err(unreadable)?;
        self.put(ObjectKind::Record, &encoded, || None)
    }

    /// Commits the changes that `decide` makes, provided that all that `records` need is then present.
    pub fn commit_records(
        self,
        records: &[ObjectId],
        mut decide: impl FnMut(&PendingCommit<'_>) -> Result<Vec<Change>>,
    ) -> Result<()> {
        let Some(objects) = self.objects else {
            return Err(Error::new(ErrorKind::Usage, "a look at a root cannot be committed"));
        };
        objects.commit(|pending| {
            if pending.lost_packs {
                check_present(pending, records)?;
            }
            decide(pending)
        })?;
        Ok(())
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
