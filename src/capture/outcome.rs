//! What came of capturing one path, and what the user has to be told about it.

use crate::os::Stat;
use crate::root::Xattrs;
use crate::snapshot::{Entry, Meta, Node};

/// Something about a path that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Problem {
    Unreadable(String),
    /// A database whose writers never let a consistent copy be taken.
    Busy,
    /// It went from under its name at every look, so it may be in the snapshot under none.
    Moving,
    /// As `Moving`, but another file had taken the name, and that one is stored.
    Replaced,
    Unsteady,
    /// A database that was copied under a writer that keeps no journal.
    MayBeTorn,
    /// Its extended attributes could not be listed, for this reason.
    NoAttributes(String),
    /// It was removed, which is no gap.
    Vanished,
    /// It has SQLite's header, and was stored as it lay.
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

#[derive(Clone, Default)]
pub(super) struct Outcome {
    /// `None` for what has vanished, and for a journal that its database speaks for.
    pub entry: Option<Entry>,
    pub problems: Vec<Problem>,
    /// What the walk found is no longer under this name.
    pub has_moved: bool,
    /// For a database, the suffix of each of its journals, with the entry that the snapshot has for it.
    pub journals: Vec<(&'static str, Option<Entry>)>,
}

impl Outcome {
    /// Attributes that cannot be listed cost only the attributes.
    pub fn meta(stat: &Stat, xattrs: Xattrs) -> (Meta, Option<Problem>) {
        match xattrs {
            Ok(xattrs) => (Meta::new(stat, xattrs), None),
            Err(reason) => (Meta::new(stat, Vec::new()), Some(Problem::NoAttributes(reason))),
        }
    }

    pub fn stored(stat: &Stat, xattrs: Xattrs, node: Node) -> Self {
        let (meta, problem) = Self::meta(stat, xattrs);
        Self { entry: Some(Entry { meta, node, link: None }), problems: Vec::from_iter(problem), ..Self::default() }
    }

    pub fn vanished() -> Self {
        Self { problems: vec![Problem::Vanished], has_moved: true, ..Self::default() }
    }

    pub fn has_stored_journals(&self) -> bool {
        self.journals.iter().any(|(_, entry)| entry.is_some())
    }

    /// Its entry, if there is nothing more to say of the path.
    pub fn flawless_entry(&self) -> Option<&Entry> {
        self.entry.as_ref().filter(|_| self.problems.is_empty() && !self.has_stored_journals())
    }
}
