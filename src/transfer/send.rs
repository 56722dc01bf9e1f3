//! Copying a history from one store to another, whatever their keys.
//!
//! A snapshot is listed at the destination only once all that it needs is there. Packs are committed as
//! they arrive, so that a rerun need not send them again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::histories::{saved, unsent};
use super::missing::MissingObjects;
use crate::base::error::{Error, Result};
use crate::base::text::{count, some_of};
use crate::capture::{secret_refusal, takes_secrets};
use crate::format::snapshot::Entry;
use crate::format::store::{Change, History, Listing, State, Version};
use crate::format::{HistoryId, Label, ObjectId};
use crate::os::Phase;
use crate::snapshot::{Trees, check_present};
use crate::store::{Reader, Store, Writer, copy, is_damage, retry_if_overtaken, unless_damaged};

/// Snapshots go in one commit until they need this many objects, which bounds the memory for a long history.
const MAX_OBJECTS: usize = 500_000;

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
}

/// Copies the snapshots of `source` that are newer than any that `to` has had.
pub(crate) fn send(from: &Store, to: &Store, source: &HistoryId, as_host: Option<&Label>) -> Result<Sent> {
    let target = HistoryId { name: source.name.clone(), host: as_host.unwrap_or(&source.host).clone() };
    let mut sent = Sent { source: target.name.clone(), host: target.host.clone(), snapshots: Vec::new(), bytes: 0 };
    let state = from.state();
    let Some(history) = state.histories.get(source) else { return Ok(sent) };
    if unsent(history, &to.state(), &target)?.is_empty() {
        debug!("the destination lacks no snapshot of {source}");
        return Ok(sent);
    }
    to.check_writable()?;
    let trees = Trees::open(from)?;
    let mut transfer = Transfer { trees, to, source, history, target, one_by_one: false, damaged: BTreeMap::new() };
    transfer.check_secrets()?;
    let outcome = retry_if_overtaken(|| transfer.send_all(&mut sent));
    from.system().progress.end();
    outcome?;
    let Some(first_error) = transfer.damaged.values().next() else { return Ok(sent) };
    let versions: Vec<String> = transfer.damaged.keys().map(|number| format!("v{number}")).collect();
    let versions = some_of(&versions);
    let others = count(sent.snapshots.len(), "other snapshot");
    let message = format!("cannot read {source} {versions} from {}: {first_error}; copied {others}", from.address());
    Err(Error::damaged(message))
}

struct Transfer<'a> {
    /// The trees of the store that is copied from.
    trees: Trees,
    to: &'a Store,
    source: &'a HistoryId,
    history: &'a History,
    /// What the destination files the history under.
    target: HistoryId,
    /// Set once damage has shown. Each batch is then one snapshot, so that the undamaged ones still arrive.
    one_by_one: bool,
    /// The versions that are skipped, each with the damage that keeps it from being read.
    damaged: BTreeMap<u64, Error>,
}

impl<'a> Transfer<'a> {
    fn unsent(&self, state: &State) -> Result<Vec<(u64, &'a Listing)>> {
        let mut unsent = unsent(self.history, state, &self.target)?;
        unsent.retain(|(number, _)| !self.damaged.contains_key(number));
        Ok(unsent)
    }

    /// Decides how to go on after the batch that began with version `first` could not be read. The damage may lie
    /// in any snapshot of a larger batch, so a version is only skipped once it has failed on its own.
    fn note_damage(&mut self, first: u64, error: Error) -> Result<()> {
        if !is_damage(&error) {
            return Err(error);
        }
        if self.one_by_one {
            debug!("skipping {} v{first}, which is damaged: {error}", self.source);
            self.damaged.insert(first, error);
        } else {
            debug!("copying the snapshots of {} one by one, to get past damage: {error}", self.source);
            self.one_by_one = true;
        }
        Ok(())
    }

    /// Refuses the whole transfer, before anything is sent, if it would put a secret where none may go.
    fn check_secrets(&mut self) -> Result<()> {
        if takes_secrets(self.to) {
            return Ok(());
        }
        for (number, listing) in self.unsent(&self.to.state())? {
            match self.trees.record(&listing.id) {
                Ok(record) if record.secret => {
                    return Err(secret_refusal(self.to, &format!("a path in {} {}", self.source, listing.version)));
                }
                Ok(_) => {}
                Err(error) if is_damage(&error) => {
                    self.damaged.insert(number, error);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The root of the snapshot before version `next`, if there is one that can be read.
    fn root_before(&self, next: u64) -> Result<Option<Entry>> {
        let before = saved(self.history).filter(|(number, _)| *number < next).max_by_key(|(number, _)| *number);
        let Some((_, listing)) = before else { return Ok(None) };
        let record = unless_damaged(self.trees.record(&listing.id))?;
        Ok(record.map(|record| record.root))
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
        let mut missing = MissingObjects::new(&self.trees, &index, self.root_before(first)?);
        let mut records = Vec::new();
        let mut last = first;
        for (number, listing) in unsent {
            if let Err(error) = missing.add_snapshot(listing.id) {
                return self.note_damage(first, error);
            }
            records.push(listing.id);
            last = *number;
            if self.one_by_one || missing.objects().len() >= MAX_OBJECTS {
                break;
            }
        }
        debug!(
            objects = missing.objects().len(),
            bytes = missing.plain_size(),
            "copying {} v{first} to v{last}",
            self.source
        );

        let interval = if self.to.is_slow() { Duration::ZERO } else { LOCAL_RESUME_INTERVAL };
        let writer = Writer::copying(self.to, index.clone(), self.trees.reader()).resume_point_every(Some(interval));
        self.to.system().progress.begin(Phase::Copying(self.source.to_string()), missing.plain_size());
        let copied = copy(self.trees.reader(), &writer, missing.objects());
        // What has arrived is committed even if the copy failed, so that a rerun need not send it again.
        let resume_point = writer.resume_point();
        let unreadable = copied?;
        if let Some((_, error)) = unreadable.into_iter().next() {
            return self.note_damage(first, error);
        }
        resume_point?;
        self.commit(writer, &records, last, sent)
    }

    /// Lists the versions up to `last` at the destination. `records` are their ids.
    fn commit(&self, writer: Writer, records: &[ObjectId], last: u64, sent: &mut Sent) -> Result<()> {
        // The closure runs again if another commit gets in first, so only its last answer counts.
        let mut versions = Vec::new();
        let mut bytes = 0;
        writer.commit(|pending| {
            // Another transfer of the same history may have been quicker.
            let mut batch = self.unsent(pending.state)?;
            let is_final = self.damaged.is_empty() && batch.last().is_none_or(|(number, _)| *number <= last);
            batch.retain(|(number, _)| *number <= last);
            if pending.lost_packs {
                check_present(pending, records)?;
            }
            self.to.system().check_interrupt()?;
            versions = batch.iter().map(|(number, _)| *number).collect();
            bytes = pending.added_bytes;
            Ok(self.changes(pending.state, &batch, is_final))
        })?;
        sent.snapshots.append(&mut versions);
        sent.bytes += bytes;
        Ok(())
    }

    /// The changes that add `batch` to the destination. With `is_final`, the history is then complete there.
    fn changes(&self, state: &State, batch: &[(u64, &Listing)], is_final: bool) -> Vec<Change> {
        let Some(&(last, _)) = batch.last() else { return Vec::new() };
        let mut changes = Vec::new();
        // The id of the first snapshot identifies the history, even after that snapshot has been forgotten.
        let their_first_id = state.histories.get(&self.target).and_then(|theirs| theirs.first_id);
        if let Some(first_id) = self.history.first_id
            && their_first_id != Some(first_id)
        {
            changes.push(Change::Inherit(self.target.clone(), first_id));
        }
        for (_, listing) in batch {
            changes.push(Change::AddSnapshot(self.target.clone(), (*listing).clone()));
        }
        // Versions that were forgotten before they could be sent must not be given out there either.
        if is_final && self.history.last_saved > last {
            changes.push(Change::Reserve(self.target.clone(), Version::Saved(self.history.last_saved)));
        }
        changes
    }
}
