//! Copying a history from one store to another, whatever their keys.
//!
//! A snapshot is listed at the destination only once all that it needs is there. Packs are committed as
//! they arrive, so that a rerun need not send them again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::convert::Converter;
use super::edits::{newer_edits, unnamed_for};
use super::histories::{saved, unsent};
use super::missing::MissingObjects;
use super::passed_over;
use super::secrets::check_snapshot;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{count, some_of};
use crate::capture::SecretsGate;
use crate::format::store::{Change, History, Listing, State, StoreFormat, Version};
use crate::format::{HistoryId, Label, ObjectId};
use crate::os::Phase;
use crate::snapshot::{Trees, check_present, relisting};
use crate::store::{Reader, Store, Writer, copy, is_damage, retry_if_overtaken, unless_damaged};

/// Snapshots go in one commit until they need this many objects, which bounds the memory for a long history.
const MAX_OBJECTS: usize = 500_000;

/// A batch also ends once this much has been converted for a store of format 1, since that is all in memory.
const MAX_CONVERTED: usize = 128 << 20;

/// A local disk takes packs so quickly that a resume point after each, as a server gets, would only slow it down.
const LOCAL_RESUME_INTERVAL: Duration = Duration::from_secs(1);

/// What one history's transfer did.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub source: Label,
    /// The host that the destination files it under.
    pub host: Label,
    /// The versions that were copied, lowest first.
    pub snapshots: Vec<u64>,
    /// What the destination has grown by.
    pub bytes: u64,
    /// The versions whose name, message or tags were brought up to date, or whose name went to a later snapshot.
    pub edited: Vec<u64>,
    /// It is about what may be secret, and was sent all the same.
    pub warning: Option<String>,
}

/// Copies the snapshots of `source` that are newer than any that `to` has had.
pub(crate) fn send(from: &Store, to: &Store, source: &HistoryId, as_host: Option<&Label>) -> Result<Sent> {
    let target = HistoryId { name: source.name.clone(), host: as_host.unwrap_or(&source.host).clone() };
    let mut sent = Sent {
        source: target.name.clone(),
        host: target.host.clone(),
        snapshots: Vec::new(),
        bytes: 0,
        edited: Vec::new(),
        warning: None,
    };
    let state = from.state();
    let Some(history) = state.histories.get(source) else { return Ok(sent) };
    let passed_over = passed_over::load(to, &target);
    let mut transfer = Transfer {
        passed_over,
        from,
        to,
        source,
        history,
        target,
        one_by_one: false,
        damaged: BTreeMap::new(),
        gone: BTreeSet::new(),
    };
    let lacks_snapshots = !transfer.unsent(&to.state())?.is_empty();
    transfer.send_edits(&mut sent)?;
    if !lacks_snapshots {
        debug!("the destination lacks no snapshot of {source}");
        return Ok(sent);
    }
    to.check_writable()?;
    sent.warning = transfer.check_secrets()?;
    let outcome = retry_if_overtaken(|| transfer.send_all(&mut sent));
    from.system().progress.end();
    transfer.note_passed_over(&sent.snapshots);
    outcome?;
    let Some(first_error) = transfer.damaged.values().next() else { return Ok(sent) };
    let versions: Vec<String> = transfer.damaged.keys().map(|number| format!("v{number}")).collect();
    let versions = some_of(&versions);
    let others = count(sent.snapshots.len(), "other snapshot");
    let message = format!("cannot read {source} {versions} from {}: {first_error}; copied {others}", from.address());
    Err(Error::damaged(message))
}

struct Transfer<'a> {
    from: &'a Store,
    to: &'a Store,
    source: &'a HistoryId,
    history: &'a History,
    /// What the destination files the history under.
    target: HistoryId,
    /// Set once damage has shown. Each batch is then one snapshot, so that the undamaged ones still arrive.
    one_by_one: bool,
    /// The versions that are skipped, each with the damage that keeps it from being read.
    damaged: BTreeMap<u64, Error>,
    /// The versions that were forgotten and collected while they were being copied.
    gone: BTreeSet<u64>,
    /// The versions that earlier copies to a store of format 1 have skipped.
    passed_over: BTreeSet<u64>,
}

impl<'a> Transfer<'a> {
    fn unsent(&self, state: &State) -> Result<Vec<(u64, &'a Listing)>> {
        let mut unsent = unsent(self.history, state, &self.target, &self.passed_over)?;
        unsent.retain(|(number, _)| !self.damaged.contains_key(number) && !self.gone.contains(number));
        Ok(unsent)
    }

    /// Decides how to go on after the batch that began with version `first` could not be read. The damage may lie
    /// in any snapshot of a larger batch, so a version is only skipped once it has failed on its own.
    fn note_damage(&mut self, first: u64, error: Error) -> Result<()> {
        if !is_damage(&error) {
            return Err(error);
        }
        if self.one_by_one {
            self.skip(first, error)?;
        } else {
            debug!("copying the snapshots of {} one by one, to get past damage: {error}", self.source);
            self.one_by_one = true;
        }
        Ok(())
    }

    /// Goes on without a version that cannot be read.
    fn skip(&mut self, number: u64, error: Error) -> Result<()> {
        debug!("skipping {} v{number}, which cannot be read: {error}", self.source);
        let state = self.from.refresh()?;
        let listed = |snapshots: &[Listing]| {
            snapshots.iter().find(|one| one.version == Version::Saved(number)).map(|one| one.id)
        };
        match listed(state.snapshots(self.source)) {
            None if self.from.log().lost.is_empty() => {
                self.gone.insert(number);
            }
            Some(id) if Some(id) != listed(&self.history.snapshots) => {
                return Err(Error::new(ErrorKind::Busy, format!("{} has been rewritten meanwhile", self.source))
                    .with_hint("copy it again"));
            }
            _ => {
                self.damaged.insert(number, error);
            }
        }
        Ok(())
    }

    fn note_passed_over(&self, sent: &[u64]) {
        let mut versions = self.passed_over.clone();
        if self.to.format() == StoreFormat::One {
            versions.extend(self.damaged.keys());
        }
        versions.retain(|number| !sent.contains(number));
        if versions != self.passed_over {
            passed_over::save(self.to, &self.target, &versions);
        }
    }

    fn send_edits(&self, sent: &mut Sent) -> Result<()> {
        let edits_for = |state: &State| newer_edits(self.history, state.snapshots(&self.target), self.to.format());
        if edits_for(&self.to.state()).is_empty() {
            return Ok(());
        }
        self.to.commit(|state| {
            let mut edited = edits_for(state);
            edited.extend(unnamed_for(&edited, state.snapshots(&self.target)));
            sent.edited = versions_of(&edited);
            Ok(edited.into_iter().map(|listing| relisting(self.to.format(), &self.target, listing)).collect())
        })?;
        Ok(())
    }

    /// Refuses the whole transfer, before anything is sent, if it would put a secret where none may go. Returns any warning.
    fn check_secrets(&mut self) -> Result<Option<String>> {
        let gate = SecretsGate::new(self.to, &self.target);
        if gate.is_open() {
            return Ok(None);
        }
        let trees = Trees::open(self.from)?;
        let mut checked = None;
        for (number, listing) in self.unsent(&self.to.state())? {
            let name = format!("{} {}", self.source, listing.version);
            let record = trees.record(&listing.id);
            match record.and_then(|record| check_snapshot(&gate, &trees, record, checked.as_ref(), &name)) {
                Ok(record) => checked = Some(record),
                Err(error) if is_damage(&error) => self.skip(number, error)?,
                Err(error) => return Err(error),
            }
        }
        Ok(gate.warning())
    }

    /// The snapshot before version `next`.
    fn before(&self, next: u64) -> Option<&'a Listing> {
        let before = saved(self.history).filter(|(number, _)| *number < next).max_by_key(|(number, _)| *number);
        before.map(|(_, listing)| listing)
    }

    fn send_all(&mut self, sent: &mut Sent) -> Result<()> {
        loop {
            let unsent = self.unsent(&self.to.state())?;
            if unsent.is_empty() {
                return Ok(());
            }
            self.send_batch(&unsent, sent)?;
        }
    }

    /// Sends and commits the first few of `unsent`, which is not empty, or else notes the damage that prevents it.
    fn send_batch(&mut self, unsent: &[(u64, &Listing)], sent: &mut Sent) -> Result<()> {
        let (first, _) = unsent[0];
        let destination = Arc::new(Reader::open(self.to)?);
        let index = destination.index();
        let trees = Trees::open(self.from)?;
        let mut converter = Converter::new(&trees);
        let is_format_1 = self.to.format() == StoreFormat::One;
        let source = self.source;
        let as_sent = |converter: &mut Converter<'_>, listing: &Listing| {
            if is_format_1 { converter.convert(source, listing) } else { Ok(listing.clone()) }
        };
        let mut previous_root = None;
        if let Some(previous) = self.before(first) {
            let record = as_sent(&mut converter, previous).and_then(|listing| trees.record(&listing.id));
            previous_root = unless_damaged(record)?.map(|record| record.root);
        }
        let mut missing = MissingObjects::new(&trees, &index, previous_root);
        let mut batch = BTreeMap::new();
        for (number, listing) in unsent {
            let added =
                as_sent(&mut converter, listing).and_then(|listing| missing.add_snapshot(listing.id).map(|()| listing));
            match added {
                Ok(listing) => batch.insert(*number, listing),
                Err(error) => return self.note_damage(first, error),
            };
            if self.one_by_one || missing.objects().len() >= MAX_OBJECTS || converter.made_bytes >= MAX_CONVERTED {
                break;
            }
        }
        debug!(
            objects = missing.objects().len(),
            bytes = missing.plain_size(),
            snapshots = batch.len(),
            "copying {} from v{first} on",
            self.source
        );

        let interval = if self.to.is_slow() { Duration::ZERO } else { LOCAL_RESUME_INTERVAL };
        let writer = Writer::copying(self.to, index.clone(), trees.reader()).resume_point_every(Some(interval));
        self.to.system().progress.begin(Phase::Copying(self.source.to_string()), missing.plain_size());
        let copied = copy(trees.reader(), &writer, missing.objects());
        // What has arrived is committed even if the copy failed, so that a rerun need not send it again.
        let resume_point = writer.resume_point();
        let unreadable = copied?;
        if let Some((_, error)) = unreadable.into_iter().next() {
            return self.note_damage(first, error);
        }
        resume_point?;
        self.commit(writer, &batch, sent)
    }

    /// Lists a batch at the destination. It has each listing by its version, as the destination is to have it.
    fn commit(&self, writer: Writer, batch: &BTreeMap<u64, Listing>, sent: &mut Sent) -> Result<()> {
        let records: Vec<ObjectId> = batch.values().map(|listing| listing.id).collect();
        // The closure runs again if another commit gets in first, so only its last answer counts.
        let mut arriving = Vec::new();
        let mut unnamed = Vec::new();
        let mut bytes = 0;
        writer.commit(|pending| {
            // Another transfer of the same history may have been quicker.
            let unsent = self.unsent(pending.state)?;
            arriving = unsent.iter().filter_map(|(number, _)| batch.get(number)).cloned().collect();
            unnamed = unnamed_for(&arriving, pending.state.snapshots(&self.target));
            if pending.lost_packs {
                check_present(pending, &records)?;
            }
            self.to.system().check_interrupt()?;
            bytes = pending.added_bytes;
            let is_final = self.damaged.is_empty() && arriving.len() == unsent.len();
            let mut changes = self.changes(pending.state, &arriving, is_final);
            changes.extend(unnamed.iter().map(|listing| relisting(self.to.format(), &self.target, listing.clone())));
            Ok(changes)
        })?;
        sent.snapshots.extend(versions_of(&arriving));
        sent.edited.extend(versions_of(&unnamed));
        sent.bytes += bytes;
        Ok(())
    }

    /// The changes that add `arriving` to the destination. With `is_final`, the history is then complete there.
    fn changes(&self, state: &State, arriving: &[Listing], is_final: bool) -> Vec<Change> {
        let versions = versions_of(arriving);
        let Some(&last) = versions.last() else { return Vec::new() };
        let theirs = state.histories.get(&self.target);
        let mut changes = Vec::new();
        // The id of the first snapshot identifies the history, even after that snapshot has been forgotten.
        if let Some(first_id) = self.history.first_id
            && theirs.and_then(|theirs| theirs.first_id) != Some(first_id)
        {
            changes.push(Change::Inherit(self.target.clone(), first_id));
        }
        for listing in arriving {
            changes.push(Change::AddSnapshot(self.target.clone(), listing.clone()));
        }
        // Versions that were forgotten before they could be sent must not be given out there either.
        if is_final && self.history.last_saved > last {
            changes.push(Change::Reserve(self.target.clone(), Version::Saved(self.history.last_saved)));
        }
        let was_awaited = theirs.map(History::awaited).unwrap_or_default();
        let mut awaited = was_awaited.clone();
        // What this store itself still awaits, it can pass on later.
        awaited.extend(
            self.damaged
                .keys()
                .chain(&self.history.awaited())
                .filter(|number| **number > theirs.map_or(0, |theirs| theirs.last_saved)),
        );
        awaited.retain(|number| versions.binary_search(number).is_err());
        if awaited != was_awaited && self.to.format() == StoreFormat::Two {
            changes.push(Change::SetOnHistory(self.target.clone(), History::AWAITED.set_to(&awaited)));
        }
        changes
    }
}

/// The numbers of the ordinary ones.
fn versions_of(listings: &[Listing]) -> Vec<u64> {
    let number = |listing: &Listing| if let Version::Saved(number) = listing.version { Some(number) } else { None };
    listings.iter().filter_map(number).collect()
}
