//! Reading an append-only store's log forwards, from a point that is known to be good, and vetting each entry.
//!
//! An entry that the trusted machine has signed counts whole. Of any other only the additions count, and the rest
//! becomes a finding. No summary is believed, since a client can write one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::concerns::{self, Concern, Sorted};
use super::files::{LogFiles, OpenedEntry};
use super::view::{Finding, LogView, Step};
use crate::base::error::{ErrorKind, Result};
use crate::format::store::ARRIVALS;
use crate::format::store::Ledger;
use crate::format::store::{Arrivals, Change, LogEntry, LogFile, LogFileKind, State, StoreFormat, StoreId, Summary};
use crate::format::{Fields, Time, codec};
use crate::store::machine::is_signed_by;

/// How many entries are in memory at a time.
const ENTRY_WINDOW: usize = 64;

/// What the trusted machine signs. `entry` has no signature yet.
pub(super) fn signed_bytes(store: &StoreId, number: u64, entry: &LogEntry) -> Vec<u8> {
    [b"snapkeep 2 log entry", &store[..], &number.to_le_bytes(), &codec::encode_with_fields(entry)].concat()
}

/// What a log that is being vetted keeps between two looks.
pub(super) struct Vetting {
    /// As far as nothing is in question.
    pub vetted: Replay,
    /// Set if other machines, which believe summaries, would not find the vetted state.
    pub misleading_summary: Option<Finding>,
    /// Empty unless the vetting began at the oldest file.
    pub rivals: Vec<Rival>,
}

/// Another file at which the vetting could have begun, and which leads to listings or keys that the vetted state lacks.
pub(super) struct Rival {
    pub finding: Finding,
    /// The state that it leads to at the end of the log.
    pub state: Arc<State>,
}

#[derive(Clone)]
pub(super) struct Replay {
    /// Its `findings` are those since the last entry that settled any.
    pub view: LogView,
}

impl Replay {
    pub fn from_ledger(ledger: Ledger) -> Self {
        let mut view = LogView::empty(StoreFormat::Two);
        view.advance([(ledger.head, Step::Summary(ledger.summary))]);
        view.arrivals = Some(Arc::new(ledger.arrivals));
        Self { view }
    }

    /// Takes a view on trust. Where it does not say when a snapshot arrived, that was when the snapshot was made, and
    /// by `time` at the latest.
    pub fn trusting(mut view: LogView, time: Time) -> Self {
        view.arrivals.get_or_insert_default();
        let mut replay = Self { view };
        replay.date_unknown_arrivals(time);
        replay
    }

    /// Where a machine that has no ledger begins: the oldest file, by the storage's clock, that holds a state of an
    /// append-only store. A client can add such files, but none that is older, and nothing that it adds disqualifies one.
    pub fn from_oldest_file(files: &LogFiles) -> Result<Option<Self>> {
        for (file, time) in starts(files)? {
            if let Some(start) = Self::from_file(files, file, time)? {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    /// `None` unless the file holds a state of an append-only store.
    fn from_file(files: &LogFiles, file: LogFile, time: Timestamp) -> Result<Option<Self>> {
        let step = if file.kind == LogFileKind::Base {
            files.read_copy_of_summary(file)?.map(Step::Summary)
        } else {
            readable(files.read_copy_of_entry(file))?.map(Step::Entry)
        };
        let mut view = LogView::empty(StoreFormat::Two);
        view.advance(step.map(|step| (file.number, step)));
        Ok(view.state.is_append_only().then(|| Self::trusting(view, time.into())))
    }

    /// What speaks against beginning here. Only its time says that the oldest file is the true one, and a copy of the
    /// store or a clock that was set back gives wrong times. But the true one is still there, as no client can delete it.
    pub fn rivals(&self, files: &LogFiles, store: &StoreId) -> Result<Vec<Rival>> {
        let mut others = Vec::new();
        for (file, time) in starts(files)? {
            if let Some(mut other) = Self::from_file(files, file, time)?
                && (other.view.head != self.view.head || other.view.state != self.view.state)
            {
                others.push((file, time, other.catch_up(files, store)?.state));
            }
        }
        if others.is_empty() {
            return Ok(Vec::new());
        }
        others.dedup_by(|(.., copy), (.., first)| copy == first);

        let own = self.clone().catch_up(files, store)?.state;
        // A false date or version would be enough for retention to forget a snapshot.
        let listed: HashMap<_, _> = own.all_snapshots().map(|(source, one)| ((source, one.id), one)).collect();
        let mut rivals = Vec::new();
        for (file, time, state) in others {
            let mut differences = Vec::new();
            if state.all_snapshots().any(|(source, one)| listed.get(&(source, one.id)) != Some(&one)) {
                differences.push("snapshots that the oldest one lacks or lists otherwise".to_owned());
            }
            // The removal stands, as an old copy of the log must not bring a key back. But nobody is to be surprised by it.
            let keys: Vec<_> = own.removed_keys.difference(&state.removed_keys).map(ToString::to_string).collect();
            if !keys.is_empty() {
                differences.push(format!("keys that stay removed: {}", keys.join(", ")));
            }
            if !differences.is_empty() {
                let what = format!("is another beginning of the log, with {}", differences.join(", and "));
                rivals.push(Rival { finding: Finding { entry: file.number, time: Some(time), what }, state });
            }
        }
        Ok(rivals)
    }

    pub fn to_ledger(&self) -> Ledger {
        let LogView { state, head, head_hash, .. } = &self.view;
        let arrivals = self.view.arrivals_of_listed();
        Ledger { head: *head, summary: Summary { entry: *head_hash, state: State::clone(state) }, arrivals }
    }

    /// Goes on to the end of the log. `self` moves only as far as nothing is in question, and the result all the way.
    pub fn catch_up(&mut self, files: &LogFiles, store: &StoreId) -> Result<LogView> {
        let listed = files.list_with_times(self.view.head + 1)?;
        let mut entries: BTreeMap<u64, Timestamp> = BTreeMap::new();
        for (file, time) in listed.iter().filter(|(file, _)| file.kind == LogFileKind::Entry) {
            entries.entry(file.number).or_insert(*time);
        }
        let numbers: Vec<u64> = entries.keys().copied().collect();
        let mut beyond: Option<Self> = None;
        for window in numbers.chunks(ENTRY_WINDOW) {
            files.system().check_interrupt()?;
            let mut fetched = files.fetch_in_parallel(window)?;
            for &number in window {
                let first = fetched.remove(&number).map(|file| files.open_entry(number, &file));
                let lacks_first_copy = first.is_none();
                let opened = match first {
                    None | Some(Ok(None)) => files.read_entry(number),
                    Some(opened) => opened,
                };
                let mut verdict = beyond.as_ref().unwrap_or(self).judge(number, opened, store)?;
                // Readers prefer the first copy, so a client could still put another entry in this one's place.
                if lacks_first_copy && verdict.counts.as_ref().is_some_and(|opened| opened.entry.summary.is_none()) {
                    verdict.findings.push("has only its second copy".to_owned());
                }
                if beyond.is_none() && !verdict.findings.is_empty() {
                    beyond = Some(self.clone());
                }
                beyond.as_mut().unwrap_or(self).take(number, entries[&number], verdict);
                if let Some(settled) = beyond.take_if(|replay| replay.view.findings.is_empty()) {
                    *self = settled;
                }
            }
        }
        let mut view = beyond.as_ref().unwrap_or(self).view.clone();
        for (file, time) in listed.iter().filter(|(file, _)| file.number > view.head) {
            let what = "does not exist, yet has a summary".to_owned();
            Arc::make_mut(&mut view.findings).push(Finding { entry: file.number, time: Some(*time), what });
        }
        Ok(view)
    }

    fn judge(&self, number: u64, opened: Result<Option<OpenedEntry>>, store: &StoreId) -> Result<Verdict> {
        let view = &self.view;
        let mut findings = Vec::new();
        if number != view.head + 1 {
            findings.push(format!("comes after a gap, which begins at {}", view.head + 1));
        }
        let mut opened = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => {
                return Ok(Verdict::unreadable(
                    findings,
                    "cannot be read: it is rubbish, or both its copies are damaged",
                ));
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return Ok(Verdict::unreadable(findings, "asks for a later release of snapkeep"));
            }
            Err(error) => return Err(error),
        };
        let is_trusted = self.is_signed(number, &mut opened.entry, store);
        if is_trusted && opened.entry.summary.is_some() {
            return Ok(Verdict { claims: Vec::new(), counts: Some(opened), findings: Vec::new() });
        }
        if findings.is_empty() && view.head_hash != opened.entry.previous && view.head_hash != [0; 32] {
            findings.push("does not follow the entry before it".to_owned());
        }
        let claims = opened.entry.changes.clone();
        if !is_trusted {
            let Sorted { additions, mut concerns } = concerns::sort(&opened.entry.changes, &view.state, number);
            // Once something is in question, an honest client repeats whatever floor it has found.
            if view.findings.is_empty() && opened.floor() != view.state.floor() {
                concerns.insert(Concern::RaisesFloor, 1);
            }
            findings.extend(concerns.iter().map(|(concern, times)| concern.in_words(*times)));
            if opened.entry.summary.take().is_some() {
                findings.push("replaces the whole list of snapshots and packs".to_owned());
            }
            opened.entry.changes = additions;
            opened.entry.fields = Fields::default();
        }
        Ok(Verdict { claims, counts: Some(opened), findings })
    }

    /// Takes the signature off the entry.
    fn is_signed(&self, number: u64, entry: &mut LogEntry, store: &StoreId) -> bool {
        let signature = entry.fields.get(&LogEntry::SIGNATURE);
        entry.fields.assign(&LogEntry::SIGNATURE.unset());
        match (self.view.state.trusted_machine(), signature) {
            (Some(trusted), Some(signature)) => {
                is_signed_by(&trusted.key, &signed_bytes(store, number, entry), &signature)
            }
            _ => false,
        }
    }

    fn take(&mut self, number: u64, time: Timestamp, verdict: Verdict) {
        let view = &mut self.view;
        view.head = number;
        view.head_hash = verdict.counts.as_ref().map(|opened| opened.hash).unwrap_or_default();
        let findings = verdict.findings.into_iter().map(|what| Finding { entry: number, time: Some(time), what });
        Arc::make_mut(&mut view.findings).extend(findings);
        if !view.findings.is_empty() {
            Arc::make_mut(view.claimed.get_or_insert_with(|| view.state.clone())).apply(&verdict.claims);
        }
        let Some(OpenedEntry { entry, .. }) = verdict.counts else { return };
        self.arrivals().extend(entry.fields.get(&ARRIVALS).unwrap_or_default());
        for change in &entry.changes {
            if let Change::AddSnapshot(source, listing) = change {
                self.arrivals().insert((source.clone(), listing.version), time.into());
            }
        }
        match entry.summary {
            Some(state) => {
                self.view.state = Arc::new(state);
                self.view.findings = Arc::default();
                self.view.claimed = None;
                self.date_unknown_arrivals(time.into());
            }
            None => Arc::make_mut(&mut self.view.state).apply(&entry.changes),
        }
    }

    fn arrivals(&mut self) -> &mut Arrivals {
        Arc::make_mut(self.view.arrivals.get_or_insert_default())
    }

    fn date_unknown_arrivals(&mut self, latest: Time) {
        for (source, listing) in self.view.state.clone().all_snapshots() {
            self.arrivals().entry((source.clone(), listing.version)).or_insert(listing.created.min(latest));
        }
    }
}

/// The bases and the copies of entry 1, the oldest first.
fn starts(files: &LogFiles) -> Result<Vec<(LogFile, Timestamp)>> {
    let is_start =
        |file: &LogFile| file.kind == LogFileKind::Base || (file.kind == LogFileKind::Entry && file.number == 1);
    let mut starts: Vec<_> = files.list_with_times(1)?.into_iter().filter(|(file, _)| is_start(file)).collect();
    starts.sort_by_key(|(file, time)| (*time, *file));
    Ok(starts)
}

struct Verdict {
    /// The entry with only what counts of it; `None` if it cannot be read.
    counts: Option<OpenedEntry>,
    /// All of its changes.
    claims: Vec<Change>,
    findings: Vec<String>,
}

impl Verdict {
    fn unreadable(mut findings: Vec<String>, why: &str) -> Self {
        findings.push(why.to_owned());
        Self { counts: None, claims: Vec::new(), findings }
    }
}

/// An entry that asks for a later release may be a client's lie, so here it only counts as unreadable.
pub(crate) fn readable(opened: Result<Option<OpenedEntry>>) -> Result<Option<OpenedEntry>> {
    match opened {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        opened => opened,
    }
}
