//! What came of capturing one path, and what the user has to be told about it.

use crate::format::snapshot::{Entry, Node};
use crate::os::Stat;
use crate::root::Xattrs;
use crate::snapshot::meta_of;

/// Something about a path that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Problem {
    /// It could not be read, for this reason.
    Unreadable(String),
    /// It is a database whose writers never let a consistent copy be taken.
    Busy,
    /// It left its name in every round, so the snapshot may not have it under any name.
    Moving,
    /// As `Moving`, but another file had taken the name, and that one is stored.
    Replaced,
    /// It changed during every read, so what is stored may be a mixture of its versions.
    Unsteady,
    /// It is a database that was copied under a writer that keeps no journal, so it may hold part of a transaction.
    MayBeTorn,
    /// Its extended attributes could not be listed, for this reason.
    NoAttributes(String),
    /// It was removed during the capture. That is no gap.
    Vanished,
    /// It has SQLite's header but is no sound database, for this reason. It is stored as an ordinary file.
    NotADatabase(String),
    /// This accepted key's value breaks its constraint.
    RejectedKey(String),
}

impl Problem {
    /// Why a path with this problem is a gap, if it is one.
    pub fn reason_for_gap(&self) -> Option<&str> {
        match self {
            Self::Unreadable(reason) => Some(reason),
            Self::Busy => Some("the database never held still for a consistent copy"),
            Self::Moving => Some("it was moved or removed at every look"),
            _ => None,
        }
    }

    /// Whether the snapshot lacks something of the path that it should have.
    pub fn is_shortfall(&self) -> bool {
        self.reason_for_gap().is_some()
            || matches!(self, Self::Replaced | Self::Unsteady | Self::MayBeTorn | Self::NoAttributes(_))
    }
}

/// What came of capturing one path. The default adds nothing to the snapshot and has nothing to report.
#[derive(Clone, Default)]
pub(super) struct PathOutcome {
    /// `None` for what has vanished, and for a journal, which is part of its database's outcome.
    pub entry: Option<Entry>,
    pub problems: Vec<Problem>,
    /// What the walk found is no longer under this name.
    pub has_moved: bool,
    /// The walk and the stat cache told all that there is to know of it, and of all beneath it.
    pub is_known: bool,
    /// For a database, each name beside it that belongs to SQLite, whether or not a file has that name.
    pub journals: Vec<JournalOutcome>,
}

/// What a snapshot has under the name of one of a database's journals.
#[derive(Clone)]
pub(super) struct JournalOutcome {
    /// What the journal's name adds to the database's, such as `-wal`.
    pub suffix: &'static str,
    /// Usually `None`, because the journal has been folded into the database. That of an encrypted one cannot be.
    pub entry: Option<Entry>,
    pub problems: Vec<Problem>,
}

/// An entry, with a problem if its attributes could not be listed. That costs only the attributes, not the content.
pub(super) fn new_entry(stat: &Stat, xattrs: Xattrs, node: Node) -> (Entry, Vec<Problem>) {
    let (xattrs, problems) = match xattrs {
        Ok(xattrs) => (xattrs, Vec::new()),
        Err(reason) => (Vec::new(), vec![Problem::NoAttributes(reason)]),
    };
    (Entry { meta: meta_of(stat, xattrs), node, link: None }, problems)
}

impl PathOutcome {
    pub fn stored(stat: &Stat, xattrs: Xattrs, node: Node) -> Self {
        let (entry, problems) = new_entry(stat, xattrs, node);
        Self { entry: Some(entry), problems, ..Self::default() }
    }

    /// The name was empty when its turn came. Only another walk can tell a removal from a move.
    pub fn vanished() -> Self {
        Self { problems: vec![Problem::Vanished], has_moved: true, ..Self::default() }
    }

    pub fn has_stored_journals(&self) -> bool {
        self.journals.iter().any(|journal| journal.entry.is_some())
    }

    /// Its entry, if that says all there is to say of the path. Only such an entry may be cached and used again.
    pub fn flawless_entry(&self) -> Option<&Entry> {
        if self.problems.is_empty() && !self.has_stored_journals() { self.entry.as_ref() } else { None }
    }
}
