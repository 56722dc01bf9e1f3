//! Copying a history from one store to another, whatever their keys.
//!
//! A snapshot is listed at the destination only once all that it needs is there. Packs are committed as
//! they arrive, so that a rerun need not send them again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::histories::{saved, unsent};
use super::lacking::Lacking;
use crate::base::error::{Error, Result};
use crate::base::text::{count, some_of};
use crate::capture::{secret_refusal, takes_secrets};
use crate::format::{Label, SourceId};
use crate::os::Phase;
use crate::snapshot::{Entry, Record, Trees, check_present};
use crate::store::{
    Change, History, Listing, Reader, State, Store, Version, Writer, copy, is_damage, retry_if_overtaken,
    unless_damaged,
};

/// Snapshots go in one commit until they need this many objects, which bounds the memory for a long history.
const MAX_OBJECTS: usize = 500_000;

/// What one history's transfer did.
#[derive(Clone, Debug, Serialize)]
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
pub(crate) fn send(from: &Store, to: &Store, source: &SourceId, as_host: Option<&Label>) -> Result<Sent> {
    let target = SourceId { name: source.name.clone(), host: as_host.unwrap_or(&source.host).clone() };
    let mut sent = Sent { source: target.name.clone(), host: target.host.clone(), snapshots: Vec::new(), bytes: 0 };
    let state = from.state();
    let Some(history) = state.histories.get(source) else { return Ok(sent) };
    if unsent(history, &to.state(), &target)?.is_empty() {
        return Ok(sent);
    }
    to.check_writable()?;
    let trees = Trees::open(from)?;
    let mut transfer = Transfer { trees, to, source, history, target, one_by_one: false, damaged: BTreeMap::new() };
    transfer.check_secrets()?;
    let outcome = retry_if_overtaken(|| {
        while transfer.next_batch(&mut sent)? {}
        Ok(())
    });
    from.system().progress.end();
    outcome?;
    let Some(error) = transfer.damaged.values().next() else { return Ok(sent) };
    let versions: Vec<String> = transfer.damaged.keys().map(|number| format!("v{number}")).collect();
    let (versions, others) = (some_of(&versions), count(sent.snapshots.len(), "other snapshot"));
    let message = format!("cannot read {source} {versions} from {}: {error}; copied {others}", from.address());
    Err(Error::damaged(message))
}

struct Transfer<'a> {
    /// Of the store that is copied from.
    trees: Trees,
    to: &'a Store,
    source: &'a SourceId,
    history: &'a History,
    target: SourceId,
    /// Once damage has shown, snapshots go singly, so that those it spares still arrive.
    one_by_one: bool,
    /// The versions that are passed over.
    damaged: BTreeMap<u64, Error>,
}

impl<'a> Transfer<'a> {
    fn unsent(&self, state: &State) -> Result<Vec<(u64, &'a Listing)>> {
        let mut unsent = unsent(self.history, state, &self.target)?;
        unsent.retain(|(number, _)| !self.damaged.contains_key(number));
        Ok(unsent)
    }

    /// Goes on without a batch that began with this version and could not be read.
    fn give_up(&mut self, first: u64, error: Error) -> Result<bool> {
        if !is_damage(&error) {
            return Err(error);
        }
        self.damaged.extend(self.one_by_one.then_some((first, error)));
        self.one_by_one = true;
        Ok(true)
    }

    fn check_secrets(&mut self) -> Result<()> {
        if takes_secrets(self.to) {
            return Ok(());
        }
        for (number, listing) in self.unsent(&self.to.state())? {
            match Record::load(&self.trees, &listing.id) {
                Ok(record) if record.secret => {
                    return Err(secret_refusal(self.to, &format!("a path in {} {}", self.source, listing.version)));
                }
                Ok(_) => {}
                Err(error) if is_damage(&error) => drop(self.damaged.insert(number, error)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The root of the snapshot before version `next`, if there is one that can be read.
    fn root_before(&self, next: u64) -> Result<Option<Entry>> {
        let before = saved(self.history).filter(|(number, _)| *number < next).max_by_key(|(number, _)| *number);
        let record = before.map(|(_, listing)| unless_damaged(Record::load(&self.trees, &listing.id)));
        Ok(record.transpose()?.flatten().map(|record| record.root))
    }

    /// Sends and commits some snapshots. Returns whether there were any.
    fn next_batch(&mut self, sent: &mut Sent) -> Result<bool> {
        let unsent = self.unsent(&self.to.state())?;
        let Some(&(first, _)) = unsent.first() else { return Ok(false) };
        let destination = Arc::new(Reader::open(self.to)?);
        let index = destination.index();
        let mut lacking = Lacking::new(&self.trees, &index, self.root_before(first)?);
        let mut records = Vec::new();
        let mut last = first;
        for (number, listing) in unsent {
            if let Err(error) = lacking.add(listing.id) {
                return self.give_up(first, error);
            }
            records.push(listing.id);
            last = number;
            if self.one_by_one || lacking.objects.len() >= MAX_OBJECTS {
                break;
            }
        }

        // A local disk is sent to so quickly that a commit for each pack would only get in the way.
        let interval = Duration::from_secs(if self.to.backend().is_remote() { 0 } else { 1 });
        let writer = Writer::copying(self.to, index.clone(), self.trees.reader()).resume_point_every(Some(interval));
        self.to.system().progress.begin(Phase::Copying(self.source.to_string()), lacking.bytes);
        let copied = copy(self.trees.reader(), &writer, &lacking.objects);
        let kept = writer.resume_point();
        if let Some((_, error)) = copied?.into_iter().next() {
            return self.give_up(first, error);
        }
        kept?;

        let (mut versions, mut bytes) = (Vec::new(), 0);
        writer.commit(|prospect| {
            // Another transfer of the same history may have been quicker.
            let mut batch = self.unsent(prospect.state)?;
            let is_final = self.damaged.is_empty() && batch.last().is_none_or(|(number, _)| *number <= last);
            batch.retain(|(number, _)| *number <= last);
            if prospect.lost_packs {
                check_present(prospect, &records)?;
            }
            self.to.system().check_interrupt()?;
            (versions, bytes) = (batch.iter().map(|(number, _)| *number).collect(), prospect.added_bytes);
            Ok(self.changes(prospect.state, &batch, is_final))
        })?;
        sent.snapshots.append(&mut versions);
        sent.bytes += bytes;
        Ok(true)
    }

    fn changes(&self, state: &State, batch: &[(u64, &Listing)], is_final: bool) -> Vec<Change> {
        let Some(&(last, _)) = batch.last() else { return Vec::new() };
        let target = || self.target.clone();
        let known = state.histories.get(&self.target).and_then(|theirs| theirs.first_id);
        let inherit = self.history.first_id.filter(|id| known != Some(*id)).map(|id| Change::Inherit(target(), id));
        // Versions that were forgotten before they could be sent are not to be given out there either.
        let highest = self.history.last_saved;
        let reserve = (is_final && highest > last).then(|| Change::Reserve(target(), Version::Saved(highest)));
        let snapshots = batch.iter().map(|(_, listing)| Change::AddSnapshot(target(), (*listing).clone()));
        inherit.into_iter().chain(snapshots).chain(reserve).collect()
    }
}
