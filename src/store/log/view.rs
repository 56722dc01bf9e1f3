//! The log as far as it has been read: the state that its entries add up to, and which of them were lost.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::files::OpenedEntry;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::format::store::config::needs_later_release;
use crate::format::store::log::entry_name;
use crate::format::store::writers::{APPEND_ONLY, SINGLE_WRITER};
use crate::format::store::{Arrivals, Change, EntryHash, State, StoreFormat, Summary};

/// What was found under one number.
pub(super) enum Step {
    Entry(OpenedEntry),
    Summary(Summary),
    Lost,
}

impl Step {
    /// The hash of the entry with this step's number.
    pub fn hash(&self) -> Option<EntryHash> {
        match self {
            Self::Entry(opened) => Some(opened.hash),
            Self::Summary(summary) => Some(summary.entry),
            Self::Lost => None,
        }
    }

    /// The floor as it was after this step.
    pub fn floor(&self) -> Option<u64> {
        match self {
            Self::Entry(opened) => Some(opened.floor()),
            Self::Summary(summary) => Some(summary.state.floor()),
            Self::Lost => None,
        }
    }
}

/// Something in an append-only store's log that is not a mere addition, and not the trusted machine's.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub entry: u64,
    /// When it was stored, by the storage's own clock.
    pub time: Option<Timestamp>,
    /// It completes "the entry ...".
    pub what: String,
}

#[derive(Clone)]
pub(crate) struct LogView {
    pub state: Arc<State>,
    pub format: StoreFormat,
    /// The number of the newest entry; 0 for an empty log.
    pub head: u64,
    /// Zeros if the log is empty or its head is lost.
    pub head_hash: EntryHash,
    /// The entries since the last summary that are missing, unreadable, or not the one that the next entry follows.
    pub lost: Vec<u64>,
    /// Whether the state lacks most listings, as `digest.rs` explains.
    pub(super) is_digest: bool,
    /// What vetting has found, and has left out of the state.
    pub findings: Arc<Vec<Finding>>,
    /// If there are findings, the state with every change of those entries. No summary has a part in it.
    pub claimed: Option<Arc<State>>,
    /// `None` unless the log is being vetted.
    pub arrivals: Option<Arc<Arrivals>>,
}

impl LogView {
    pub(super) fn empty(format: StoreFormat) -> Self {
        Self {
            state: Arc::default(),
            format,
            head: 0,
            head_hash: EntryHash::default(),
            lost: Vec::new(),
            is_digest: false,
            findings: Arc::default(),
            claimed: None,
            arrivals: None,
        }
    }

    /// Takes in what follows it in the log, oldest first.
    pub(super) fn advance(&mut self, steps: impl IntoIterator<Item = (u64, Step)>) {
        let mut changes = Vec::new();
        for (number, step) in steps {
            self.head_hash = match step {
                Step::Summary(summary) => {
                    self.format = StoreFormat::Two;
                    self.start_from(summary.state, &mut changes);
                    summary.entry
                }
                Step::Entry(OpenedEntry { mut entry, hash, format }) => {
                    self.format = self.format.max(format);
                    if let Some(summary) = entry.summary {
                        self.start_from(summary, &mut changes);
                    } else {
                        if entry.previous != self.head_hash && self.lost.last() != Some(&self.head) {
                            // The entry before is not the one that this entry follows. Entry 1 has none, so it is at
                            // fault itself.
                            self.lost.push(self.head.max(1));
                        }
                        changes.append(&mut entry.changes);
                    }
                    hash
                }
                Step::Lost => {
                    self.lost.push(number);
                    EntryHash::default()
                }
            };
            self.head = number;
        }
        if !changes.is_empty() {
            Arc::make_mut(&mut self.state).apply(&changes);
        }
    }

    fn start_from(&mut self, summary: State, earlier_changes: &mut Vec<Change>) {
        self.state = Arc::new(summary);
        self.is_digest = false;
        self.lost.clear();
        earlier_changes.clear();
    }

    pub(super) fn arrivals_of_listed(&self) -> Arrivals {
        let listed: HashSet<_> =
            self.state.all_snapshots().map(|(source, listing)| (source, listing.version)).collect();
        let mut arrivals = self.arrivals.as_deref().cloned().unwrap_or_default();
        arrivals.retain(|(source, version), _| listed.contains(&(source, *version)));
        arrivals
    }

    /// Fails if the store says that this release must not change it.
    pub fn check_features_for_writing(&self) -> Result<()> {
        let features = self.state.fields.get(&State::NEEDED_TO_WRITE).unwrap_or_default();
        match features.iter().find(|feature| ![SINGLE_WRITER, APPEND_ONLY].contains(&feature.as_str())) {
            Some(feature) => Err(needs_later_release(&format!(
                "can be read, but changed only with the feature \"{}\"",
                escape(feature)
            ))),
            None => Ok(()),
        }
    }

    /// Fails if an entry is lost and `changes` do not record that.
    pub fn refuse_lost_entries(&self, changes: &[Change]) -> Result<()> {
        for &number in &self.lost {
            if !changes.contains(&Change::RecordLoss(number)) {
                return Err(Error::new(ErrorKind::Damaged, format!("log entry {number} is missing or damaged"))
                    .with_path(entry_name(number))
                    .with_remedy(Remedy::RepairLog));
            }
        }
        Ok(())
    }
}
